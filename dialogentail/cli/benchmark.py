"""Measure how far metrics, ours or anyone's, agree with people on rated sets."""

import argparse
from typing import TYPE_CHECKING

from dialogentail.cli.input_flags import add_input_flags
from dialogentail.cli.job_flags import add_metric_flags, add_statistics_flags, job_settings, print_result
from dialogentail.cli.parser import comma_separated
from dialogentail.metrics import DEFAULT_METRICS
from dialogentail.stats import CORRELATIONS

if TYPE_CHECKING:
    from dialogentail.jobs.benchmark import BenchmarkSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sets",
        nargs="*",
        metavar="SET",
        help="a rated file, or a set or group from `dialogentail data list`, such as today (default: report)",
    )
    add("--scores", metavar="FILE", help="another metric's scores, in rows with a set and an id; higher is better")
    add(
        "--score_column",
        type=comma_separated,
        default=(),
        metavar="A,B",
        help="the columns to judge: of --scores if it has several, or else of the rated file itself",
    )
    add(
        "--aspect",
        metavar="QUALITY",
        help="another quality that the sets rate, such as relevant; in a file, its column",
    )
    add("--correlation", type=str.lower, choices=CORRELATIONS, help=f"(default: {CORRELATIONS[0]})")
    add(
        "--bad_at",
        type=float,
        metavar="RATING",
        help="find the threshold for replies rated this or lower (default, for your files: the scale's lowest third)",
    )
    add("--no_baselines", action="store_true", help="do not set length and cosine beside a judge")
    add("--output", metavar="FILE", help="write every row with its set, id, texts, rating and scores")
    add_input_flags(parser)
    add_metric_flags(parser, default_metrics=f"{','.join(DEFAULT_METRICS)}; consistency on decode and dnli")
    add_statistics_flags(parser)


def settings(args: argparse.Namespace) -> "BenchmarkSettings":
    from dialogentail.jobs.benchmark import BenchmarkSettings

    return BenchmarkSettings(
        sets=args.sets,
        scores_file=args.scores,
        score_columns=args.score_column,
        aspect=args.aspect,
        correlation=args.correlation,
        bad_at=args.bad_at,
        baselines=not args.no_baselines,
        output=args.output,
        **job_settings(args),
    )


def run(args: argparse.Namespace) -> int:
    from dialogentail.jobs.benchmark import benchmark

    print_result(benchmark(settings(args)), args)
    return 0
