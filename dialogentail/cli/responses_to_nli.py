"""Write a response file's ground truths as groundtruth_nli_<stem> and, given ratings, its responses as nli_<stem>."""

import argparse
from collections import Counter
from pathlib import Path

from dialogentail.cli.parser import positive_int
from dialogentail.cli.synthesize import print_label_counts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a response file")
    add("--judgment_file", metavar="FILE", help="ratings from 0 to 3: a pickle, CSV or JSON")
    add("--n_methods", type=positive_int, default=4, metavar="N", help="systems in FILE (default: 4)")
    add("--generator_types", nargs="+", metavar="SYSTEM", help="their names in FILE's order, in place of --n_methods")
    add("--output_dir", type=Path, default=Path(), metavar="DIR", help="default: the working folder")


def run(args: argparse.Namespace) -> int:
    from dialogentail.logs.nli import write_nli_pairs
    from dialogentail.logs.response_file import read_response_file
    from dialogentail.paper.converters import ground_truth_pairs, rated_pairs, system_names

    samples = read_response_file(args.file, args.generator_types or system_names(args.n_methods, args.judgment_file))
    outputs = {"groundtruth_nli": ground_truth_pairs(samples)}
    if args.judgment_file:
        outputs["nli"] = rated_pairs(samples, args.judgment_file)
    for prefix, pairs in outputs.items():
        tsv = args.output_dir / f"{prefix}_{args.file.stem}.tsv"
        write_nli_pairs(pairs, tsv, tsv.with_suffix(".jsonl"))
        print_label_counts(f"{tsv} and .jsonl", Counter(pair.label for pair in pairs))
    return 0
