"""Hang each punctuation mark by rule, so that where the parser put it does not matter."""

from bisect import bisect

from dialogentail.scorers.ucca.graph import TERMINAL, Kind, Node, Passage
from dialogentail.scorers.ucca.normalization.edits import delete


def rehang_punctuation(passage: Passage) -> None:
    for unit in [unit for unit in passage.units.values() if unit.kind is Kind.PUNCTUATION_UNIT]:
        delete(passage, unit)
    words = [token for token in passage.tokens.values() if token.kind is Kind.WORD]
    for token in passage.tokens.values():
        if token.kind is Kind.PUNCTUATION and not token.incoming:
            passage.add_punctuation(_unit_around(token, words) or passage.root, token)


def _unit_around(mark: Node, words: list[Node]) -> Node | None:
    """The lowest unit above the words on both sides of `mark`."""
    if not words:
        return None
    after = bisect(words, mark.number, key=lambda word: word.number)
    # Before the first word this wraps round to the last one, as the official scores require.
    above_left = (unit for unit in words[after - 1].upward() if unit.kind is Kind.ORDINARY_UNIT)
    if after == len(words):
        return next((unit for unit in above_left if not unit.edges_with(TERMINAL)), None)
    above_right = set(words[after].upward())
    return next((unit for unit in above_left if unit in above_right), None)
