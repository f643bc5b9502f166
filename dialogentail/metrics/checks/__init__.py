"""Faults whose evidence is exact, found without a model. A check is one file with one function, listed in `CHECKS`."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from dialogentail.dialogue import Example
from dialogentail.metrics.checks.cut_off import cut_off
from dialogentail.metrics.checks.error_message import error_message
from dialogentail.metrics.checks.forgot import forgot
from dialogentail.metrics.checks.leak import leak
from dialogentail.metrics.checks.loop import loop
from dialogentail.metrics.checks.placeholder import placeholder
from dialogentail.metrics.checks.reply import QUOTE_CHARACTERS, Reply
from dialogentail.metrics.checks.self_talk import self_talk
from dialogentail.metrics.checks.wrong_language import wrong_language

CHECKS: dict[str, Callable[[Reply], str | None]] = {
    "no_answer": error_message,
    "self_talk": self_talk,
    "loop": loop,
    "leak": leak,
    "placeholder": placeholder,
    "wrong_language": wrong_language,
    "cut_off": cut_off,
    "forgot": forgot,
}
"""Each gives the passage that shows its fault. Causes come first: a reply that loops ends by being cut off too."""


class Fault(NamedTuple):
    reason: str
    quote: str


def find_fault(example: Example, unheeded: Collection[str] = ()) -> Fault | None:
    """The first fault of `CHECKS` that the example's reply has, in time linear in its length."""
    reply = Reply(example)
    for reason, check in CHECKS.items() if reply.text else ():
        if reason not in unheeded and (quote := check(reply)):
            return Fault(reason, quote.strip()[:QUOTE_CHARACTERS].rstrip())
    return None
