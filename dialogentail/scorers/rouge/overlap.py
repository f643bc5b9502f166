"""What two texts have in common: n-grams, skip bigrams and longest common subsequences."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain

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
