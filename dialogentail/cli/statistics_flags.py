"""The flags of commands that resample and print tables."""

import argparse

from dialogentail.cli.parser import non_negative_int, positive_int
from dialogentail.stats import RESAMPLES, SEED


def add_statistics_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("intervals and printing").add_argument
    add(
        "--resamples", type=positive_int, default=RESAMPLES, metavar="N", help="of the bootstrap (default: %(default)s)"
    )
    add("--seed", type=non_negative_int, default=SEED, metavar="N", help="of the bootstrap (default: %(default)s)")
    add("--table", choices=["latex", "markdown"], help="print the tables for a paper or a page")
    add("--json", action="store_true", help="print JSON in place of the tables")
