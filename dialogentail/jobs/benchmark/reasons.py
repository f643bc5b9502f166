"""What the labels from a report's page say of the judges' flags: each reason's precision and, if they can, recall."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from scipy.stats import binomtest

from dialogentail.datasets.rated import RatedSet
from dialogentail.logs.labels import Label, read_labels
from dialogentail.report.tables import Table
from dialogentail.report.wording import format_estimate
from dialogentail.stats.bootstrap import Interval, Mean, Undefined

_NO_UNFLAGGED = "needs unflagged replies labelled too, which the page offers at random"


@dataclass(frozen=True)
class Reasons:
    """Each figure but `recall` is the share labelled broken: of a reason's flags, of all flags, of the unflagged."""

    by_reason: dict[str, Mean]
    precision: Mean | Undefined
    missed: Mean | Undefined
    recall: Mean | Undefined


def measure_reasons(data: RatedSet) -> Reasons:
    """An unflagged reply counts only if it was drawn at random, since people seek out the broken ones."""
    labels = read_labels(data.examples, data.name)
    flagged = [label for label in labels if label.flagged_reasons]
    unflagged = [label for label in labels if label.is_random and not label.flagged_reasons]
    names = sorted({reason for label in flagged for reason in label.flagged_reasons})
    by_reason = {name: _broken([label for label in flagged if name in label.flagged_reasons]) for name in names}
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


def _broken(labels: Sequence[Label]) -> Mean:
    """With Wilson's interval: a bootstrap would make a certainty of five right flags in five."""
    count = sum(label.is_broken for label in labels)
    low, high = binomtest(count, len(labels)).proportion_ci(method="wilson")
    return Mean(count / len(labels), Interval(float(low), float(high)), len(labels))


def _flagged_share(labels: Sequence[Label]) -> float | None:
    """As the page states it; or that of the random rows, if they were drawn from flagged replies too."""
    if stated := [label.flagged_share for label in labels if label.flagged_share is not None]:
        return fmean(stated)
    drawn = [bool(label.flagged_reasons) for label in labels if label.is_random]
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
