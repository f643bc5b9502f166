"""Finds the likeliest contradiction of each reply: how likely it is, and the two sentences that clash."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scipy.special import expit

from dialogentail.dialogue import Example
from dialogentail.models.checker.checker import Reader
from dialogentail.models.checker.claims import claims_of
from dialogentail.models.checker.evidence import Evidence, is_past_limit, words_of
from dialogentail.models.checker.lookup import look_up
from dialogentail.models.checker.sentences import Sentence
from dialogentail.models.checker.values import values_in
from dialogentail.models.checker.windows import Window
from dialogentail.models.transformer.batching import prepared_ahead

_REPLIES_HELD_AT_ONCE = 256
_DOUBT = 0.2  # The most that is left of a chance where a tool accounts for the difference.
_SAME_SUBJECT = 2  # words in common


class Contradiction(NamedTuple):
    chance: float
    earlier: Sentence
    quote: str


def find_contradictions(
    reader: Reader, examples: Sequence[Example], turns: int, bias: float = 0.0, heeds_tools: bool = True
) -> Iterator[Contradiction | None]:
    """None for a reply that nothing came before. `bias` is added to the log-odds."""

    def windows(some: Sequence[Example]) -> list[tuple[Example, list[Window]]]:
        return [(example, reader.maker.windows(example, turns)) for example in some]

    for groups in prepared_ahead(windows, examples, largest=_REPLIES_HELD_AT_ONCE):
        verdicts = iter(reader.read([window for _, group in groups for window in group]))
        for example, group in groups:
            found = []
            for window, verdict in zip(group, verdicts, strict=False):
                chance = float(expit(verdict.contradiction + bias))
                earlier, quote = window.earlier[verdict.earlier], window.reply[verdict.reply]
                if heeds_tools and chance > _DOUBT and _is_news_from_a_tool(example, earlier, quote):
                    chance = _DOUBT
                found.append(Contradiction(chance, earlier, quote))
            yield max(found, key=lambda each: each.chance, default=None)


def _is_news_from_a_tool(example: Example, earlier: Sentence, quote: str) -> bool:
    """Whether a tool has answered since `earlier` was said, and the reply's values are those of the calls and results.

    What others said gives way only to values from a tool, and a rule of the system prompt only if they are of another
    subject: no tool makes it right to break one.
    """
    since = -1 if earlier.place is None else earlier.place
    has_answered = any(source.kind == "result" and source.after > since for source in example.sources)
    if not has_answered or is_past_limit(example):
        return False
    if earlier.source != "self" and not values_in(quote):
        return False
    if earlier.place is None and len(set(words_of(earlier.text)) & set(words_of(quote))) >= _SAME_SUBJECT:
        return False
    evidence = Evidence(Example((), quote, conversation_id=example.conversation_id, sources=example.sources))
    return not any(lookup.missing for lookup in look_up(claims_of(quote), evidence))
