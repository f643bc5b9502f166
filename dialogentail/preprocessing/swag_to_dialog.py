"""SWAG as labelled replies: a command of the 2019 toolkit."""

from dialogentail.cli import run_command

if __name__ == "__main__":
    raise SystemExit(run_command("swag_to_dialog", None, prog="python -m dialogentail.preprocessing.swag_to_dialog"))
