"""Accuracy and penalized accuracy, overall and by subject."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from dialogentail.errors import InputError
from dialogentail.scorers.mathqa import intended
from dialogentail.scorers.mathqa import official as official_rules
from dialogentail.scorers.mathqa.records import Question, Source, read_gold, read_submission, source_name
from dialogentail.version import __version__

logger = logging.getLogger(__name__)

_PREFIXES = {"all": "", "closed": "closed_", "open": "open_", "geometry": "geo_"}


@dataclass(frozen=True)
class Counts:
    correct: int = 0
    incorrect: int = 0
    abstained: int = 0


@dataclass(frozen=True)
class Results:
    """`counts` is keyed by ``all``, ``closed``, ``open`` and ``geometry``, and `verdicts` by question."""

    counts: dict[str, Counts]
    verdicts: dict[int, str]
    official: bool

    @property
    def scores(self) -> dict[str, float | None]:
        """The eight official figures, in order; None for a subject without questions."""
        penalty = official_rules.PENALTY if self.official else intended.PENALTY
        scores: dict[str, float | None] = {}
        for subset, counts in self.counts.items():
            total = counts.correct + counts.incorrect + counts.abstained
            points = {"accuracy": counts.correct, "penalized_accuracy": counts.correct - counts.incorrect * penalty}
            scores |= {_PREFIXES[subset] + name: value / total if total else None for name, value in points.items()}
        return scores

    def to_text(self) -> str:
        """The eight official lines."""
        return "".join(f"{name}: {'nan' if value is None else value}\n" for name, value in self.scores.items())

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        signature = f"mathqa|official:{self.official}|dialogentail:{__version__}"
        return {**self.scores, **asdict(self), "signature": signature}


def is_correct(gold: str, candidate: str, *, official: bool = False) -> bool:
    """Whether `candidate` answers a question whose key is `gold`.

    >>> is_correct("6 or 8", "16/2"), is_correct("6 or 8", "8", official=True)
    (True, False)
    """
    return official_rules.accepts(gold, candidate) if official else intended.accepts(gold, candidate)


def evaluate(gold: Source, submission: Source, *, official: bool = False) -> Results:
    """Score a submission; each argument is a JSON file or a list of its records."""
    questions, submitted = read_gold(gold), read_submission(submission, official=official)
    answers = dict(submitted)
    verdicts = {}
    for subset in _PREFIXES:
        # A repeated question counts once in each subset, by its last record there.
        keys = {question.id: question.answer for question in questions if subset == "all" or subset in question.tags}
        if official and not keys:
            cause = f"no question has the tag {subset!r}, which crashes the official program"
            raise InputError(cause, remedy="Leave out --official", path=source_name(gold))
        try:
            verdicts[subset] = {number: _verdict(key, answers.get(number), official) for number, key in keys.items()}
        except InputError as error:
            error.path = source_name(gold)
            raise
    _warn_of_slips(questions, submitted)
    counts = {subset: Counts(**Counter(by_question.values())) for subset, by_question in verdicts.items()}
    return Results(counts, verdicts["all"], official)


def _verdict(key: str, answer: str | None, official: bool) -> str:
    if answer is None:
        return "abstained"
    return "correct" if is_correct(key, answer, official=official) else "incorrect"


def _warn_of_slips(questions: Sequence[Question], submitted: Sequence[tuple[int, str]]) -> None:
    asked, answered = Counter(question.id for question in questions), Counter(number for number, _ in submitted)
    slips = {
        "Repeated ids, of which the last record counts": [n for n, times in (asked | answered).items() if times > 1],
        "Answers to unknown questions, ignored": [n for n in answered if n not in asked],
        "Questions whose gold answer is blank or unreadable, so that every answer is wrong": [
            question.id for question in questions if not intended.is_answerable(question.answer)
        ],
        "Answers that are neither a bare letter nor a number, and so wrong": [
            n for n, answer in dict(submitted).items() if n in asked and not intended.is_readable(answer)
        ],
    }
    for slip, ids in slips.items():
        if ids:
            logger.warning("%s: %d (first id: %d).", slip, len(ids), ids[0])
