"""Count what broke in stored scores, by any field or over time, and write the page. No model is loaded.

examples:
  dialogentail report scores/ --by day --output page.html
  dialogentail report scores.csv --by metadata.plan,language --json
"""

import argparse

from dialogentail.cli.flags import add_flags, add_printing_flags, given_keywords, print_result
from dialogentail.jobs.report_keywords import ReportKeywords


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="SCORES", help="files that `score` wrote, a folder of them, or -")
    add_printing_flags(parser)
    add_flags(parser, ReportKeywords)


def run(args: argparse.Namespace) -> int:
    from dialogentail.jobs.report import report_scores

    print_result(report_scores(*args.files, **given_keywords(args, ReportKeywords)), args)
    return 0
