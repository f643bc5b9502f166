"""Test whether two or more systems differ, from score files or from anything that `score` reads.

examples:
  dialogentail compare old_logs.jsonl new_logs.jsonl --report report.html
  dialogentail compare scores.csv --baseline v1 --fail_on_regression
"""

import argparse
import math
from contextlib import suppress
from typing import TYPE_CHECKING

from dialogentail.cli.input_flags import add_input_flags
from dialogentail.cli.job_flags import (
    add_gate_flags,
    add_metric_flags,
    add_statistics_flags,
    gate_settings,
    print_result,
)
from dialogentail.cli.parser import metric_numbers
from dialogentail.metrics import DEFAULT_METRICS

if TYPE_CHECKING:
    from dialogentail.jobs.compare import CompareSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="score files, logs or named sets, each with one system or several")
    add("--baseline", metavar="SYSTEM", help="the system that the others must not fall behind (default: the first)")

    add = add_gate_flags(parser).add_argument
    add("--fail_on_regression", action="store_true", help="no system may be clearly worse than its baseline")
    add(
        "--min_drop",
        type=_drops,
        default=0.0,
        metavar="DROP",
        help="a smaller drop in the mean is no regression; or METRIC=DROP,... (default: 0)",
    )
    add("--by_system", action="store_true", help="as in score; here each system is always gated by itself")
    add_statistics_flags(parser)
    add_input_flags(parser)
    add_metric_flags(parser, default_metrics=f"those of the score files, or else {','.join(DEFAULT_METRICS)}")


def settings(args: argparse.Namespace) -> "CompareSettings":
    from dialogentail.jobs.compare import CompareSettings

    return CompareSettings(
        sources=args.files,
        baseline=args.baseline,
        fail_on_regression=args.fail_on_regression,
        min_drop=args.min_drop,
        **gate_settings(args),
    )


def run(args: argparse.Namespace) -> int:
    from dialogentail.jobs.compare import compare

    result = compare(settings(args))
    print_result(result, args)
    return result.conclude()


def _drops(text: str) -> float | dict[str, float]:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    expected = "a number, 0 or more, or METRIC=DROP, as in bleu=2"
    drops = dict(metric_numbers(text, expected))
    if min(drops.values()) < 0:
        raise argparse.ArgumentTypeError(f"expected {expected}, not {text!r}")
    return drops
