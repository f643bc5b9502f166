"""Texts, names, lists and ratings, from values as JSON, a table cell or a Python caller gives them."""

import math
import numbers
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeGuard

from dialogentail.errors import InputError
from dialogentail.logs.cells import LIST_START, from_cell
from dialogentail.logs.credentials import brief
from dialogentail.text import whole_characters

_NO_RATING = re.compile(r"(#?n/?a|n\.a\.?|<na>|nan|null|none|missing)( *\(.*)?|[-–—?.]*", re.IGNORECASE | re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,14}")


@dataclass(frozen=True)
class Notation:
    """How a file writes values: whether lists stand in text cells, and whether ``4,5`` can only be four and a half."""

    lists_as_text: bool = False
    decimal_comma: bool = False


def is_missing(value: object) -> bool:
    # pandas marks a gap with NaN or with its own NA, which is not imported just to be recognized.
    if type(value) in (str, int, list, dict):  # the abstract types are slow to ask
        return False
    return value is None or (isinstance(value, numbers.Real) and value != value) or type(value).__name__ == "NAType"


def is_filled(value: object) -> bool:
    """Whether a value is more than a gap or an empty list, however the file writes those."""
    if isinstance(value, str):
        return value not in ("", "[]", "{}")
    return value is not None and (len(value) > 0 if isinstance(value, Sized) else not is_missing(value))


def is_list(value: object) -> TypeGuard[Iterable[Any]]:
    if type(value) in (list, str, dict):
        return type(value) is list
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def as_text(value: object, what: str) -> str:
    """Stripped text. Only a true gap is empty: the words "NA" and "None" are text like any other."""
    if isinstance(value, str):
        return (
            (value if value.isascii() else whole_characters(value)).strip().rstrip("\0")
        )  # fixed-width exports pad with NULs
    if is_missing(value):
        return ""
    if isinstance(value, numbers.Number):
        return str(value)
    raise InputError(f"the {what} is not text but {brief(value)}", remedy="Give one string")


def as_name(value: object, what: str) -> str:
    """The name of a system or conversation, the same whether it was stored as ``7``, ``7.0`` or ``"7"``."""
    if value is None:
        return ""
    if type(value) is int:
        return str(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", as_text(value, what))


def as_id(value: object) -> str | int | None:
    """An id. A plain whole number is an int in every format; ``007``, and what a float cannot hold, stay text."""
    name = as_name(value, "id")
    return int(name) if _WHOLE_NUMBER.fullmatch(name) else name or None


def as_texts(values: Iterable[object], what: str, notation: Notation) -> tuple[str, ...]:
    """The texts that are not empty among `values`, each of which is one text or a list."""
    texts = []
    for value in values:
        items = unpack(value, notation)
        texts += [as_text(item, what) for item in (items if is_list(items) else [items])]
    return tuple(filter(None, texts))


def unpack(value: object, notation: Notation) -> Any:
    """The list that a cell spells out in JSON or as Python or NumPy print it. Any other value stays as it is."""
    if not (notation.lists_as_text and isinstance(value, str) and LIST_START.match(value) and value.endswith("]")):
        return value
    if isinstance(items := from_cell(value), str):
        cause = f"{brief(value)} starts like a list but is not one"
        raise InputError(cause, remedy='Write it as JSON: ["first", "second"]')
    return items


def as_ratings(values: Iterable[Any], notation: Notation) -> tuple[float, ...]:
    """The numbers among `values`, each of which is one rating or a list. ``N/A`` and gaps are left out."""
    ratings = []
    for value in values:
        if isinstance(value, str) and value.strip().startswith("[") and value.strip().endswith("]"):
            value = [item.strip("'\"") for item in re.split(r"[,;\s]+", value.strip()[1:-1])]
        ratings += [_rating(item, notation) for item in (value if is_list(value) else [value])]
    return tuple(rating for rating in ratings if rating is not None)


def _rating(value: object, notation: Notation) -> float | None:
    if is_missing(value):
        return None
    if isinstance(value, str):
        text = unicodedata.normalize("NFKC", value).strip().replace("−", "-")
        if _NO_RATING.fullmatch(text):
            return None
        if len(text) < 100 and _NUMBER.fullmatch(text):
            if "," in text and not notation.decimal_comma:
                cause = f"the rating {text!r} could be one number or two"
                raise InputError(cause, remedy=f"Write {text.replace(',', '.')} or [{text.replace(',', ', ')}]")
            value = float(text.replace(",", "."))
    if isinstance(value, numbers.Real | Decimal):
        with suppress(OverflowError):
            if math.isfinite(value):
                return float(value)
    raise InputError(
        f"the rating {brief(value)} is not a number", remedy="Write a number, a list such as [4, 5], or N/A"
    )
