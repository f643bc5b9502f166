"""An argument parser that takes each flag as ``--snake_case`` and as ``--kebab-case``, and value types for it."""

import argparse
import math
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NoReturn

from dialogentail.report.wording import printable


class Parser(argparse.ArgumentParser):
    """Declare flags in snake case; the kebab-case spelling is accepted without crowding the help."""

    def __init__(self, **kwargs: Any) -> None:
        # Abbreviations would make every new flag a possible break for someone's script.
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **kwargs)

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> tuple[Any, list[str]]:
        declared = {flag.replace("_", "-"): flag for flag in self._option_string_actions}
        respelled = []
        for word in sys.argv[1:] if args is None else args:
            flag, equals, value = word.partition("=")
            respelled.append(declared.get(flag.replace("_", "-"), flag) + equals + value)
        return super().parse_known_args(respelled, namespace)

    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def comma_separated(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",") if item.strip())


def metric_numbers(text: str, expected: str) -> list[tuple[str, float]]:
    """The pairs in ``a=1,b=2``."""
    pairs = []
    for item in comma_separated(text) or [text]:
        metric, _, number = item.partition("=")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise argparse.ArgumentTypeError(f"expected {expected}, not {text!r}")
        pairs.append((metric.strip(), value))
    return pairs


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def non_negative_int(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, 0 or more, not {text!r}")
    return int(text)


def positive_float(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number above 0, not {text!r}")


def proportion(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number from 0 to 1, not {text!r}")
