"""Test whether two or more systems differ, from score files or from anything that `score` reads.

examples:
  dialogentail compare old_logs.jsonl new_logs.jsonl --report report.html
  dialogentail compare scores.csv --baseline v1 --fail_on_regression
"""

import argparse

from dialogentail.cli.flags import add_flags, add_printing_flags, given_keywords, print_result
from dialogentail.errors import GateError
from dialogentail.jobs.gate_keywords import CompareKeywords, GateKeywords


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files = "score files, logs or named sets, each with one system or several"
    parser.add_argument("files", nargs="+", metavar="FILE", help=files)
    add_printing_flags(parser)
    add_flags(parser, CompareKeywords, GateKeywords)


def run(args: argparse.Namespace) -> int:
    from dialogentail.jobs.compare import compare

    try:
        comparison = compare(*args.files, **given_keywords(args, CompareKeywords))
    except GateError as failed:
        comparison = failed.result
    print_result(comparison, args)
    return comparison.conclude()
