"""How much a dull reply such as "I don't know what you mean" is marked down (Dziri et al. 2019)."""

import math
import re
from collections.abc import Iterable
from fnmatch import translate
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, read_lines
from dialogentail.text import expand_contractions

DEFAULT_PATTERNS = Path(__file__).with_name("dull_responses.txt")

_WILDCARD = re.compile(r"\$[1-9]\b")
_WORD = re.compile(r"\w+(?:[-'/]\w+|(?<=\d)[.,:]\d+)*")


class DullPatterns:
    """The patterns of a file, one a line, in which ``$1`` stands for any words or none.

    Matching is blind to case, contractions and punctuation.
    """

    def __init__(self, path: StrPath = DEFAULT_PATTERNS) -> None:
        self._patterns: list[tuple[re.Pattern[str], list[str]]] = []
        for _, line in read_lines(path):
            pieces = [_words(piece) for piece in _WILDCARD.split(line)]
            if any(pieces):
                # fnmatch's expressions cannot backtrack without end, however many wildcards there are.
                expression = re.compile(translate("*".join(map(_spelled, pieces))))
                self._patterns.append((expression, [word for piece in pieces for word in piece]))
        if not self._patterns:
            raise InputError("holds no pattern", remedy="Write one a line, such as: i do not know $1", path=path)

    def penalty(self, response: str) -> float:
        """log10((2 + ns) / (2 + m)): ns counts the reply's content words, m those that its dullest pattern leaves."""
        words = _words(response)
        spelled = _spelled(words)
        stock_phrases = [fixed for expression, fixed in self._patterns if expression.match(spelled)]
        if not stock_phrases:
            return 0.0
        content = _count_content_words(words)
        left = content - max(map(_count_content_words, stock_phrases))
        return math.log10((2 + content) / (2 + left))


def _words(text: str) -> list[str]:
    return _WORD.findall(expand_contractions(text))


def _spelled(words: Iterable[str]) -> str:
    """The words in brackets, so that a wildcard takes only whole ones."""
    return "".join(f"<{word}>" for word in words)


def _count_content_words(words: Iterable[str]) -> int:
    from spacy.lang.en.stop_words import STOP_WORDS

    return sum(word not in STOP_WORDS for word in words)
