"""DailyDialog++ (Sai et al. 2020): JSON lines of a context with good, adversarial and random replies."""

from collections.abc import Iterator
from dataclasses import dataclass

from dialogentail.errors import InputError
from dialogentail.formats.bad_rows import BadRows
from dialogentail.formats.files import StrPath, display_name, open_text
from dialogentail.formats.json_files import json_records

_FIELDS = ("context", "positive_responses", "adversarial_negative_responses", "random_negative_responses")


@dataclass(frozen=True, slots=True)
class ContextReplies:
    """Most contexts have positives only."""

    context: tuple[str, ...]
    positives: tuple[str, ...]
    adversarial: tuple[str, ...]
    random: tuple[str, ...]


def read_dailydialog_pp(path: StrPath) -> Iterator[ContextReplies]:
    with open_text(path) as stream:
        for number, item in json_records(stream, BadRows(display_name(path))):
            fields = [item.get(name, []) for name in _FIELDS] if isinstance(item, dict) else []
            if not (fields and fields[0] and fields[1] and all(map(_is_list_of_texts, fields))):
                remedy = "Give context and positive_responses, each a list of texts"
                raise InputError("the line is not a DailyDialog++ record", remedy=remedy, path=path, line=number)
            yield ContextReplies(*(tuple(text.strip() for text in texts) for texts in fields))


def _is_list_of_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
