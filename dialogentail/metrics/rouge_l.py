"""ROUGE-L (Lin 2004): word overlap by longest common subsequence."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

import regex

from dialogentail.dialogue import Example
from dialogentail.metrics.base import MetricOptions, Row
from dialogentail.scorers.rouge.scorer import LCS, MAX_TOKENS, Scorer, Text
from dialogentail.scorers.rouge.settings import Settings

# Chinese, Japanese, and Thai with its neighbours put no spaces between words, so each character counts as one.
_UNSPACED = r"[\p{Ideographic}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]"
_WORD = regex.compile(rf"{_UNSPACED}\p{{M}}*|(?:[\p{{L}}\p{{N}}--{_UNSPACED}]\p{{M}}*)+", regex.VERSION1)
# Soft hyphens, joiners and variation selectors change only how a word is drawn. A zero-width space ends one.
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}--\u200b]", regex.VERSION1)


class RougeL:
    """F from 0 to 1, without stemming, against the reference that gives the highest. On ASCII it is ROUGE-1.5.5's."""

    columns = ("rouge_l",)
    settings: Mapping[str, str] = {"tok": "unicode", "stem": "no", "refs": "best-f"}

    def __init__(self, options: MetricOptions) -> None:
        self._scorer = Scorer(Settings())

    def score(self, examples: Sequence[Example]) -> list[Row]:
        return [{"rouge_l": self._score(example)} for example in examples]

    def _score(self, example: Example) -> float | None:
        response, *references = texts = [
            Text(sentences, {LCS: Counter(chain.from_iterable(sentences))})
            for sentences in map(self._sentences, (example.response, *example.references))
        ]
        if not response.sentences or any(text.units[LCS].total() > MAX_TOKENS for text in texts):
            return None
        scores = (self._scorer.compare(response, [text])[LCS].f for text in references if text.sentences)
        return max(scores, default=None)

    def _sentences(self, text: str) -> list[list[str]]:
        """The words of each line."""
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold()
        return [words for line in text.split("\n") if (words := _WORD.findall(line))]
