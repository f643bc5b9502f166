"""Test whether two or more systems differ, from score files or from anything that `score` reads.

examples:
  dialogentail compare old_logs.jsonl new_logs.jsonl --report report.html
  dialogentail compare scores.csv --baseline v1 --fail_on_regression
"""

import argparse
import logging
from typing import TYPE_CHECKING

from dialogentail.cli.input_flags import add_input_flags
from dialogentail.cli.job_flags import add_metric_flags, add_statistics_flags, job_settings, print_result
from dialogentail.cli.parser import non_negative_int
from dialogentail.metrics import DEFAULT_METRICS

if TYPE_CHECKING:
    from dialogentail.jobs.compare import CompareSettings

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="score files, logs or named sets, each with one system or several")
    add("--baseline", metavar="SYSTEM", help="the system that the others must not fall behind (default: the first)")
    add("--fail_on_regression", action="store_true", help="exit with status 1 if a system is clearly worse than that")
    add("--worst", type=non_negative_int, default=5, metavar="N", help="examples that got worst (default: %(default)s)")
    add("--report", metavar="FILE", help="also write one self-contained HTML page")
    add_statistics_flags(parser)
    add_input_flags(parser)
    add_metric_flags(parser, default_metrics=f"those of the score files, or else {','.join(DEFAULT_METRICS)}")


def settings(args: argparse.Namespace) -> "CompareSettings":
    from dialogentail.jobs.compare import CompareSettings

    return CompareSettings(
        sources=args.files,
        baseline=args.baseline,
        fail_on_regression=args.fail_on_regression,
        worst=args.worst,
        report=args.report,
        **job_settings(args),
    )


def run(args: argparse.Namespace) -> int:
    from dialogentail.jobs.compare import compare

    result = compare(settings(args))
    print_result(result, args)
    failures = result.failures() if args.fail_on_regression else []
    for failure in failures:
        logger.error("%s", failure)
    return 1 if failures else 0
