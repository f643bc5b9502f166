"""A response file and its ratings as entailment pairs: a command of the 2019 toolkit."""

from dialogentail.cli import run_command

if __name__ == "__main__":
    raise SystemExit(
        run_command("responses_to_nli", None, prog="python -m dialogentail.preprocessing.responses_to_nli")
    )
