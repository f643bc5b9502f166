"""Which language a text is in. The exact checks and the judge both ask, so each answer is remembered."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

# The identifier knows 139 languages, and among so many it takes English slang for a creole. `zxx` is "no language".
_LANGUAGES = (
    "af am ar az be bg bn ca cs cy da de el en es et eu fa fi fr ga gu he hi hr hu hy id is it ja ka kk km kn ko lt lv "
    "mk ml mn mr my ne nl no pa pl pt ro ru si sk sl sq sr sv sw ta te th tl tr uk ur uz vi zh zxx"
)
_ENGLISH = (
    "the and you your that this with have has had what which when where why how are is it its of to for from not can "
    "could would should will they their there she his we our my be been does did about but if or at i any some just "
    "like know think please thanks thank yes sorry here that's it's i'm don't can't i'll you're what's i've i'd good "
    "great nice day time want need get go going very much too really love one all out up more many now well were who "
    "them than then else other also only over into on in a an do am was me so no he as by"
)
_ENGLISH_WORDS = frozenset(_ENGLISH.split())
_ELSEWHERE = (
    "is to for we my be or at i has had will of are also over on in a an do am was me so no he as by all time go"
)
_SHARED_WORDS = frozenset(_ELSEWHERE.split())
_FOREIGN = (
    "de la el que en y los las por para su sus con una un del se es le les et vous est des du une pour dans und der "
    "die das den sie ist ich nicht mit zu ein eine für il di che e o per não uma com os em você het een van je dan "
    "yang się nie och det og er ang ng sa hai ka ke bir ve"
)
NOT_ENGLISH = frozenset(_FOREIGN.split())
"""The commonest words of the other languages that have Latin letters."""

_SAMPLE_CHARACTERS = 400
_FEWEST_WORDS, _MOST_WORDS_IN_DOUBT = 3, 7
_CERTAINTY = 0.95
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # scripts with no spaces between words
_UNSPACED_PAIR = re.compile(f"[{_UNSPACED}]{{2}}")
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_NOT_A_WORD = re.compile(r"[\d{}\[\]<>=|\\/_$^+#@&~]|\w[(.]\w")
_SPACES = bytes.maketrans(b'.,!?;:"()*-', b" " * 11)
_NOT_LATIN = re.compile(r"[^\W\d_\x00-\u024f\u1e00-\u1eff]")
_LETTER = re.compile(r"[^\W\d_]")


def language_of(text: str) -> str | None:
    """The ISO 639-1 code of the prose in `text`; None if it is too short to tell.

    Of close languages it gives the likeliest, so what is sure is only whether the text is English.
    """
    chances = language_chances(text)
    best = max(chances, key=chances.__getitem__, default="zxx")
    if best == "en":
        return best if chances[best] > 0.5 else None
    return best if best != "zxx" and chances.get("en", 0) + chances.get("zxx", 0) < 1 - _CERTAINTY else None


def language_chances(text: str) -> Mapping[str, float]:
    """The languages that `text` has a chance in a thousand of being in. Empty for code, names or a word or two."""
    return _chances(text.strip()[: 10 * _SAMPLE_CHARACTERS])


@lru_cache(maxsize=2**13)
def _chances(text: str) -> Mapping[str, float]:
    sample = (_CODE.sub(" ", text) if "`" in text else text)[:_SAMPLE_CHARACTERS]
    if is_plainly_english(sample):
        return {"en": 1.0}
    tokens = [token for token in sample.split() if _UNSPACED_PAIR.search(token) or not _NOT_A_WORD.search(token)]
    # A list of names is in no language, however foreign they are.
    plain = {token for token in tokens if not (token.istitle() and token.isascii()) and _LETTER.search(token)}
    has_a_foreign_word = len(tokens) > len(plain) and not NOT_ENGLISH.isdisjoint(plain)  # "Wo ist mein Paket?"
    if len(plain) + len(_UNSPACED_PAIR.findall(sample)) + has_a_foreign_word < _FEWEST_WORDS:
        return {}
    if 2 * len(plain) < len(set(tokens)) and not in_other_script(sample):
        tokens = [token for token in tokens if token in plain]
    ranked = language_identifier().rank(" ".join(tokens).encode(errors="replace")[:_SAMPLE_CHARACTERS])
    return {str(code): chance for code, chance in ranked[:12] if chance > 1e-3}


def is_plainly_english(text: str) -> bool:
    """By its commonest words, which settles most English at a twentieth of the identifier's cost.

    Capitals inside the text are left as they are, so that an English title in a German sentence does not count.
    """
    plain = text[:1].lower() + text[1:].replace("I ", "i ").replace("’", "'")
    words = _words(plain)
    found = [word for word in words if word in _ENGLISH_WORDS]
    own = len(set(found) - _SHARED_WORDS)
    if plain.isascii() and NOT_ENGLISH.isdisjoint(words) and (own or len(set(found)) > 2):
        return 7 * len(found) >= len(words)
    return 4 * len(found) >= len(words) and own > 1 and not in_other_script(text)


def may_be_english(text: str) -> bool:
    """A few words such as "i hope so", which the identifier takes for Slovene."""
    words = _words(text.lower())
    is_short = text.isascii() and len(words) <= _MOST_WORDS_IN_DOUBT
    return is_short and NOT_ENGLISH.isdisjoint(words) and not _ENGLISH_WORDS.isdisjoint(words)


def _words(text: str) -> list[str]:
    return text.encode(errors="replace").translate(_SPACES).decode().split()


def in_other_script(text: str) -> bool:
    """Whether a third of its letters are not Latin, which tells that even one word is not English."""
    if text.isascii():
        return False
    sample = text[:_SAMPLE_CHARACTERS]
    return 3 * len(_NOT_LATIN.findall(sample)) > len(_LETTER.findall(sample))


@cache
def language_identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(_LANGUAGES.split())
    return identifier
