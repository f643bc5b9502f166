"""A signature says what a score means: the metric, its revision, and each model and setting that changes the number."""

import re
from collections.abc import Mapping

from dialogentail.version import __version__

_VERSION = re.compile(r"\|dialogentail:[^|]*$")
_REVISION = re.compile(r"[^|]*\|revision:([1-9]\d{0,8})\b")
# Files of format 1 also name what decides nothing: a local model's folder, and sacrebleu's version.
_FOLDER_NAME = re.compile(r"(\|\w+:)[^|]*?(?=@[0-9a-f]{16}\b)")
_SACREBLEU = re.compile(r"\|sacrebleu:[^|]*")
_UNSAID_IN_FORMAT_1 = re.compile(r"\|(?:base|markup):[^|]*")


def signature(metric: str, revision: int, settings: Mapping[str, object]) -> str:
    """As in ``rouge_l|revision:2|stem:no|dialogentail:0.2.0``. Revision 1 goes unsaid."""
    fields = {**({"revision": revision} if revision > 1 else {}), **settings, "dialogentail": __version__}
    return "|".join([metric, *(f"{name}:{value}" for name, value in fields.items())])


def without_version(signature: str) -> str:
    return _VERSION.sub("", signature)


def meaning(signature: str) -> str:
    """Scores can be compared when this is the same for both."""
    return _FOLDER_NAME.sub(r"\1local", _SACREBLEU.sub("", without_version(signature)))


def meaning_in_format_1(signature: str) -> str:
    """`meaning`, less the settings that a score file or cache of format 1 did not record."""
    return _UNSAID_IN_FORMAT_1.sub("", meaning(signature))


def revision_in(signature: str) -> int:
    match = _REVISION.match(signature)
    return int(match[1]) if match else 1
