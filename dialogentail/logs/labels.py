"""The labels that a person gave on a report's page. They are ordinary records, with a few more fields."""

from collections.abc import Iterable
from typing import NamedTuple

from dialogentail.dialogue import Example
from dialogentail.errors import InputError, newer_format

LABELS_FORMAT = 1
_FORMAT_FIELD = "dialogentail_labels"


class Label(NamedTuple):
    example: Example
    is_broken: bool
    reason: str | None = None  # the person's
    flagged_reasons: tuple[str, ...] = ()  # the judges', when it was labelled
    is_random: bool = False
    flagged_share: float | None = None  # of the whole log


def are_labels(examples: Iterable[Example]) -> bool:
    return any(_FORMAT_FIELD in example.extra for example in examples)


def read_labels(examples: Iterable[Example], path: str) -> list[Label]:
    """Of the examples that have a rating."""
    return [_label(example, path) for example in examples if example.ratings]


def _label(example: Example, path: str) -> Label:
    fields = example.extra
    if isinstance(version := fields.get(_FORMAT_FIELD), int) and version > LABELS_FORMAT:
        raise newer_format("a label file", version, LABELS_FORMAT, path)
    reason, flagged, is_random, share = map(
        fields.get, ("label_reason", "flagged_reasons", "drawn_at_random", "flagged_share")
    )
    if example.rating in (0, 1) and isinstance(flagged, list) and isinstance(is_random, bool):
        why = str(reason) if reason and example.rating == 0 else None
        if share is None or (isinstance(share, int | float) and 0 <= share <= 1):
            return Label(example, example.rating == 0, why, tuple(map(str, flagged)), is_random, share)
    remedy = "Give it a rating of 0 or 1, a list in flagged_reasons, and true or false in drawn_at_random"
    raise InputError(f"row {example.id!r} is not a label as the page writes it", remedy=remedy, path=path)
