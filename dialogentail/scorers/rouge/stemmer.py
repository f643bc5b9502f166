"""Porter's (1980) stemmer as ROUGE-1.5.5 has it. Its step 4 removes up to three suffixes, so no library's agrees."""

from collections.abc import Mapping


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
    """The stem of a lower-case word.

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
