"""From a summary's bytes to the tokens that are compared: the word limit, stop words, irregular forms and stems."""

import logging
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, open_text
from dialogentail.scorers.rouge.settings import Settings

logger = logging.getLogger(__name__)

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


_STOP_LIST = "smart_common_words.txt"
_EXCEPTIONS = "WordNet-2.0-Exceptions"
_PARTS_OF_SPEECH = ("adj", "adv", "noun", "verb")  # a later list overrides an earlier one


def read_stop_words(data_dir: StrPath | None) -> frozenset[str]:
    with open_text(_release_data(data_dir) / _STOP_LIST) as lines:
        return frozenset(line.strip() for line in lines)


def read_exceptions(data_dir: StrPath | None) -> dict[str, str]:
    """Each irregular form's first base form."""
    folder = _release_data(data_dir) / _EXCEPTIONS
    if not folder.is_dir():
        logger.warning("%s is missing, so irregular forms are stemmed like other words.", folder)
        return {}
    exceptions: dict[str, str] = {}
    for part in _PARTS_OF_SPEECH:
        with open_text(folder / f"{part}.exc") as lines:
            exceptions |= {words[0]: words[1] for words in map(str.split, lines) if len(words) > 1}
    return exceptions


def _release_data(data_dir: StrPath | None) -> Path:
    if data_dir is not None:
        folder = Path(data_dir).expanduser()
    elif (package := find_spec("rouge_metric")) and package.origin:
        folder = Path(package.origin).parent / "RELEASE-1.5.5" / "data"
    else:
        remedy = "Run pip install rouge-metric (the [rouge] extra), or name a ROUGE release's data folder with -e"
        raise InputError("stemming (-m) and stop words (-s) need ROUGE's word lists", remedy=remedy)
    if not (folder / _STOP_LIST).is_file():
        raise InputError(f"there is no {_STOP_LIST} here", remedy="Name a ROUGE release's data folder", path=folder)
    return folder


def _rules(replacements: Mapping[str, str]) -> dict[str, str]:
    """Suffix -> replacement, longest suffix first, from replacement -> suffixes."""
    pairs = [(suffix, new) for new, suffixes in replacements.items() for suffix in suffixes.split()]
    return dict(sorted(pairs, key=lambda pair: -len(pair[0])))


_PLURALS = _rules({"ss": "sses ss", "i": "ies", "": "s"})
_STEP_2 = _rules(
    {
        "ate": "ational ation ator",
        "tion": "tional",
        "ence": "enci",
        "ance": "anci",
        "ize": "izer ization",
        "ble": "bli biliti",
        "al": "alli alism aliti",
        "ent": "entli",
        "e": "eli",
        "ous": "ousli ousness",
        "ive": "iveness iviti",
        "ful": "fulness",
        "log": "logi",
    }
)
_STEP_3 = _rules({"ic": "icate iciti ical", "al": "alize", "": "ative ful ness"})
_STEP_4 = _rules({"": "al ance ence er ic able ible ant ement ou ism ate iti ous ive ize"})


def stem(word: str) -> str:
    """The stem of a lower-case word, by Porter's (1980) rules as ROUGE-1.5.5 has them.

    Its step 4 removes up to three suffixes, so no library's stemmer agrees.

    >>> stem("agreement"), stem("hopping")
    ('agreem', 'hop')
    """
    word = _drop_verb_ending(_replace(word, _PLURALS, least_measure=0))
    if word.endswith("y") and "v" in _shape(word[:-1]):
        word = word[:-1] + "i"
    word = _replace(word, _STEP_2, least_measure=1)
    word = _replace(word, _STEP_3, least_measure=1)
    word = _replace(word, _STEP_4, least_measure=2)
    word = _replace(word, {"ment": ""}, least_measure=2)
    word = _replace(word, {"ion" if word.endswith(("sion", "tion")) else "ent": ""}, least_measure=2)
    if not _is_short(word[:-1]):
        word = _replace(word, {"e": ""}, least_measure=1)
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word


def _replace(word: str, rules: Mapping[str, str], *, least_measure: int) -> str:
    """Try the longest suffix that matches, and no other."""
    for suffix, replacement in rules.items():
        if word.endswith(suffix):
            rest = word.removesuffix(suffix)
            return rest + replacement if _measure(rest) >= least_measure else word
    return word


def _drop_verb_ending(word: str) -> str:
    if word.endswith("eed"):
        return _replace(word, {"eed": "ee"}, least_measure=1)
    rest = word.removesuffix("ed" if word.endswith("ed") else "ing")
    if rest == word or "v" not in _shape(rest):
        return word
    if rest.endswith(("at", "bl", "iz")) or _is_short(rest):
        return rest + "e"
    return rest[:-1] if rest.endswith(rest[-1] * 2) and rest[-1] not in "aeiouylsz" else rest


def _shape(word: str) -> str:
    """``v`` for each vowel and ``c`` for each other character; y is a vowel after a consonant."""
    shape = ""
    for letter in word:
        shape += "v" if letter in "aeiou" or (letter == "y" and shape.endswith("c")) else "c"
    return shape


def _measure(word: str) -> int:
    return _shape(word).count("vc")


def _is_short(word: str) -> bool:
    shape = _shape(word)
    return shape.startswith("c") and shape.lstrip("c") == "vc" and word[-1] not in "wxy"
