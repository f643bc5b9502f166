"""Gold questions and submitted answers, from JSON files or from lists."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath, display_name
from dialogentail.formats.json_files import read_json

Record = Mapping[str, Any]
Source = StrPath | Sequence[Record]
_Item = TypeVar("_Item")


class Question(NamedTuple):
    id: int
    answer: str
    tags: list[str]


def source_name(source: Source) -> str | None:
    return display_name(source) if isinstance(source, str | os.PathLike) else None


def read_gold(source: Source) -> list[Question]:
    questions = _read(source, lambda record: Question(_id(record), _string(record, "answer"), _tags(record)))
    if not questions:
        raise InputError("the gold list has no question", remedy="Name the gold first", path=source_name(source))
    return questions


def read_submission(source: Source, *, official: bool) -> list[tuple[int, str]]:
    return _read(source, lambda record: (_id(record), _response(record, official)))


def _read(source: Source, convert: Callable[[Record], _Item]) -> list[_Item]:
    path = source_name(source)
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
