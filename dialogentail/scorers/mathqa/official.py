"""Whether an answer is right by the organisers' program, faults and all."""

import re

from dialogentail.errors import InputError

PENALTY = 0.2

_TOLERANCE = 0.01
_LETTER = re.compile(r"[A-Ea-e]")
_FRACTION = re.compile(r"\\frac\s*\{([\d\s]+)\}\{([\d\s]+)\}")


def accepts(gold: str, candidate: str) -> bool:
    """The form of `gold` picks the rule."""
    if _LETTER.fullmatch(gold):
        return candidate.upper() == gold.upper()
    given = _number(candidate)
    if (expected := _number(gold)) is not None:
        return _is_close(expected, given)
    if " OR " in gold:
        return any(accepts(piece, candidate) for piece in gold.split(" OR "))
    lower_text, comma, upper_text = gold.partition("(")[2].rpartition(")")[0].rpartition(",")
    if comma:
        lower, upper = _number(lower_text), _number(upper_text)
        return lower is not None and given is not None and upper is not None and lower < given < upper
    if fraction := _FRACTION.search(gold):
        try:
            return _is_close(float(fraction[1]) / float(fraction[2]), given)
        except (ValueError, ZeroDivisionError):
            cause = f"the official program crashes on the gold answer {gold}"
            raise InputError(cause, remedy="Correct the fraction") from None
    return False


def _is_close(expected: float, given: float | None) -> bool:
    return given is not None and abs(expected - given) < _TOLERANCE


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
