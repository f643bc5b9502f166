"""Fit the shipped grounding weights anew from public data, into DIR/grounding.json."""

import argparse
from pathlib import Path

from dialogentail.cli import run_command
from dialogentail.cli.parser import non_negative_int, positive_float


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output_dir", type=Path, default=Path("runs/grounding"), metavar="DIR", help="default: runs/grounding")
    add("--share", type=positive_float, default=1.0, help="scale the number of replies: 0.1 for a trial (default: 1)")
    add("--seed", type=non_negative_int, default=0, help="default: 0")
    add("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or mps")


def run(args: argparse.Namespace) -> int:
    from training.grounding.recipe import Build

    print(Build(args.output_dir.expanduser()).build(args.seed, args.share, args.device))
    return 0


if __name__ == "__main__":
    raise SystemExit(run_command(__name__, None, prog="training/grounding.sh"))
