"""Turn a SWAG file into replies labelled coherent, poor or bad, written as dial_<file name>.jsonl."""

import argparse
from pathlib import Path

from dialogentail.cli.parser import non_negative_int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a SWAG CSV, full or regular")
    parser.add_argument("--output_dir", type=Path, metavar="DIR", help="default: beside FILE")
    parser.add_argument("--seed", type=non_negative_int, default=42, metavar="N", help="default: 42")


def run(args: argparse.Namespace) -> int:
    from dialogentail.paper.converters import write_swag_dialogues

    output = (args.output_dir or args.file.parent) / f"dial_{args.file.name}.jsonl"
    counts = write_swag_dialogues(args.file, output, args.seed)
    print(f"{output}: {counts.total():,} replies")
    for label, count in counts.items():
        print(f"  {label or 'unlabelled':<14}{count:>10,}")
    return 0
