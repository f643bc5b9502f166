"""``python -m dialogentail.huggingface``: the 2019 name of ``dialogentail train bert``."""

from dialogentail.cli import run_command

if __name__ == "__main__":
    raise SystemExit(run_command("train_bert", None, prog="python -m dialogentail.huggingface"))
