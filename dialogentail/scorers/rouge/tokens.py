"""From a summary's bytes to the tokens that are compared."""

import re
from collections.abc import Iterator
from functools import lru_cache

from dialogentail.scorers.rouge.settings import Settings
from dialogentail.scorers.rouge.stemmer import stem
from dialogentail.scorers.rouge.word_lists import read_exceptions, read_stop_words

_TOKEN = re.compile(r"[a-z0-9]+")
_SHORTEST_STEMMED = 4


class Tokenizer:
    """Works on bytes, as the script does: case and white space are ASCII's, and any other byte ends a token."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stop_words = read_stop_words(settings.data_dir) if settings.remove_stop_words else frozenset()
        self._exceptions = read_exceptions(settings.data_dir) if settings.stem else {}
        self._base_form = lru_cache(maxsize=2**17)(self._find_base_form)

    def sentences(self, text: bytes) -> list[list[str]]:
        """The tokens of each line."""
        lines = text.lower().split(b"\n")
        if self._settings.word_limit:
            lines = list(_within_limit(lines, self._settings.word_limit))
        return [tokens for line in lines if (tokens := self._tokens(line))]

    def _tokens(self, line: bytes) -> list[str]:
        tokens = [token for token in _TOKEN.findall(line.decode("latin-1")) if token not in self._stop_words]
        return list(map(self._base_form, tokens)) if self._settings.stem else tokens

    def _find_base_form(self, token: str) -> str:
        return token if len(token) < _SHORTEST_STEMMED else self._exceptions.get(token) or stem(token)


def _within_limit(lines: list[bytes], room: int) -> Iterator[bytes]:
    for line in lines:
        words = line.split()
        if words and line[:1].isspace():
            words.insert(0, b"")  # the script counts an indent as a word
        yield b" ".join(words[:room])
        room -= len(words)
        if room <= 0:
            return
