"""The scores of one summary against its references: shared n-grams, skip bigrams and longest common subsequences."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from dialogentail.errors import InputError
from dialogentail.scorers.rouge.settings import DEFAULT_SETTINGS, Settings
from dialogentail.scorers.rouge.tokens import Tokenizer

MAX_TOKENS = 50_000  # the LCS table grows with the square of this
PLACES = 5
LCS = "ROUGE-L"


class Score(NamedTuple):
    """Each is rounded to five places."""

    recall: float
    precision: float
    f: float


class Text(NamedTuple):
    """A summary or reference, counted once however often it is compared."""

    sentences: list[list[str]]
    units: dict[str, Counter[Hashable]]  # by measure, in the order of the report


class _Overlap(NamedTuple):
    hits: int
    reference_size: int
    summary_size: int

    @property
    def recall(self) -> float:
        return self.hits / self.reference_size if self.hits else 0.0

    @property
    def precision(self) -> float:
        return self.hits / self.summary_size if self.hits else 0.0


class Scorer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tokenizer = Tokenizer(settings)

    def prepare(self, text: str | bytes) -> Text:
        settings = self._settings
        sentences = self._tokenizer.sentences(text.encode(errors="replace") if isinstance(text, str) else text)
        tokens = list(chain.from_iterable(sentences))
        if len(tokens) > MAX_TOKENS:
            cause = f"the text has {len(tokens):,} tokens, above ROUGE's limit of {MAX_TOKENS:,}"
            raise InputError(cause, remedy="Shorten it, or set a word limit")
        units = {f"ROUGE-{n}": ngrams(tokens, n) for n in range(1, settings.max_n + 1)}
        if settings.lcs:
            units[LCS] = Counter(tokens)
        if settings.skip_bigrams or settings.skip_bigrams_and_unigrams:
            pairs = skip_bigrams(tokens, settings.skip_gap)
            gap = "*" if settings.skip_gap < 0 else settings.skip_gap
            if settings.skip_bigrams:
                units[f"ROUGE-S{gap}"] = pairs
            if settings.skip_bigrams_and_unigrams:
                units[f"ROUGE-SU{gap}"] = pairs + ngrams(tokens[:-1], 1)  # the script leaves out the last token
        return Text(sentences, units)

    def compare(self, summary: Text, references: Sequence[Text]) -> dict[str, Score]:
        return {
            measure: self._combine(measure, [_overlap(measure, summary, reference) for reference in references])
            for measure in summary.units
        }

    def _combine(self, measure: str, overlaps: list[_Overlap]) -> Score:
        if self._settings.best_reference:
            overlap = max(overlaps, key=lambda each: each.recall if measure == LCS else round(each.recall, PLACES))
        else:
            overlap = _Overlap(*map(sum, zip(*overlaps, strict=True)))
        recall, precision = round(overlap.recall, PLACES), round(overlap.precision, PLACES)
        alpha = self._settings.alpha
        denominator = (1 - alpha) * precision + alpha * recall
        return Score(recall, precision, round(precision * recall / denominator, PLACES) if denominator else 0.0)


def _overlap(measure: str, summary: Text, reference: Text) -> _Overlap:
    offered, wanted = summary.units[measure], reference.units[measure]
    matchable = union_lcs(reference.sentences, summary.sentences) if measure == LCS else wanted
    return _Overlap(count_shared(offered, matchable), wanted.total(), offered.total())


def score(summary: str, references: str | Sequence[str], settings: Settings = DEFAULT_SETTINGS) -> dict[str, Score]:
    """The scores of one summary, by measure. Each line of a text is a sentence.

    >>> score("the cat sat", "the cat sat down")
    {'ROUGE-L': Score(recall=0.75, precision=1.0, f=0.85714)}
    """
    texts = [references] if isinstance(references, str) else list(references)
    if not texts:
        raise InputError("there is no reference", remedy="Give at least one")
    scorer = _scorer_for(settings)
    return scorer.compare(scorer.prepare(summary), [scorer.prepare(text) for text in texts])


_scorer_for = lru_cache(maxsize=4)(Scorer)  # so that a loop over summaries reads the word lists once

Tokens = Sequence[str]


def ngrams(tokens: Tokens, n: int) -> Counter[Hashable]:
    return Counter(zip(*(tokens[start:] for start in range(n)), strict=False))


def skip_bigrams(tokens: Tokens, gap: int) -> Counter[Hashable]:
    """Ordered pairs with at most `gap` tokens between them, or any number if `gap` is negative."""
    distances = range(1, len(tokens) if gap < 0 else min(gap + 2, len(tokens)))
    return Counter(chain.from_iterable(zip(tokens, tokens[distance:], strict=False) for distance in distances))


def count_shared(first: Counter[Hashable], second: Counter[Hashable]) -> int:
    return sum(min(first[unit], second[unit]) for unit in first.keys() & second.keys())


def union_lcs(reference: Sequence[Tokens], summary: Sequence[Tokens]) -> Counter[Hashable]:
    """The reference's tokens that are in the LCS of their sentence with any sentence of the summary."""
    marked: Counter[Hashable] = Counter()
    for sentence in reference:
        places: dict[str, int] = {}
        for position, token in enumerate(sentence):
            places[token] = places.get(token, 0) | 1 << position
        positions = {position for other in summary for position in _lcs_positions(sentence, places, other)}
        marked.update(sentence[position] for position in positions)
    return marked


def _lcs_positions(reference: Tokens, places: dict[str, int], summary: Tokens) -> Iterator[int]:
    """Positions in `reference` of the LCS that the script picks; `places` has a bit set wherever a token occurs.

    The table is filled a column at a time in the bits of an integer (Hyyrö 2004). Bit i of column j is set when
    reference[i] adds nothing to the LCS with summary[: j + 1].
    """
    column = all_set = (1 << len(reference)) - 1
    columns = []
    for token in summary:
        if matches := column & places.get(token, 0):
            column = ((column + matches) | (column - matches)) & all_set
        columns.append(column)
    i, j = len(reference) - 1, len(summary) - 1
    while i >= 0 and j >= 0:
        if reference[i] == summary[j]:
            yield i
            i, j = i - 1, j - 1
        elif columns[j] >> i & 1:
            i -= 1
        else:
            j -= 1
