"""An argument parser that takes each flag as ``--snake_case`` and as ``--kebab-case``, and value types for it."""

import argparse
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from dialogentail.jobs.kinds import COUNT, POSITIVE, SHARE, WHOLE, Kind, items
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


def argument_type(kind: Kind) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            return kind.convert(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"expected {kind.expected}, not {text!r}") from None

    return parse


comma_separated = items
positive_int = argument_type(COUNT)
non_negative_int = argument_type(WHOLE)
positive_float = argument_type(POSITIVE)
proportion = argument_type(SHARE)
