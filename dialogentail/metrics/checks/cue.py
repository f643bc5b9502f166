"""The words that the checks look for, kept by language in `cues/`, so that adding a language takes no code.

A file has a ``[section]`` for each cue. A line is a language's code and patterns, parted by `` ; ``. Each pattern is a
regular expression for lower-cased text that starts a word, and may end inside one unless it ends in ``\\b``.
"""

import re
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from pathlib import Path

_UNSPACED = frozenset({"zh", "ja", "ko", "th"})  # no space tells where a word starts
_GROUP = re.compile(r"(?<!\\)\((?!\?)")


class Cue:
    """Answers are remembered, as a turn is in the history of all later replies."""

    def __init__(self, patterns: Iterable[tuple[str, str]]) -> None:
        self._patterns = [(language, _GROUP.sub("(?:", pattern)) for language, pattern in patterns]
        self.is_in = lru_cache(maxsize=1024)(self._is_in)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        spaced = "|".join(pattern for language, pattern in self._patterns if language not in _UNSPACED)
        unspaced = [pattern for language, pattern in self._patterns if language in _UNSPACED]
        return re.compile("|".join([rf"(?<![a-zà-ÿа-я])(?:{spaced})", *unspaced] if spaced else unspaced))

    def by_language(self) -> dict[str, "Cue"]:
        languages = dict.fromkeys(language for language, _ in self._patterns)
        return {language: Cue(each for each in self._patterns if each[0] == language) for language in languages}

    def _is_in(self, text: str) -> bool:
        return self.pattern.search(lower(text)) is not None


@cache
def read_cues(name: str) -> dict[str, Cue]:
    sections: dict[str, list[tuple[str, str]]] = {}
    for line in (Path(__file__).with_name("cues") / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            patterns = sections[line.strip("[]")] = []
        elif line and not line.startswith("#"):
            language, rest = line.split(maxsplit=1)
            patterns += [(language, pattern) for pattern in rest.split(" ; ")]
    return {section: Cue(patterns) for section, patterns in sections.items()}


def lower(text: str) -> str:
    """Lower case and plain apostrophes, with every character in its place."""
    return text.lower() if text.isascii() else text.replace("İ", "i").replace("’", "'").lower()
