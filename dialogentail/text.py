"""Tokens, sentences, and one spelling for text that corpora write in many ways."""

import re
import unicodedata
from functools import cache
from operator import itemgetter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokenizer import Tokenizer

_PLAIN_PUNCTUATION = str.maketrans({"’": "'", "‘": "'", "`": "'", "“": '"', "”": '"', "–": "-", "—": "-", "。": "."})
# Patterns open with a character and only then look behind it, which lets `re` skip ahead several times as fast.
_SPLIT_NEGATION = re.compile(r" n(?<=\w..) ?' ?t\b")
_SPLIT_CLITIC = re.compile(r"(?<=\w) ?' ?(s|t|m|d|ll|re|ve)\b")
_SPLIT_COMPOUND = re.compile(r" (?:not(?<=\bcan not)|na(?<=\b(?:gon|wan) na)|ta(?<=\bgot ta))\b")
_PIECE = re.compile(r"\w+(?:'\w+)*|\S")
_SPACE_BEFORE_CLOSER = re.compile(r" (?=[.,!?;:%)\]])")
_SPACE_AFTER_OPENER = re.compile(r"([(\[$#@]) ")
_SPACED_JOINER = re.compile(r" ([-/]) (?<=\w...)(?=\w)")
_SPLIT_NUMBER = re.compile(r"([.,:]) (?<=\d..)(?=\d)")
_SPACED_QUOTATION = re.compile(r'" ([^"]*?) ?"')
_NEEDS_CAPITAL = re.compile(r"[.!?imd](?:(?<=[.!?]) [a-z]|(?<=\bi)\b|(?<=\b[md])(?=(?:r|s|rs)\.))")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])(?<!\bMr\.)(?<!\bMs\.)(?<!\bDr\.)(?<!\bMrs\.) ")

_IRREGULAR_CONTRACTIONS = {"won't": "will not", "can't": "can not", "cannot": "can not", "let's": "let us"}
_REGULAR_CONTRACTIONS = {"n't": " not", "'m": " am", "'re": " are", "'ve": " have", "'ll": " will", "'d": " would"}
_CONTRACTIONS = _IRREGULAR_CONTRACTIONS | _REGULAR_CONTRACTIONS | {"'s": " is"}
_CONTRACTION = re.compile(rf"(?:{'|'.join(_CONTRACTIONS)})\b")


def tokenize(text: str) -> list[str]:
    """spaCy's English tokens, case kept and white space dropped."""
    return [token.text for token in _spacy_tokenizer()(text) if not token.is_space]


@cache
def _spacy_tokenizer() -> "Tokenizer":
    import spacy

    tokenizer: Tokenizer = spacy.blank("en").tokenizer
    return tokenizer


def whole_characters(text: str) -> str:
    """`text` with U+FFFD for half an emoji, as a cut UTF-16 string leaves, which no tokenizer or file accepts."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def normalize(text: str) -> str:
    """Sentence-cased, detokenized text that is the same however the input was cased or spaced.

    >>> normalize("WELL , i do n't know.I ' ll ask !")
    "Well, I don't know. I'll ask!"
    """
    text = " ".join(_PIECE.findall(_join_contractions(text)))
    text = _SPACE_AFTER_OPENER.sub(itemgetter(1), _SPACE_BEFORE_CLOSER.sub("", text))
    text = _SPLIT_NUMBER.sub(itemgetter(1), _SPACED_JOINER.sub(itemgetter(1), text))
    if '"' in text:
        text = _SPACED_QUOTATION.sub(r'"\1"', text)
    # The first word is capitalized as if a sentence had ended before it.
    return _NEEDS_CAPITAL.sub(lambda match: match[0].upper(), f". {text}")[2:]


def sentences(text: str) -> list[str]:
    """The sentences of `text`, normalized."""
    return [sentence for sentence in _SENTENCE_BREAK.split(normalize(text)) if sentence]


def expand_contractions(text: str) -> str:
    """Lower-cased text with ``don't``, ``do n't`` and ``don ' t`` all written ``do not``."""
    return _CONTRACTION.sub(lambda match: _CONTRACTIONS[match[0]], _join_contractions(text))


def _join_contractions(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).lower()
    text = " ".join((text.replace("`", "'") if text.isascii() else text.translate(_PLAIN_PUNCTUATION)).split())
    if " '" in text or "' " in text or " n'" in text:
        text = _SPLIT_CLITIC.sub(r"'\1", _SPLIT_NEGATION.sub("n't", text))
    return _SPLIT_COMPOUND.sub(lambda match: match[0].replace(" ", ""), text)
