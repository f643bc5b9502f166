"""Dialogue NLI in the layouts of MultiNLI and SNLI: a command of the 2019 toolkit."""

from dialogentail.cli import run_command

if __name__ == "__main__":
    raise SystemExit(run_command("dnli", None, prog="python -m dialogentail.preprocessing.dnli"))
