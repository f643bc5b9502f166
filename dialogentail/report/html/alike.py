"""Flagged replies with the same fault and nearly the same words, counted in one pass, so that an outage is one line."""

import heapq
from dataclasses import dataclass
from itertools import pairwise
from zlib import crc32

import regex

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{Alphabetic}\p{Mark}\d]+")
_DIGIT = regex.compile(r"\d")
_CHARACTERS_READ = 1000
_LEAST_OVERLAP = 0.7  # Jaccard's index of the two sets of words
_FEWEST_QUOTED_WORDS = 3
_ANY_NUMBER = 1
_KEYS = 4
_CANDIDATES = 4  # for each key
_MOST_GROUPS = 4000


@dataclass(eq=False, slots=True)
class Alike:
    """`words` are the first member's, so that a group cannot creep away from it."""

    words: frozenset[int]
    count: int = 0


class AlikeCounter:
    """Groups are found by MinHash: texts that are nearly the same share one of their lowest hashes of word pairs.

    To keep memory flat, the smaller half of the groups is forgotten whenever there are too many. A large group can
    thus lack its first few members.
    """

    def __init__(self) -> None:
        self._keys: dict[Alike, list[tuple[str, int]]] = {}
        self._by_key: dict[tuple[str, int], list[Alike]] = {}

    def add(self, reason: str, text: str, quote: str | None = None) -> Alike:
        """Count a reply, and give its group. One broken template has the same quote in replies that else differ."""
        hashes = _hashed_words(quote or "")
        if len(set(hashes) - {_ANY_NUMBER}) < _FEWEST_QUOTED_WORDS:
            hashes = _hashed_words(text)
        words = frozenset(hashes)
        keys = [(reason, key) for key in heapq.nsmallest(_KEYS, set(map(hash, pairwise([0, *hashes, 0]))))]
        candidates = (group for key in keys for group in self._by_key.get(key, ()))
        group = next((group for group in candidates if _overlap(group.words, words) >= _LEAST_OVERLAP), None)
        if group is None:
            if len(self._keys) >= _MOST_GROUPS:
                self._forget_the_smaller_half()
            group = Alike(words)
            self._remember(group, keys)
        group.count += 1
        return group

    def _remember(self, group: Alike, keys: list[tuple[str, int]]) -> None:
        self._keys[group] = keys
        for key in keys:
            # A common pair of words would else lead to every group. The largest stay, and the newest has its chance.
            others = sorted(self._by_key.get(key, ()), key=lambda other: -other.count)
            self._by_key[key] = [*others[: _CANDIDATES - 1], group]

    def _forget_the_smaller_half(self) -> None:
        kept = sorted(self._keys.items(), key=lambda entry: entry[0].count)[_MOST_GROUPS // 2 :]
        self._keys, self._by_key = {}, {}
        for group, keys in kept:
            self._remember(group, keys)


def _hashed_words(text: str) -> list[int]:
    """Any word with a digit is the same word: an error's request id and time differ in each reply."""
    words = _WORD.findall(text[:_CHARACTERS_READ].casefold()) or [text.strip()]
    return [crc32(word.encode(errors="replace")) if not _DIGIT.search(word) else _ANY_NUMBER for word in words]


def _overlap(first: frozenset[int], second: frozenset[int]) -> float:
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared)
