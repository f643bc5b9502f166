"""Can an English sentence end here? A logistic regression on its last words, with a weight to a line of `endings.txt`.

`training/endings.py` fits it to whole sentences without their stops, against sentences cut at random.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from pathlib import Path

WEIGHTS = Path(__file__).with_name("endings.txt")

_TOKEN = re.compile(r"[^\W\d_]+(?:'[a-z]{1,2})?|\d[\d.,:]*(?<![.,:])|\S")
_QUESTION_WORDS = frozenset({"what", "which", "who", "where", "how", "anything", "something", "whatever", "what's"})


def odds_of_a_cut(sentence: str) -> float:
    """In natural logarithms: above zero, its end is more like a cut than like the end of a whole sentence."""
    weights, words = _model()
    return sum(weights.get(feature, 0.0) for feature in features(sentence, words))


def features(sentence: str, words: Sequence[str]) -> list[str]:
    """`words` is the sorted vocabulary. A word outside it that opens one inside it was probably cut in two."""
    tokens = _TOKEN.findall(sentence[-300:].replace("’", "'"))
    kinds = ["^", "^", "^", *("0" if token[0].isdigit() else token.lower() for token in tokens)]
    third, second, last = kinds[-3:]
    at = bisect_right(words, last)
    is_known = at > 0 and words[at - 1] == last
    opens_a_word = at < len(words) and words[at].startswith(last)
    shape = "known" if is_known else "opening" if opens_a_word else "unknown"
    shape += "-capital" if tokens and tokens[-1][0].isupper() else ""
    length = min(len(tokens), 8 + len(tokens) // 8, 12)
    return [
        *(f"shape {shape}", f"shape {shape} {min(len(last), 7)}", f"length {length}"),
        *([f"last {last}"] if is_known else []),
        *(f"ending {last[-3:]}", f"before {second}", f"pair {second} {last}", f"pair {third} {second} _"),
        *(f"triple {third} {second} {last}", f"after {second} -{last[-2:]}"),
        *([f"asks {last}"] if not _QUESTION_WORDS.isdisjoint(kinds) else []),
    ]


@cache
def _model() -> tuple[dict[str, float], list[str]]:
    lines = (line.partition("\t") for line in WEIGHTS.read_text(encoding="utf-8").splitlines())
    weights = {feature: float(weight) for feature, _, weight in lines}
    return weights, sorted(feature.removeprefix("last ") for feature in weights if feature.startswith("last "))
