"""Whether a text shares a turn with a rated set, whose contexts were drawn from the public corpora."""

import re
from collections.abc import Iterable

from dialogentail.datasets.rated import load_rated
from dialogentail.dialogue import Example
from dialogentail.text import expand_contractions

MIN_SHARED_LENGTH = 30
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def turn_key(text: str) -> str:
    """What is left of a turn when case, contractions, spacing and punctuation are set aside."""
    return _NOT_ALPHANUMERIC.sub("", expand_contractions(text))


class RatedTurns:
    """The histories, responses and references of some rated sets, but for turns too short to identify a dialogue."""

    def __init__(self, set_names: Iterable[str]) -> None:
        examples = [example for name in set_names for example in load_rated(name).examples]
        texts = {text for example in examples for text in _texts(example)}
        self._keys = {key for key in map(turn_key, texts) if len(key) >= MIN_SHARED_LENGTH}

    def shares_turn(self, texts: Iterable[str]) -> bool:
        return not self._keys.isdisjoint(map(turn_key, texts))

    def overlaps(self, example: Example) -> bool:
        return self.shares_turn(_texts(example))


def _texts(example: Example) -> tuple[str, ...]:
    return (*example.turns, example.response, *example.references)
