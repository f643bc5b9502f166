"""Rebuild the shipped consistency model from public data, into DIR. Score with it by giving --consistency_model DIR.

Run it again after an interruption, and it goes on from its last checkpoint.
"""

import argparse
from pathlib import Path

from dialogentail.cli import run_command
from dialogentail.cli.parser import non_negative_int, positive_float


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output_dir", type=Path, default=Path("runs/consistency"), metavar="DIR", help="default: runs/consistency")
    add("--overwrite", action="store_true", help="start anew, whatever run is in DIR")
    add("--first_pass", metavar="DIR", help="a consistency model whose adapters stand in for the first pass of tuning")
    add("--share", type=positive_float, default=1.0, help="scale the number of cases: 0.01 for a trial (default: 1)")
    add("--seed", type=non_negative_int, default=0, help="default: 0")
    add("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or mps")


def run(args: argparse.Namespace) -> int:
    from dialogentail.models.checker.folder import ConsistencyFolder
    from training.consistency.recipe import Build, Settings

    first_pass = ConsistencyFolder.read(args.first_pass) if args.first_pass else None
    build = Build(args.output_dir.expanduser(), Settings(args.seed, args.share), args.device)
    if args.overwrite:
        build.clear()
    print(build.build(first_pass).path)
    return 0


if __name__ == "__main__":
    raise SystemExit(run_command(__name__, None, prog="training/consistency.sh"))
