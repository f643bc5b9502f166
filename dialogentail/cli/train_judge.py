"""Adapt a coherence judge to your own rated rows, and report the cross-validated correlation before and after.

Score with the result by giving --coherence_model DIR to any command.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dialogentail.cli.input_flags import add_input_flags, read_options
from dialogentail.cli.parser import non_negative_int, positive_float, positive_int
from dialogentail.errors import InputError
from dialogentail.models.judge.folder import JUDGE, SMALL_JUDGE, HeadsFolder, holds_judge, read_judge

if TYPE_CHECKING:
    from dialogentail.datasets.rated import RatedSet
    from dialogentail.train.judge.adapt import Adaptation, Agreement

_SHIPPED = {"coherence": JUDGE, "coherence_open": JUDGE, "coherence_v1": SMALL_JUDGE}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="rows with a history, a response and a rating (higher is better), or a rated set")
    add("--output_dir", type=Path, required=True, metavar="DIR", help="where to write the adapted judge")
    add("--overwrite", action="store_true", help="replace a judge that is already in DIR")
    add("--human_judgment", metavar="FILE", help="the ratings, if they are in a file of their own")
    start = parser.add_mutually_exclusive_group().add_argument
    start("--judge", choices=_SHIPPED, help="the shipped judge to start from (default: coherence)")
    start("--coherence_model", metavar="DIR", help="a judge of your own to start from")
    add("--folds", type=positive_int, default=5, help="folds of whole conversations (default: 5)")
    add("--epochs", type=positive_int, help="default: 10, or 3 for coherence_v1")
    add("--batch_size", type=positive_int, help="default: 16")
    add("--learning_rate", type=positive_float, help="default: 1e-3, or 1e-4 for coherence_v1")
    add("--seed", type=non_negative_int, default=0, help="default: 0")
    add("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or mps")
    add("--json", action="store_true", help="print the correlations as JSON")
    add_input_flags(parser)


def run(args: argparse.Namespace) -> int:
    from dialogentail.datasets.sources import load_source
    from dialogentail.io.files import atomic_folder
    from dialogentail.metrics import METRICS, warn_if_fitted
    from dialogentail.report.json_text import format_json

    folder = args.output_dir.expanduser()
    if holds_judge(folder) and not args.overwrite:
        raise InputError("already holds a judge", remedy="Add --overwrite, or name another folder", path=folder)
    rated = load_source(args.file, read_options(args), args.human_judgment)
    warn_if_fitted([METRICS[args.judge or "coherence"]], [rated.name])
    with atomic_folder(folder) as scratch:  # First, so that a place that cannot be written costs no training.
        adaptation = _adaptation(args, rated)
        agreement = adaptation.cross_validate(args.folds)
        adaptation.write(scratch)
    if args.json:
        print(format_json({"folds": args.folds, "model_labelled": rated.model_labelled, **vars(agreement)}))
    else:
        ratings = "model-labelled ratings" if rated.model_labelled else "ratings"
        print(f"Correlation with the {ratings}, cross-validated in {args.folds} folds\n\n{_table(agreement)}\n")
        print(f"Score with the adapted judge by adding --coherence_model {folder}")
    return 0


def _adaptation(args: argparse.Namespace, rated: "RatedSet") -> "Adaptation":
    from dialogentail.models.device import pick_device
    from dialogentail.train.judge.adapt import CrossEncoderAdaptation, HeadAdaptation

    start, device = read_judge(args.coherence_model or _SHIPPED[args.judge or "coherence"]), pick_device(args.device)
    given = {name: value for name in ("epochs", "batch_size", "learning_rate") if (value := getattr(args, name))}
    if isinstance(start, HeadsFolder):
        return HeadAdaptation(start, rated, replace(HeadAdaptation.DEFAULT_SCHEDULE, **given), device, args.seed)
    schedule = replace(CrossEncoderAdaptation.DEFAULT_SCHEDULE, **given)
    return CrossEncoderAdaptation(start, rated, schedule, device, args.seed)


def _table(agreement: "Agreement") -> str:
    from dialogentail.report.tables import format_table
    from dialogentail.report.wording import format_estimate
    from dialogentail.stats.correlation import Correlation

    rows: list[list[object]] = []
    for name, result in vars(agreement).items():
        if isinstance(result, Correlation):
            rows.append(
                [name, result.n, *(format_estimate(r.value, r.interval) for r in (result.spearman, result.pearson))]
            )
        else:
            rows.append([name, None, result.reason, None])
    return format_table(rows, ["judge", "rows", "Spearman", "Pearson"])
