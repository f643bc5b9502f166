"""Topical-Chat (Gopalakrishnan et al. 2019): one JSON object of conversations by id."""

from collections.abc import Iterator

from dialogentail.dialogue import Dialogue
from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath
from dialogentail.formats.json_files import read_json


def read_topical_chat(path: StrPath) -> Iterator[Dialogue]:
    for name, conversation in read_json(path).items():
        try:
            yield Dialogue(tuple(turn["message"].strip() for turn in conversation["content"]))
        except (AttributeError, KeyError, TypeError) as error:
            remedy = "Give each conversation a content list of objects with a message"
            raise InputError(f"{name!r} is not a Topical-Chat conversation", remedy=remedy, path=path) from error
