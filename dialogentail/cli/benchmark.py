"""Measure how far metrics, ours or anyone's, agree with people on rated sets."""

import argparse

from dialogentail.cli.flags import add_flags, add_printing_flags, given_keywords, print_result
from dialogentail.jobs.keywords import BenchmarkKeywords


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sets = "a rated file, or a set or group from `dialogentail data list`, such as today (default: report)"
    parser.add_argument("sets", nargs="*", metavar="SET", help=sets)
    add_printing_flags(parser)
    add_flags(parser, BenchmarkKeywords)


def run(args: argparse.Namespace) -> int:
    from dialogentail.jobs.benchmark import benchmark

    print_result(benchmark(*args.sets, **given_keywords(args, BenchmarkKeywords)), args)
    return 0
