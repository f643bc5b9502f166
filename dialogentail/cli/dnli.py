"""Rewrite Dialogue NLI as <stem>_mnli.tsv and <stem>_snli.jsonl."""

import argparse
from collections import Counter
from pathlib import Path

from dialogentail.cli.synthesize import print_label_counts
from dialogentail.logs.nli import read_nli_pairs, write_nli_pairs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="one JSON list of pairs, as published")
    parser.add_argument("--output_dir", type=Path, metavar="DIR", help="default: beside FILE")


def run(args: argparse.Namespace) -> int:
    pairs = read_nli_pairs(args.file)
    folder = args.output_dir or args.file.parent
    tsv, jsonl = folder / f"{args.file.stem}_mnli.tsv", folder / f"{args.file.stem}_snli.jsonl"
    write_nli_pairs(pairs, tsv, jsonl)
    print_label_counts(f"{tsv} and {jsonl.name}", Counter(pair.label for pair in pairs))
    return 0
