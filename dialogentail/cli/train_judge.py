"""Adapt a coherence judge to the labels from a report's page, or to your own rated rows.

It reports by cross-validation what that gains: false flags and misses for labels, and the correlation for ratings.
Score with the result by giving --coherence_model DIR to any command.
"""

import argparse
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dialogentail.cli.input_flags import add_input_flags, read_options
from dialogentail.cli.parser import non_negative_int, positive_float, positive_int
from dialogentail.errors import InputError
from dialogentail.models.judge.folder import JUDGE, SMALL_JUDGE, HeadsFolder, JudgeFolder, holds_judge, read_judge

if TYPE_CHECKING:
    from dialogentail.datasets.rated import RatedSet
    from dialogentail.train.judge.adapt import Adaptation
    from dialogentail.train.judge.learner import Learner
    from dialogentail.train.judge.loop import Schedule

_SHIPPED = {"coherence": JUDGE, "coherence_open": JUDGE, "coherence_v1": SMALL_JUDGE}


class _Outcome(NamedTuple):
    fields: dict[str, Any]
    text: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a page's labels, rows with a rating (higher is better), or a rated set")
    add("--output_dir", type=Path, required=True, metavar="DIR", help="where to write the adapted judge")
    add("--overwrite", action="store_true", help="replace a judge that is already in DIR")
    add("--human_judgment", metavar="FILE", help="the ratings, if they are in a file of their own")
    start = parser.add_mutually_exclusive_group().add_argument
    start("--judge", choices=_SHIPPED, help="the shipped judge to start from (default: coherence)")
    start("--coherence_model", metavar="DIR", help="a judge of your own to start from")
    add("--folds", type=positive_int, help="folds of whole conversations (default: 5)")
    add("--epochs", type=positive_int, help="default: 10, or 3 for coherence_v1")
    add("--batch_size", type=positive_int, help="default: 16")
    add("--learning_rate", type=positive_float, help="default: 1e-3, or 1e-4 for coherence_v1")
    add("--seed", type=non_negative_int, default=0, help="default: 0")
    add("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or mps")
    add("--json", action="store_true", help="print the figures as JSON")
    add_input_flags(parser)


def run(args: argparse.Namespace) -> int:
    from dialogentail.datasets.sources import load_source
    from dialogentail.io.files import atomic_folder
    from dialogentail.logs.labels import are_labels
    from dialogentail.metrics import METRICS, warn_if_fitted
    from dialogentail.metrics.corrections import PHRASES, PRECEDENTS
    from dialogentail.report.json_text import format_json

    folder = args.output_dir.expanduser()
    if holds_judge(folder) and not args.overwrite:
        raise InputError("already holds a judge", remedy="Add --overwrite, or name another folder", path=folder)
    rated = load_source(args.file, read_options(args), args.human_judgment)
    warn_if_fitted([METRICS[args.judge or "coherence"]], [rated.name])
    start = read_judge(args.coherence_model or _SHIPPED[args.judge or "coherence"])
    with atomic_folder(folder) as scratch:  # First, so that a place that cannot be written costs no training.
        outcome = (_teach if are_labels(rated.examples) else _adapt)(args, start, rated, scratch)
        left_over = [name for name in (PHRASES, PRECEDENTS) if not (scratch / name).exists()]
    for name in left_over:  # of the judge that this one replaces
        (folder / name).unlink(missing_ok=True)
    print(format_json(outcome.fields) if args.json else outcome.text)
    return 0


def _teach(args: argparse.Namespace, start: JudgeFolder | HeadsFolder, data: "RatedSet", scratch: Path) -> _Outcome:
    from dialogentail.report.tables import format_table
    from dialogentail.train.judge.teach import Teaching

    if not isinstance(start, HeadsFolder) or start.version < 3:
        remedy = "Leave out --judge and --coherence_model, to start from the shipped judge"
        raise InputError("is of an older format, whose flags labels cannot move", remedy=remedy, path=start.path)
    teaching = Teaching(_learner(args, start), data)
    gain = teaching.cross_validate(args.folds)
    taught = teaching.write(scratch, gain)

    headers = ["judge", f"false flags, of {gain.sound:,} sound", f"misses, of {gain.broken:,} broken"]
    table = format_table([[when, *vars(getattr(gain, when)).values()] for when in ("before", "after")], headers)
    lines = [f"Errors on the labelled replies, cross-validated in {gain.folds} folds of conversations", "", table, ""]
    if not gain.is_worth_it:
        kept = "the judge that you started from" if args.coherence_model else "the shipped judge"
        lines.append(f"The labels gain nothing, so {kept} is kept: {args.output_dir} holds it unchanged.")
    else:
        if taught.unheeded:
            lines.append(f"Switched off, as nearly all their flags were false: {', '.join(sorted(taught.unheeded))}.")
        lines.append(f"Score with the adapted judge by adding --coherence_model {args.output_dir}")
    fields = {**asdict(gain), "adapted": gain.is_worth_it, "checks_switched_off": sorted(taught.unheeded)}
    return _Outcome(fields, "\n".join(lines))


def _adapt(args: argparse.Namespace, start: JudgeFolder | HeadsFolder, rated: "RatedSet", scratch: Path) -> _Outcome:
    from dialogentail.report.tables import format_table
    from dialogentail.report.wording import format_estimate
    from dialogentail.stats.correlation import Correlation
    from dialogentail.train.judge.adapt import FOLDS

    adaptation, folds = _adaptation(args, start, rated), args.folds or FOLDS
    agreement = adaptation.cross_validate(folds)
    adaptation.write(scratch)

    rows = [
        [when, result.n, *(format_estimate(r.value, r.interval) for r in (result.spearman, result.pearson))]
        if isinstance(result, Correlation)
        else [when, None, result.reason, None]
        for when, result in vars(agreement).items()
    ]
    table = format_table(rows, ["judge", "rows", "Spearman", "Pearson"])
    ratings = "model-labelled ratings" if rated.model_labelled else "ratings"
    text = f"Correlation with the {ratings}, cross-validated in {folds} folds\n\n{table}\n\n"
    text += f"Score with the adapted judge by adding --coherence_model {args.output_dir}"
    return _Outcome({"folds": folds, "model_labelled": rated.model_labelled, **vars(agreement)}, text)


def _adaptation(args: argparse.Namespace, start: JudgeFolder | HeadsFolder, rated: "RatedSet") -> "Adaptation":
    from dialogentail.models.device import pick_device
    from dialogentail.train.judge.adapt import CrossEncoderAdaptation, HeadAdaptation

    if isinstance(start, HeadsFolder):
        return HeadAdaptation(_learner(args, start), rated)
    schedule = _schedule(args, CrossEncoderAdaptation.DEFAULT_SCHEDULE)
    return CrossEncoderAdaptation(start, rated, schedule, pick_device(args.device), args.seed)


def _learner(args: argparse.Namespace, start: HeadsFolder) -> "Learner":
    from dialogentail.models.device import pick_device
    from dialogentail.train.judge.learner import DEFAULT_SCHEDULE, Learner

    return Learner(start, _schedule(args, DEFAULT_SCHEDULE), pick_device(args.device), args.seed)


def _schedule(args: argparse.Namespace, default: "Schedule") -> "Schedule":
    given = {name: value for name in ("epochs", "batch_size", "learning_rate") if (value := getattr(args, name))}
    return replace(default, **given)
