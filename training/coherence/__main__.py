"""Rebuild the judge of coherence from public data, into DIR/coherence.

Run it again after an interruption, and it goes on from where it stopped.
"""

import argparse
from pathlib import Path

from dialogentail.cli import run_command
from dialogentail.cli.parser import non_negative_int
from dialogentail.errors import InputError
from dialogentail.models.transformer.checkpoint import find_checkpoint

_SMALLEST_SHARE = 0.01


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output_dir", type=Path, default=Path("runs/coherence"), metavar="DIR", help="default: runs/coherence")
    add("--encoder", metavar="MODEL", help="a BERT or RoBERTa sentence encoder (default: all-MiniLM-L6-v2)")
    add("--multilingual_encoder", metavar="MODEL", help="default: paraphrase-multilingual-MiniLM-L12-v2")
    add("--share", type=float, default=1.0, help="use this share of the data, for a trial run (default: 1)")
    add("--seed", type=non_negative_int, default=0, help="default: 0")
    add("--device", default="auto", help="for the encoders: auto (default), cpu, cuda, cuda:N or mps")


def run(args: argparse.Namespace) -> int:
    if not _SMALLEST_SHARE <= args.share <= 1:
        raise InputError(f"--share is {args.share}", remedy=f"Give a number from {_SMALLEST_SHARE} to 1")

    from dialogentail.models.device import pick_device
    from training.coherence.recipe import ENCODER, MULTILINGUAL_ENCODER, Build, Workspace

    encoders = _pinned(args.encoder or ENCODER), _pinned(args.multilingual_encoder or MULTILINGUAL_ENCODER)
    build = Build(
        Workspace(args.output_dir.expanduser()), str(pick_device(args.device)), args.seed, args.share, *encoders
    )
    build.run()
    print(build.judge.path)
    return 0


def _pinned(encoder: str) -> str:
    """The judge records this, and must find the same weights from any folder and at any later time."""
    found = find_checkpoint(encoder)
    return f"{found.source}@{found.revision}" if found.revision else str(Path(found.source).absolute())


if __name__ == "__main__":
    raise SystemExit(run_command(__name__, None, prog="training/coherence.sh"))
