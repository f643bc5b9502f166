"""The 2019 name of ``dialogentail synthesize``."""

from dialogentail.cli import run_command

if __name__ == "__main__":
    raise SystemExit(run_command("synthesize", None, prog="python -m dialogentail.preprocessing.convai_to_nli"))
