"""Rebuild the two shipped judges from public data, into DIR/coherence and DIR/coherence_large.

It needs a GPU to finish in good time. Run it again after an interruption, and it goes on from the last whole step.
"""

import argparse
import logging
from pathlib import Path

from dialogentail.cli import run_command
from dialogentail.cli.parser import non_negative_int
from dialogentail.errors import InputError

# By name, since this module is run as __main__.
logger = logging.getLogger("training.judge")

_SMALLEST_SHARE = 0.001


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output_dir", type=Path, default=Path("runs/judges"), metavar="DIR", help="default: runs/judges")
    add("--permissive_only", action="store_true", help="use only the corpora known to allow commercial use")
    add("--share", type=float, default=1.0, help="use this share of the data, for a trial run (default: 1)")
    add("--seed", type=non_negative_int, default=0, help="default: 0")
    add("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or mps")


def run(args: argparse.Namespace) -> int:
    if not _SMALLEST_SHARE <= args.share <= 1:
        raise InputError(f"--share is {args.share}", remedy=f"Give a number from {_SMALLEST_SHARE} to 1")

    from dialogentail.models.device import pick_device
    from training.judge.recipe import Build, Workspace

    device = pick_device(args.device)
    if device.type == "cpu" and args.share == 1:
        logger.warning("A whole build takes days on a CPU. For a trial, add --share %s.", _SMALLEST_SHARE)
    build = Build(Workspace(args.output_dir.expanduser()), device, args.seed, args.permissive_only, args.share)
    build.run()
    print(build.small.path, build.large.path, sep="\n")
    return 0


if __name__ == "__main__":
    raise SystemExit(run_command(__name__, None, prog="training/judge.sh"))
