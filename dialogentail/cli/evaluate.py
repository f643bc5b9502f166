"""Score responses, correlate the scores with human ratings, and draw the plots of Dziri et al. (2019)."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from dialogentail.cli.input_flags import add_input_flags
from dialogentail.cli.job_flags import add_metric_flags, add_statistics_flags, job_settings, print_result
from dialogentail.cli.parser import comma_separated
from dialogentail.metrics import EVALUATED_METRICS, PAPER_TURNS

if TYPE_CHECKING:
    from dialogentail.jobs.evaluate import EvaluateSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    add(
        "--response_file",
        metavar="SOURCE",
        help="a path, a URL, reddit (the default), opensubtitles, demo, or a rated set such as grade-convai2",
    )
    add("--human_judgment", metavar="SOURCE", help="ratings to join to the responses: a pickle, CSV or JSON, or a URL")
    add("--model_labelled", action="store_true", help="a model gave the ratings: say so wherever they are shown")
    add(
        "--rating_scale",
        type=_rising_pair,
        metavar="LOW,HIGH",
        help="the lowest and highest possible rating (default: the set's, or the usual scale that fits)",
    )
    add(
        "--rating_cuts",
        type=_cuts,
        default="1,2",
        metavar="A,B",
        help="on a scale of 0 to 3, a rating counts as neutral from A and entailment from B (default: %(default)s)",
    )
    add_input_flags(parser)
    add_metric_flags(parser, default_metrics=",".join(EVALUATED_METRICS))
    parser.set_defaults(last_turns=PAPER_TURNS)

    add = parser.add_argument_group("files").add_argument
    add(
        "--plots_dir",
        "--plot_dir",
        type=Path,
        default="plots",
        metavar="DIR",
        help="for the plots, scores.csv and results.json (default: ./plots)",
    )
    add(
        "--plots",
        type=comma_separated,
        metavar="KIND,...",
        help="draw only these kinds, such as correlation,agreement,box; or none (default: all)",
    )
    add("--plot_format", choices=["pdf", "png", "svg"], default="pdf", help="(default: %(default)s)")
    add("--report", type=Path, metavar="FILE.html", help="also write one page with the tables, plots and conversations")
    add_statistics_flags(parser)


def settings(args: argparse.Namespace) -> "EvaluateSettings":
    from dialogentail.jobs.evaluate import EvaluateSettings

    return EvaluateSettings(
        responses=args.response_file,
        judgments=args.human_judgment,
        model_labelled=args.model_labelled,
        rating_cuts=args.rating_cuts,
        rating_scale=args.rating_scale,
        folder=args.plots_dir,
        plots=args.plots,
        plot_format=args.plot_format,
        report=args.report,
        **job_settings(args),
    )


def run(args: argparse.Namespace) -> int:
    from dialogentail.jobs.evaluate import evaluate

    print_result(evaluate(settings(args)), args)
    return 0


def _rising_pair(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise argparse.ArgumentTypeError(f"expected two numbers, the lower first, such as 1,2.5; not {text!r}")
    return low, high


def _cuts(text: str) -> tuple[float, float]:
    low, high = _rising_pair(text)
    if low < 0 or high > 3:
        raise argparse.ArgumentTypeError(f"cuts are on a scale of 0 to 3, whatever the ratings' own; not {text!r}")
    return low, high
