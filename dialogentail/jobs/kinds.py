"""The kinds of value that a keyword takes, each as a type that carries its check.

A keyword is declared once, as ``name: Annotated[Count, Flag("N", "what it is for")]`` in a TypedDict. That gives its
type to an editor, its check to `checked`, and its flag to the command line.
"""

import math
import operator
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Any, Literal, get_type_hints

from dialogentail.errors import InputError


@dataclass(frozen=True)
class Kind:
    """`convert` takes a Python value or a flag's text, and raises ValueError or TypeError unless it is `expected`."""

    expected: str
    convert: Callable[[Any], Any]
    shape: Literal["one", "switch", "optional", "several", "pairs"] = "one"  # how a flag gives it


@dataclass(frozen=True)
class Flag:
    """A keyword on the command line. A switch that is `on` by default is spelled ``--no_<name>``."""

    metavar: str = ""
    help: str = ""
    also: tuple[str, ...] = ()
    on: bool = False


@cache
def declared(keywords: type) -> dict[str, tuple[Kind, Flag | None]]:
    hints = get_type_hints(keywords, include_extras=True)
    notes: dict[str, tuple[Any, ...]] = {name: (*hint.__metadata__, None) for name, hint in hints.items()}
    return {name: (kind, flag) for name, (kind, flag, *_) in notes.items()}


def checked(keywords: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """The values in the form that the jobs use. None means the default, and is left out."""
    values = {}
    for spelling, value in given.items():
        name, is_negated = _named(keywords, spelling)
        kind, _ = declared(keywords)[name]
        if value is None:
            continue
        try:
            values[name] = not kind.convert(value) if is_negated else kind.convert(value)
        except (ValueError, TypeError, OverflowError):
            is_plain = isinstance(value, str | int | float | tuple | list | dict)
            shown = reprlib.repr(value) if is_plain else f"a {type(value).__name__}"
            raise InputError(f"{spelling} must be {kind.expected}, not {shown}") from None
    return values


def _named(keywords: type, spelling: str) -> tuple[str, bool]:
    """The keyword that goes by this spelling, as its flag may, and whether that is its negation."""
    for name, (_, flag) in declared(keywords).items():
        if spelling == name or (flag and f"--{spelling}" in flag.also):
            return name, False
        if flag and flag.on and spelling == f"no_{name}":
            return name, True
    raise TypeError(f"there is no option named {spelling!r}; choose from {', '.join(declared(keywords))}")


def require(condition: object) -> None:
    if not condition:
        raise ValueError


def text(value: object) -> str:
    """Also of what only names itself, such as a ``torch.device``."""
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    require(not (isinstance(value, Iterable | bool) or callable(value)))
    return str(value)


def items(value: Any) -> tuple[Any, ...]:
    """Of a list, or of ``a,b``."""
    if isinstance(value, str):
        return tuple(item.strip() for item in value.split(",") if item.strip())
    return tuple(value)


def pairs(value: Any) -> dict[str, Any]:
    """Of a mapping, or of ``a=1,b=2``."""
    if isinstance(value, str):
        return dict(map(str.strip, item.split("=", 1)) for item in items(value) or [value])  # type: ignore[misc]
    return dict(value)


def number(value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    require(not isinstance(value, bool) and math.isfinite(float(value)) and least <= float(value) <= most)
    return float(value)


def whole(value: Any, least: int, most: float = math.inf) -> int:
    integer = int(value) if isinstance(value, str) else operator.index(value)
    require(not isinstance(value, bool) and least <= integer <= most)
    return integer


def _switch(value: Any) -> bool:
    require(value in (True, False))
    return bool(value)


def _several(value: Any) -> tuple[str, ...]:
    texts = tuple(map(text, value if isinstance(value, Iterable) and not isinstance(value, str) else [value]))
    require(texts)
    return texts


def one_of(*choices: str) -> Kind:
    return Kind(f"one of {', '.join(choices)}", lambda value: choices[choices.index(text(value).lower())])


COUNT = Kind("a whole number above 0", partial(whole, least=1))
WHOLE = Kind("a whole number, 0 or more", partial(whole, least=0))
POSITIVE = Kind("a number above 0", partial(number, least=math.ulp(0)))
SHARE = Kind("a number from 0 to 1", partial(number, least=0, most=1))
TEXT = Kind("text", text)
SEVERAL = Kind("one or more names or paths", _several, "several")

Count = Annotated[int | None, COUNT]
Whole = Annotated[int | None, WHOLE]
Number = Annotated[float | None, Kind("a number", number)]
Positive = Annotated[float | None, POSITIVE]
Share = Annotated[float | None, SHARE]
Switch = Annotated[bool | None, Kind("True or False", _switch, "switch")]
Text = Annotated[str | None, TEXT]
Location = Annotated[str | os.PathLike[str] | None, Kind("a path or a name", text)]
Names = Annotated[str | Sequence[str] | None, Kind("a list of names", lambda value: tuple(map(text, items(value))))]
