"""Logs of requests hold keys and passwords, and score files get committed. A field that is named as one is dropped."""

import json
import re
import reprlib
from collections.abc import Mapping
from functools import lru_cache
from operator import is_
from typing import Any

from dialogentail.logs.cells import from_cell

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These see a name as lower-case words. Its last ones say what it holds: a `password_policy` is no password.
_CREDENTIAL = re.compile(
    r"(?:api ?keys?|pass(?:word|wd|phrase)s?|secrets?|credentials?|connection string|access key id|"
    r"(?:secret|private|access|subscription|master|signing|encryption|auth|account|app|service|functions|openai) ?key|"
    r"(?:access|refresh|auth|api|bearer) ?tokens?|\b(?:pwd|jwt|bearer|auth|creds)|"
    r"(?:^|\b(?:x|proxy|http|headers?|request|set|session|auth) )(?:authori[sz]ation|cookies?))"
    r"(?: (?:headers?|value))?$"
)
_TOKEN = re.compile(r"\btoken$")
_TOKEN_OF_TEXT = re.compile(r"\b(?:[be]os|pad|unk|sep|cls|mask|stop|start|end|first|last|next|per|top|page) token$")
_NUMBER = re.compile(r"[\d.]{1,9}")
_PAIR_NAME = re.compile(r"(.*\.)?(?:name|key|header)", re.IGNORECASE)
_MAY_HOLD_A_FIELD = re.compile(r"""[=\[]|: |["']:""")
_HINTS = ("key", "token", "secret", "pass", "pwd", "auth", "cookie", "cred", "jwt", "bearer", "connection")
# A name and its value, in a text that cannot be parsed: in quotes, as a header's line, or in an address.
_IN_TEXT = [
    re.compile(r"""(?P<name>(?<![\w-])[\w-]{3,60})(?:\\*["']\s*:|=)\s*b?\\*(["'])(?P<value>(?:(?!\2).)*)"""),
    re.compile(r"(?im)(?:^|-H ['\"])(?P<name>authorization|cookie|api_key|\w{1,30}(?:-\w{1,30}){1,5}): (?P<value>.+)"),
    re.compile(r"[?&](?P<name>[\w-]{3,60})=(?P<value>[^&\s\"']+)"),
]
_PLAIN = (int, float, bool, type(None))
_REMOVED = "[removed]"


def without_credentials(value: Any) -> Any:
    """`value` less the fields that are named as credentials, at any depth, also in JSON that stands in a text.

    What holds none comes back as the same object.
    """
    try:
        return _cleaned(value)
    except RecursionError:  # JSON in a string of JSON starts to count its levels anew
        return _REMOVED


def brief(value: object) -> str:
    """A user's value, as an error message may show it."""
    return reprlib.repr(without_credentials(value))


def _cleaned(value: Any) -> Any:
    if isinstance(value, str):
        return _text(value)
    if type(value) is dict or (type(value) not in _PLAIN and isinstance(value, Mapping)):
        fields: Any = value
        for name, inner in value.items():
            if type(inner) not in _PLAIN and (cleaned := _cleaned(inner)) is not inner:
                fields = dict(value) if fields is value else fields
                fields[name] = cleaned
        dropped = _dropped(value)
        return {name: inner for name, inner in fields.items() if name not in dropped} if dropped else fields
    if isinstance(value, list | tuple):
        items = [_cleaned(item) for item in value if not _is_header(item)]
        return value if len(items) == len(value) and all(map(is_, items, value)) else items
    return value


def _dropped(fields: Mapping[Any, Any]) -> list[Any]:
    suspects, pairs = _suspects(tuple(fields))
    if not (suspects or pairs):
        return []
    names = [name for name in suspects if _is_credential(str(name), fields[name])]
    return names + [value for name, value in pairs if _is_header((fields[name], fields[value]))]


@lru_cache(maxsize=1024)
def _suspects(names: tuple[Any, ...]) -> tuple[list[Any], list[tuple[Any, Any]]]:
    """The names that may be a credential's, and the pairs like ``name`` and ``value`` that may hold one."""
    lowered = {str(name).lower(): name for name in names}
    pairs = [
        (name, lowered[value])
        for name in names
        if (pair := _PAIR_NAME.fullmatch(str(name)))
        for value in (f"{pair[1] or ''}{ending}".lower() for ending in ("value", "values", "value.stringValue"))
        if value in lowered
    ]
    is_of_text = "logprob" in lowered  # beside its probability, a token is a piece of a word
    return [name for name in names if _kind(str(name)) and not (is_of_text and name == "token")], pairs


def _is_header(item: object) -> bool:
    """Whether a list's item is a credential's name and its value."""
    if not (isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str)):
        return False
    return len(item[0]) < 100 and " " not in item[0] and _is_credential(item[0], item[1])


def _is_credential(name: str, value: object) -> bool:
    kind = _kind(name)
    if kind is None or isinstance(value, bool):
        return False
    return kind == "credential" or not _NUMBER.fullmatch(str(value))  # some call a count "token"


@lru_cache(maxsize=4096)
def _kind(name: str) -> str | None:
    """A flattened column, such as ``headers.authorization``, is a credential if any of its steps is."""
    steps = [" ".join(_WORDS.findall(step)).lower() for step in name[-200:].split(".")]
    if any(map(_CREDENTIAL.search, steps)):
        return "credential"
    return "token" if _TOKEN.search(steps[-1]) and not _TOKEN_OF_TEXT.search(steps[-1]) else None


def _text(text: str) -> str:
    if not _MAY_HOLD_A_FIELD.search(text):
        return text
    lowered = text.lower()
    if not any(map(lowered.__contains__, _HINTS)):
        return text
    if not isinstance(parsed := from_cell(text.strip()), str):
        cleaned = _cleaned(parsed)
        return text if cleaned is parsed else json.dumps(cleaned, ensure_ascii=False, default=str)
    cleaned = text
    for pattern in _IN_TEXT:
        cleaned = pattern.sub(_blanked, cleaned)
    return text if cleaned == text else cleaned


def _blanked(match: re.Match[str]) -> str:
    is_in_address = match[0][1:].startswith("key=") and match[0][0] in "?&"
    if is_in_address or _is_credential(match["name"], match["value"]):
        return match[0][: match.start("value") - match.start()] + _REMOVED
    return match[0]
