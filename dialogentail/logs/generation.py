"""What a log tells of how a reply was asked for and how it ended, under the names that each API gives it."""

from collections.abc import Mapping
from dataclasses import fields
from functools import lru_cache
from typing import Any

from dialogentail.dialogue import Generation
from dialogentail.errors import InputError
from dialogentail.logs.cells import from_cell
from dialogentail.logs.columns import plain_name
from dialogentail.logs.credentials import brief
from dialogentail.logs.values import is_filled

PLAIN = Generation()

_ENDING, _FORMAT, _HOLDER = "ending", "format", "holder"
_KEYS = {
    plain_name(name): use
    for use, names in {
        _ENDING: "finish_reason finish_reasons stop_reason done_reason stop_type completion_reason finish_details "
        "incomplete_details",
        _FORMAT: "response_format response_mime_type format output_format",
        _HOLDER: "request response result body params history input inputs output outputs message data kwargs details "
        "metadata response_metadata generation_info extra options config generation_config output_config text "
        "model_parameters invocation_params invocation_parameters",
    }.items()
    for name in names.split()
}
_LIMITS = ("length", "maxtokens", "maxoutputtokens", "modellength", "tokenlimit", "modelcontextwindowexceeded", "limit")
_FIELDS = frozenset(field.name for field in fields(Generation))
_MAX_DEPTH = 5


def generation_in(value: object, depth: int = 0) -> Generation:
    """What a record, request, response or message says. A list is not entered: each choice speaks for itself."""
    if isinstance(value, str) and value.startswith("{"):
        value = from_cell(value)
    if not isinstance(value, dict) or depth > _MAX_DEPTH:
        return PLAIN
    found = PLAIN
    for name, use in _telling(tuple(value)):
        if use is _HOLDER:
            if type(inner := value[name]) is dict or (type(inner) is str and inner.startswith("{")):
                found = merged(found, generation_in(inner, depth + 1))
        elif use is _ENDING and _is_limit(from_cell(value[name])):
            found = merged(found, Generation(hit_token_limit=True))
        elif use is _FORMAT and (asked := _format(str(name), from_cell(value[name]))):
            found = merged(found, Generation(response_format=asked))
    return found


def merged(first: Generation, second: Generation) -> Generation:
    if first is PLAIN or second is PLAIN:
        return second if first is PLAIN else first
    return Generation(
        first.hit_token_limit or second.hit_token_limit,
        first.response_format or second.response_format,
        first.ran_on or second.ran_on,
        tuple(dict.fromkeys(first.removed + second.removed)),
    )


def stored_generation(value: object) -> Generation | None:
    """The `generation` of one of our own files; None for a user's field of that name."""
    if isinstance(value, Generation):
        return value
    if not is_filled(value):
        return PLAIN
    if not (isinstance(stored := from_cell(value), Mapping) and stored.keys() <= _FIELDS):
        return None
    texts, removed = [stored.get("response_format"), stored.get("ran_on")], stored.get("removed") or ()
    is_known = isinstance(removed, list | tuple) and all(kind in ("reasoning", "template_token") for kind in removed)
    if not (is_known and all(isinstance(text, str | None) for text in texts)):
        raise InputError(f"the generation {brief(stored)} is damaged", remedy="Score the log again")
    return Generation(bool(stored.get("hit_token_limit")), texts[0], texts[1], tuple(removed))


@lru_cache(maxsize=1024)
def _telling(names: tuple[Any, ...]) -> list[tuple[Any, str]]:
    """The keys that are worth a look. Of a flattened one, the last steps count."""
    found = []
    for name in names:
        *outer, last = map(plain_name, str(name).split("."))
        if outer and last in ("type", "reason"):
            last = outer.pop()
        if last in _KEYS and not any(map(str.isdecimal, outer)):
            found.append((name, _KEYS[last]))
    return found


def _is_limit(reason: object) -> bool:
    if isinstance(reason, Mapping):
        reason = reason.get("reason") or reason.get("type")
    reasons = reason if isinstance(reason, list) else [reason]
    return bool(reasons) and all(plain_name(str(one)).removeprefix("finishreason") in _LIMITS for one in reasons)


def _format(name: str, asked: object) -> str | None:
    if isinstance(asked, Mapping):
        asked = "json_schema" if asked.get("properties") or asked.get("schema") else asked.get("type")
    if not isinstance(asked, str) or asked.lower() in ("", "text", "text/plain", "auto", "none"):
        return None
    # A bare "format" is Ollama's, or anything else's.
    return asked if "response" in name.lower() or "json" in asked.lower() else None
