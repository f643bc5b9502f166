"""Reads gold questions and submitted answers, and gives accuracy and penalized accuracy, overall and by subject."""

import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, TypeVar

from dialogentail.errors import InputError, located
from dialogentail.io.files import StrPath, display_name
from dialogentail.io.json_files import read_json
from dialogentail.scorers.mathqa import intended
from dialogentail.scorers.mathqa import official as official_rules
from dialogentail.version import __version__

logger = logging.getLogger(__name__)

Record = Mapping[str, Any]
Source = StrPath | Sequence[Record]
_Item = TypeVar("_Item")


class Question(NamedTuple):
    id: int
    answer: str
    tags: list[str]


def _source_name(source: Source) -> str | None:
    return display_name(source) if isinstance(source, str | os.PathLike) else None


def _read_gold(source: Source) -> list[Question]:
    questions = _read(source, lambda record: Question(_id(record), _string(record, "answer"), _tags(record)))
    if not questions:
        raise InputError("the gold list has no question", remedy="Name the gold first", path=_source_name(source))
    return questions


def _read_submission(source: Source, *, official: bool) -> list[tuple[int, str]]:
    return _read(source, lambda record: (_id(record), _response(record, official)))


def _read(source: Source, convert: Callable[[Record], _Item]) -> list[_Item]:
    path = _source_name(source)
    records = read_json(source) if isinstance(source, str | os.PathLike) else source
    if not isinstance(records, list | tuple) and records != {}:  # the official program takes {} for no answers
        raise InputError("is not a list of records", remedy='Write [{"id": 10001, "answer": "C"}, ...]', path=path)
    items = []
    for number, record in enumerate(records, start=1):
        try:
            if not isinstance(record, Mapping):
                raise InputError("is not an object", remedy='Write {"id": 10001, "answer": "C"}')
            items.append(convert(record))
        except InputError as error:
            raise InputError(f"record {number} {error.cause}", remedy=error.remedy, path=path) from None
    return items


def _id(record: Record) -> int:
    value = _field(record, "id")
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return int(value)
    raise InputError(f"has the id {_shown(value)}, which is not an integer", remedy="Write it like 10001, unquoted")


def _response(record: Record, official: bool) -> str:
    if "response" not in record or (official and "answer" in record):
        return _string(record, "answer")
    if official:
        raise InputError('has no "answer"', remedy='Rename "response", or leave out --official')
    if record.get("answer", record["response"]) != record["response"]:
        raise InputError('has an "answer" and a different "response"', remedy="Keep the one that is to be scored")
    return _string(record, "response")


def _tags(record: Record) -> list[str]:
    tags = record.get("tags")
    if not isinstance(tags, list) or not all(isinstance(tag, str) for tag in tags):
        raise InputError('has no list of "tags"', remedy="Name the gold first, and give each question a list, even []")
    return tags


def _string(record: Record, key: str) -> str:
    value = _field(record, key)
    if not isinstance(value, str):
        cause = f"has the {key} {_shown(value)}, which is not a string"
        raise InputError(cause, remedy="Put it in quotes; to abstain, leave the record out")
    return value


def _field(record: Record, key: str) -> Any:
    if key not in record:
        raise InputError(f'has no "{key}"', remedy="Every record needs one")
    return record[key]


def _shown(value: object) -> str:
    return json.dumps(value, default=repr)[:40]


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
    questions, submitted = _read_gold(gold), _read_submission(submission, official=official)
    answers = dict(submitted)
    verdicts = {}
    for subset in _PREFIXES:
        # A repeated question counts once in each subset, by its last record there.
        keys = {question.id: question.answer for question in questions if subset == "all" or subset in question.tags}
        if official and not keys:
            cause = f"no question has the tag {subset!r}, which crashes the official program"
            raise InputError(cause, remedy="Leave out --official", path=_source_name(gold))
        with located(_source_name(gold)):
            verdicts[subset] = {number: _verdict(key, answers.get(number), official) for number, key in keys.items()}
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
