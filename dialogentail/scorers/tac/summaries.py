"""Summarizers, and the form that TAC wants their output in."""

import re
import traceback
from collections.abc import Callable, Iterable
from itertools import chain, zip_longest
from typing import Any

from dialogentail.errors import InputError
from dialogentail.scorers.tac.naming import WORD_LIMIT
from dialogentail.scorers.tac.topics import Topic

Summarizer = Callable[[Topic], str | Iterable[str] | None]

# spaCy's sentencizer would load torch, and `text.sentences` rewrites the case and the punctuation.
_LAST_WORD = re.compile(r"""[.!?]["'”’)]*$""")
_FIRST_WORD = re.compile(r"""["'`“‘(]*[A-ZÀ-ÖØ-Þ0-9]""")
_ABBREVIATION = re.compile(
    r"""["'`“‘(]*(?:(?:[A-Z]\.)+|[ap]\.m\.|(?:Mrs?|Ms|Dr|Prof|St|Mt|Sen|Rep|Gov|Gen|Col|Lt|Capt|Sgt|Rev|No|vs"""
    r"|Jan|Feb|Aug|Sept|Oct|Nov|Dec)\.)"
)


def lead(topic: Topic) -> list[str]:
    """The baseline: the first sentence of each document, then the second of each, and so on, none twice."""
    documents = [split_sentences(document["contents"]) for document in topic["docset"]]
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*documents)))))


def split_sentences(text: str) -> list[str]:
    """Sentences end at line ends, and at a stop before a capital unless it closes an abbreviation."""
    sentences: list[list[str]] = []
    for line in text.splitlines():
        previous = None
        for word in line.split():
            if previous is None or _is_break(previous, word):
                sentences.append([])
            sentences[-1].append(word)
            previous = word
    return [" ".join(words) for words in sentences]


def _is_break(before: str, after: str) -> bool:
    return bool(_LAST_WORD.search(before) and _FIRST_WORD.match(after) and not _ABBREVIATION.fullmatch(before))


def summarize(topic: Topic, summarizer: Summarizer) -> str:
    """The summarizer's text, cut to the word limit, with one sentence a line."""
    lines, room = [], WORD_LIMIT
    for sentence in _sentences_from(summarizer, topic):
        if words := sentence.split()[:room]:
            lines.append(" ".join(words) + "\n")
            room -= len(words)
    return "".join(lines)


def _sentences_from(summarizer: Summarizer, topic: Topic) -> list[str]:
    name = topic["id"]
    try:
        summary = summarizer(topic)
        if summary is None or isinstance(summary, str):
            return split_sentences(summary or "")
        is_sequence = isinstance(summary, Iterable) and not isinstance(summary, dict)
        sentences: list[Any] = list(summary) if is_sequence else [summary]
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"the summarizer failed on topic {name} ({type(error).__name__}: {error})"
        raise InputError(cause, path=place.filename, line=place.lineno) from error
    for sentence in sentences:
        if not isinstance(sentence, str):
            cause = f"the summarizer gave {type(sentence).__name__} in place of text for topic {name}"
            raise InputError(cause, remedy="Return a string or a list of sentences")
    return sentences
