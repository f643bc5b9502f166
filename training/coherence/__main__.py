"""Rebuild the judges of coherence and coherence_open from public data, into DIR/coherence_v2 and DIR/coherence_open.

Run it again after an interruption, and it goes on from where it stopped.
"""

import argparse
from pathlib import Path

from dialogentail.cli import run_command
from dialogentail.cli.parser import non_negative_int
from dialogentail.errors import InputError

_SMALLEST_SHARE = 0.01


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output_dir", type=Path, default=Path("runs/coherence"), metavar="DIR", help="default: runs/coherence")
    add("--open_only", action="store_true", help="stop once coherence_open is built")
    add("--encoder", metavar="MODEL", help="a BERT or RoBERTa sentence encoder (default: all-MiniLM-L6-v2)")
    add("--share", type=float, default=1.0, help="use this share of the data, for a trial run (default: 1)")
    add("--seed", type=non_negative_int, default=0, help="default: 0")
    add("--device", default="auto", help="for the encoders: auto (default), cpu, cuda, cuda:N or mps")


def run(args: argparse.Namespace) -> int:
    if not _SMALLEST_SHARE <= args.share <= 1:
        raise InputError(f"--share is {args.share}", remedy=f"Give a number from {_SMALLEST_SHARE} to 1")

    from dialogentail.models.device import pick_device
    from dialogentail.models.transformer.checkpoint import find_checkpoint
    from training.coherence.recipe import ENCODER, Build, Workspace

    device, found = str(pick_device(args.device)), find_checkpoint(args.encoder or ENCODER)
    # The judges record this, and must find the same weights from any folder and at any later time.
    encoder = f"{found.source}@{found.revision}" if found.revision else str(Path(found.source).absolute())
    build = Build(Workspace(args.output_dir.expanduser()), device, args.seed, args.share, args.open_only, encoder)
    build.run()
    print(*(judge.path for judge in build.judges), sep="\n")
    return 0


if __name__ == "__main__":
    raise SystemExit(run_command(__name__, None, prog="training/coherence.sh"))
