"""Score responses, correlate the scores with human ratings, and draw the plots of Dziri et al. (2019)."""

import argparse

from dialogentail.cli.flags import add_flags, add_printing_flags, given_keywords, print_result
from dialogentail.jobs.keywords import EvaluateKeywords


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sources = "a path, a URL, reddit (the default), opensubtitles, demo, or a rated set such as grade-convai2"
    parser.add_argument("--response_file", metavar="SOURCE", help=sources)
    add_printing_flags(parser)
    add_flags(parser, EvaluateKeywords)
    parser.set_defaults(plots_dir="plots")


def run(args: argparse.Namespace) -> int:
    from dialogentail.jobs.evaluate import evaluate

    print_result(evaluate(args.response_file, **given_keywords(args, EvaluateKeywords)), args)
    return 0
