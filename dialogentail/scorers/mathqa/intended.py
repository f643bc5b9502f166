"""Whether an answer is right as the task described it."""

import math
import re
from fractions import Fraction
from typing import NamedTuple

PENALTY = 0.25

_TOLERANCE = Fraction(1, 100)
_RELATIVE_TOLERANCE = Fraction(1, 10)  # takes over below 0.1, where 0.01 would let 0 pass for .002
_LEAST_TOLERANCE = Fraction(1, 10**9)  # so that a solver's 1e-17 passes for 0

_LETTER = re.compile(r"[A-Ea-e]")
_OR = re.compile(r"\sor\s", re.IGNORECASE)
_MATH_MODE = re.compile(r"\\\((.*)\\\)|\$(.*)\$", re.DOTALL)
_INTERVAL = re.compile(r"\(([^,]*),([^,]*)\)")
# The groups of a fraction: sign, whole part, numerator, denominator.
_LATEX_FRACTION = re.compile(r"([-+]?)\s*+(\d*+)\s*+\\[dt]?frac\s*\{([^{}]*)\}\s*\{([^{}]*)\}")
_SLASH_FRACTION = re.compile(r"([-+]?)\s*+(?:(\d++)\s++(?=\d))?([^/]*)/([^/]*)")

Number = Fraction | float  # a float only where it is infinite


class _Interval(NamedTuple):
    lower: Number
    upper: Number


def accepts(gold: str, candidate: str) -> bool:
    given = _number(candidate)
    return any(_matches(answer, candidate, given) for answer in _answers(gold))


def is_answerable(gold: str) -> bool:
    return bool(_answers(gold))


def is_readable(candidate: str) -> bool:
    return bool(_LETTER.fullmatch(candidate)) or _number(candidate) is not None


def _matches(answer: str | Number | _Interval, candidate: str, given: Number | None) -> bool:
    if isinstance(answer, str):
        return candidate.upper() == answer
    if not isinstance(given, Fraction):
        return False
    if isinstance(answer, _Interval):
        return answer.lower < given < answer.upper
    if not isinstance(answer, Fraction):
        return False
    return abs(answer - given) < max(min(_TOLERANCE, abs(answer) * _RELATIVE_TOLERANCE), _LEAST_TOLERANCE)


def _answers(gold: str) -> list[str | Number | _Interval]:
    return [answer for piece in _OR.split(gold) if (answer := _answer(_unwrapped(piece))) is not None]


def _answer(text: str) -> str | Number | _Interval | None:
    if _LETTER.fullmatch(text):
        return text.upper()
    if interval := _INTERVAL.fullmatch(text):
        lower, upper = map(_number, interval.groups())
        return None if lower is None or upper is None else _Interval(lower, upper)
    return _number(text)


def _number(text: str) -> Number | None:
    text = _unwrapped(text)
    parts = _LATEX_FRACTION.fullmatch(text) or _SLASH_FRACTION.fullmatch(text)
    if not parts:
        return _decimal(text)
    match _decimal(parts[2] or "0"), _decimal(parts[3]), _decimal(parts[4]):
        case Fraction() as whole, Fraction() as numerator, Fraction() as denominator if denominator:
            return (-1 if parts[1] == "-" else 1) * (whole + numerator / denominator)
    return None


def _decimal(text: str) -> Number | None:
    try:
        value = float(text)
    except ValueError:
        return None
    if math.isfinite(value):
        return Fraction(repr(value))  # the decimal as typed, so that no verdict turns on binary rounding
    return None if math.isnan(value) else value


def _unwrapped(text: str) -> str:
    math_mode = _MATH_MODE.fullmatch(text.strip())
    return ("".join(math_mode.groups("")) if math_mode else text).strip()
