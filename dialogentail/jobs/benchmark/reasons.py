"""What the labels from a report's page say of the judges' flags: each reason's precision and, if they can, recall."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from scipy.stats import binomtest

from dialogentail.datasets.rated import RatedSet
from dialogentail.dialogue import Example
from dialogentail.errors import InputError, located, newer_format
from dialogentail.report.tables import Table
from dialogentail.report.wording import format_estimate
from dialogentail.stats.bootstrap import Interval, Mean, Undefined

LABELS_FORMAT = 1
_FORMAT_FIELD = "dialogentail_labels"
_NO_UNFLAGGED = "needs unflagged replies labelled too, which the page offers at random"


@dataclass(frozen=True)
class Reasons:
    """Each figure but `recall` is the share labelled broken: of a reason's flags, of all flags, of the unflagged."""

    by_reason: dict[str, Mean]
    precision: Mean | Undefined
    missed: Mean | Undefined
    recall: Mean | Undefined


class _Label(NamedTuple):
    is_broken: bool
    reasons: list[str]
    is_random: bool
    flagged_share: float | None  # of the whole log


def is_label_file(data: RatedSet) -> bool:
    return any(_FORMAT_FIELD in example.extra for example in data.examples)


def measure_reasons(data: RatedSet) -> Reasons:
    """An unflagged reply counts only if it was drawn at random, since people seek out the broken ones."""
    with located(data.name):
        labels = [_label(example, data.name) for example in data.examples if example.ratings]
    flagged = [label for label in labels if label.reasons]
    unflagged = [label for label in labels if label.is_random and not label.reasons]
    names = sorted({reason for label in flagged for reason in label.reasons})
    by_reason = {name: _broken([label for label in flagged if name in label.reasons]) for name in names}
    precision = _broken(flagged) if flagged else Undefined("needs flagged replies labelled too")
    missed = _broken(unflagged) if unflagged else Undefined(_NO_UNFLAGGED)
    commonest_first = dict(sorted(by_reason.items(), key=lambda item: -item[1].n))
    return Reasons(commonest_first, precision, missed, _recall(precision, missed, _flagged_share(labels)))


def reasons_table(name: str, reasons: Reasons) -> Table:
    shares = {**reasons.by_reason, "(any reason)": reasons.precision}
    rows = [
        [reason, each.n, round(each.value * each.n), format_estimate(each.value, each.interval)]
        for reason, each in shares.items()
        if isinstance(each, Mean)
    ]
    notes = []
    if isinstance(missed := reasons.missed, Mean):
        count, share = round(missed.value * missed.n), format_estimate(missed.value, missed.interval)
        notes.append(f"Broken among the unflagged that were drawn at random: {count:,} of {missed.n:,}, {share}.")
    if isinstance(recall := reasons.recall, Mean):
        notes.append(f"Recall, over the whole log: {format_estimate(recall.value, recall.interval)}.")
    else:
        notes.append(f"No recall: it {recall.reason}.")
    notes.append("These replies are not a fair sample of the log, so other figures on them only rank metrics.")
    title = f"Precision of each reason, as flagged when {name} was labelled [95% interval]"
    return Table(title, ["reason", "labelled", "broken", "precision"], rows, "\n".join(notes))


def _label(example: Example, path: str) -> _Label:
    fields: Mapping[str, Any] = example.extra
    if isinstance(version := fields.get(_FORMAT_FIELD), int) and version > LABELS_FORMAT:
        raise newer_format("a label file", version, LABELS_FORMAT, path)
    reasons, is_random, share = map(fields.get, ("flagged_reasons", "drawn_at_random", "flagged_share"))
    is_share = share is None or (isinstance(share, int | float) and 0 <= share <= 1)
    if example.rating in (0, 1) and isinstance(reasons, list) and isinstance(is_random, bool) and is_share:
        return _Label(example.rating == 0, list(map(str, reasons)), is_random, share)
    remedy = "Give it a rating of 0 or 1, a list in flagged_reasons, and true or false in drawn_at_random"
    raise InputError(f"row {example.id!r} is not a label as the page writes it", remedy=remedy)


def _broken(labels: Sequence[_Label]) -> Mean:
    """With Wilson's interval: a bootstrap would make a certainty of five right flags in five."""
    count = sum(label.is_broken for label in labels)
    low, high = binomtest(count, len(labels)).proportion_ci(method="wilson")
    return Mean(count / len(labels), Interval(float(low), float(high)), len(labels))


def _flagged_share(labels: Sequence[_Label]) -> float | None:
    """As the page states it; or that of the random rows, if they were drawn from flagged replies too."""
    if stated := [label.flagged_share for label in labels if label.flagged_share is not None]:
        return fmean(stated)
    drawn = [bool(label.reasons) for label in labels if label.is_random]
    return fmean(drawn) if any(drawn) else None


def _recall(precision: Mean | Undefined, missed: Mean | Undefined, flagged_share: float | None) -> Mean | Undefined:
    """The flagged and the unflagged were labelled at different rates, so each is weighted by its share of the log."""
    if isinstance(missed, Undefined):
        return missed
    if isinstance(precision, Undefined):
        return precision
    if flagged_share is None:
        return Undefined("needs the share of the log that was flagged, in flagged_share")
    if not flagged_share * precision.value + (1 - flagged_share) * missed.value:
        return Undefined("needs a reply that was labelled broken")

    def recall(right: float, wrong: float) -> float:
        caught = flagged_share * right
        return caught and caught / (caught + (1 - flagged_share) * wrong)

    assert precision.interval
    assert missed.interval
    low = recall(precision.interval.low, missed.interval.high)
    high = recall(precision.interval.high, missed.interval.low)
    return Mean(recall(precision.value, missed.value), Interval(low, high), precision.n + missed.n)
