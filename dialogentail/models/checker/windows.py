"""Picks the few earlier sentences that bear on a passage of a reply, and lays both out as one input: a *window*.

The sentences stay in their order, so that a value is read together with the request that changed it. They are found by
their tokens' static vectors, which cost next to nothing, and in which a swapped Friday is still close to Monday.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from dialogentail.dialogue import Example
from dialogentail.models.checker.sentences import Sentence, Speaker, earlier_sentences, sentences_as_written
from dialogentail.models.transformer.pairs import Tokens
from dialogentail.text import normalize, whole_characters

# Stored weights were trained with the numbers and marks of this file: changing one needs a new format version.
# Sizes are in tokens. A sentence has at most 48 words, and is cut if even so it is longer than a passage.
_PASSAGE, _CONTEXT, _REQUEST, _SHORT = 64, 128, 40, 10
_EVIDENCE = 96  # in place of the context, beside one claim
_MOST_WINDOWS = 6
_UNRELATED, _COVERED = 0.2, 0.5
_REQUEST_WEIGHT, _USER_WEIGHT, _OWN_QUESTION_WEIGHT = 0.4, 0.6, 0.4
_COMMON_RANK, _RARE_RANK = 270, 1500

_WORD = re.compile(r"\d+(?:[.,:]\d+)*|[^\W\d]+")
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")


class Mark(IntFlag):
    """What the network is told of a token: whose it is, and who else has used its word."""

    SYSTEM = auto()
    SELF = auto()
    USER = auto()
    REQUEST = auto()  # the user's latest turn
    REPLY = auto()
    STARTS_TURN = auto()
    IN_SYSTEM = auto()
    IN_SELF = auto()
    IN_USER = auto()
    IN_REQUEST = auto()
    IN_REPLY = auto()
    NEW = auto()  # a word of the reply that stands nowhere before it


_SPEAKER: dict[Speaker, Mark] = {"system": Mark.SYSTEM, "persona": Mark.SELF, "self": Mark.SELF, "user": Mark.USER}
_USED_BY = {
    Mark.SYSTEM: Mark.IN_SYSTEM,
    Mark.SELF: Mark.IN_SELF,
    Mark.USER: Mark.IN_USER,
    Mark.REQUEST: Mark.IN_REQUEST,
}


@dataclass(frozen=True, slots=True)
class Window:
    """``[CLS] earlier [SEP] reply [SEP]``, with each token's `Mark` as its type id. `spans` has a slice a sentence."""

    earlier: tuple[Sentence, ...]
    reply: tuple[str, ...]
    tokens: Tokens
    spans: tuple[slice, ...]


class _Encoded(NamedTuple):
    ids: tuple[int, ...]
    words: tuple[str, ...]  # for each token, its word in one spelling, or nothing for punctuation


class WindowMaker:
    def __init__(self, tokenizer: Tokenizer, token_vectors: np.ndarray) -> None:
        self._tokenizer, self._vectors = tokenizer, token_vectors
        self._start, self._separator = tokenizer.encode("").ids
        self._encode = lru_cache(2**15)(self._encode_anew)  # Each turn of a log is encoded once.

    def windows(self, example: Example, turns: int) -> list[Window]:
        """A window for each passage of the reply or, of a long one, for those closest to what came before."""
        earlier = [sentence for sentence in earlier_sentences(example, turns) if self._encode(sentence.text).ids]
        reply = [text for text in sentences_as_written(example.response) if self._encode(text).ids]
        if not (earlier and reply):
            return []
        context = _Context(earlier, [self._encode(sentence.text) for sentence in earlier], self._vectors)
        passages = list(self._passages(reply))
        closeness = [
            context.closeness([token for text in each for token in self._encode(text).ids]) for each in passages
        ]
        kept = sorted(range(len(passages)), key=lambda index: -closeness[index].sum(axis=1).max())[:_MOST_WINDOWS]
        return [
            self._window(context, context.choose(closeness[index], _CONTEXT), passages[index]) for index in sorted(kept)
        ]

    def claim_window(self, claim: str, passages: Sequence[str]) -> tuple[Window, float]:
        """A claim after those of `passages` that cover it best, and the share of it that they or like words cover."""
        earlier = [Sentence(text, "system", text) for text in passages if self._encode(text).ids]
        earlier = earlier or [Sentence(".", "system", ".")]  # The network needs a premise.
        ids = self._encode(claim).ids
        context = _Context(earlier, [self._encode(sentence.text) for sentence in earlier], self._vectors)
        closeness = context.closeness(ids)
        chosen = context.choose(closeness, _EVIDENCE)
        whole = _rarity(np.unique(ids)).sum() * np.sqrt(1 - _UNRELATED)
        return self._window(context, chosen, (claim,)), float(closeness[chosen].max(axis=0).sum() / whole)

    def _passages(self, reply: Sequence[str]) -> Iterator[tuple[str, ...]]:
        """Runs of whole sentences. A short opening goes with each, as it may say that what follows is a correction."""
        opening = reply[:1] if len(self._encode(reply[0]).ids) <= 2 * _SHORT else []
        passage: list[str] = []
        for text in reply:
            size = sum(len(self._encode(each).ids) for each in (*passage, text))
            if size > _PASSAGE and passage not in ([], opening):
                yield tuple(passage)
                passage = [*opening]
            passage.append(text)
        yield tuple(passage)

    def _window(self, context: "_Context", chosen: Sequence[int], passage: tuple[str, ...]) -> Window:
        reply = [self._encode(text) for text in passage]
        in_reply = {word: Mark.IN_REPLY for sentence in reply for word in sentence.words if word}
        ids, marks, spans = [self._start], [0], []

        def add(sentence: _Encoded, whose: Mark, by_word: dict[str, Mark], otherwise: Mark, starts_turn: bool) -> None:
            spans.append(slice(len(ids), len(ids) + len(sentence.ids)))
            ids.extend(sentence.ids)
            marks.extend(int(whose) | int(by_word.get(word, otherwise) if word else 0) for word in sentence.words)
            marks[spans[-1].start] |= int(Mark.STARTS_TURN) * starts_turn

        places = [context.sentences[index].place for index in chosen]
        for index, place, before in zip(chosen, places, [-1, *places], strict=False):
            add(context.encoded[index], context.speakers[index], in_reply, Mark(0), place != before)
        ids.append(self._separator)
        marks.append(0)
        for sentence in reply:
            add(sentence, Mark.REPLY, context.used, Mark.NEW, False)
        tokens = Tokens((*ids, self._separator), (*marks, 0))
        return Window(tuple(context.sentences[index] for index in chosen), passage, tokens, tuple(spans))

    def _encode_anew(self, sentence: str) -> _Encoded:
        text = normalize(whole_characters(sentence))
        word_at = [""] * (len(text) + 1)
        for word in _WORD.finditer(text):
            word_at[word.start() : word.end()] = [_one_spelling(word[0])] * len(word[0])
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        # A token's first character can be a space, and the last of "8th" is no part of its number.
        words = [next(filter(None, word_at[start:end]), "") for start, end in encoding.offsets[:_PASSAGE]]
        return _Encoded(tuple(encoding.ids[:_PASSAGE]), tuple(words))


class _Context:
    """All that came before one reply. Its sentences go by their index."""

    def __init__(self, sentences: list[Sentence], encoded: list[_Encoded], vectors: np.ndarray) -> None:
        self.sentences, self.encoded, self._vectors = sentences, encoded, vectors
        latest = max((sentence.place or 0 for sentence in sentences if sentence.source == "user"), default=None)
        self._request = [
            i for i, sentence in enumerate(sentences) if (sentence.source, sentence.place) == ("user", latest)
        ]
        self.speakers = [_SPEAKER[sentence.source] for sentence in sentences]
        for index in self._request:
            self.speakers[index] = Mark.REQUEST
        self.used: dict[str, Mark] = {}
        for speaker, mark in _USED_BY.items():
            said = (each.words for each, whose in zip(encoded, self.speakers, strict=True) if whose == speaker)
            self.used |= {word: self.used.get(word, mark) | mark for word in set(chain.from_iterable(said))}

        # What must be read for each sentence to make sense: itself and, if it is a short answer, the question.
        self._needs = [[index - 1, index] if self._answers(index) else [index] for index in range(len(sentences))]
        ids = [[token for each in needs for token in encoded[each].ids] for needs in self._needs]
        distinct, self._tokens = np.unique(np.concatenate(ids), return_inverse=True)
        self._starts, self._unit = np.cumsum([0, *map(len, ids[:-1])]), self._unit_vectors(distinct)
        # "Yes, of course" is close to nothing, but the question that it answers is.
        asked = [token for index in self._request for token in encoded[index].ids][-_REQUEST:]
        self._to_request = _REQUEST_WEIGHT * self.closeness(asked)

    def closeness(self, ids: Sequence[int]) -> np.ndarray:
        """(sentences, distinct ids): how near each sentence comes to each token, with rare tokens counting more."""
        distinct = np.unique(np.array(ids, int))
        cosines = np.maximum.reduceat((self._unit @ self._unit_vectors(distinct).T)[self._tokens], self._starts)
        closeness: np.ndarray = _rarity(distinct) * np.sqrt(np.maximum(cosines - _UNRELATED, 0))
        return closeness

    def choose(self, closeness: np.ndarray, size: int) -> list[int]:
        """The latest request, then whichever sentence is closest to the tokens that those so far cover least."""
        chosen: set[int] = set()
        to_reply = closeness.sum(axis=1)
        for index in sorted(self._request, key=lambda index: (index != self._request[-1], -to_reply[index])):
            if not chosen or self._size(chosen | {index}) <= _REQUEST:
                chosen.add(index)
        closeness = np.concatenate([closeness, self._to_request], axis=1)
        lengths = np.array([self._size(set(needs)) for needs in self._needs])
        priors = np.array([_prior(sentence) for sentence in self.sentences])
        wanted, left = np.ones(closeness.shape[1]), np.ones(len(closeness), bool)
        while (left := left & (lengths <= size + _SHORT - self._size(chosen))).any():
            gains = np.where(left, closeness @ wanted * priors, -1)
            best = int(gains.argmax())
            left[best] = False
            if self._size(chosen | {*self._needs[best]}) <= size:
                chosen.update(self._needs[best])
                wanted *= 1 - _COVERED * np.minimum(closeness[best], 1)
        return sorted(chosen)

    def _answers(self, index: int) -> bool:
        before, sentence = self.sentences[index - 1], self.sentences[index]
        follows = index > 0 and before.place is not None and sentence.place == before.place + 1
        return follows and before.text.endswith("?") and len(self.encoded[index].ids) <= _SHORT

    def _size(self, indices: set[int]) -> int:
        return sum(len(self.encoded[index].ids) for index in indices)

    def _unit_vectors(self, ids: np.ndarray) -> np.ndarray:
        vectors = self._vectors[ids]
        unit: np.ndarray = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        return unit


def _rarity(ids: np.ndarray) -> np.ndarray:
    """SentencePiece numbers its tokens from the commonest on."""
    return np.asarray(np.interp(np.log1p(ids), np.log([_COMMON_RANK, _RARE_RANK]), [0.05, 1]))


def _prior(sentence: Sentence) -> float:
    """Most of what a user says binds the assistant to nothing, and nor do most of its own questions."""
    if sentence.source == "user":
        return _USER_WEIGHT
    return _OWN_QUESTION_WEIGHT if sentence.text.endswith("?") else 1.0


def _one_spelling(word: str) -> str:
    """
    >>> [_one_spelling(word) for word in ("Two", "1,200.00", "7:00", "7:30")]
    ['2', '1200', '7', '7:30']
    """
    word = word.lower().replace(",", "").removesuffix(".00").removesuffix(":00")
    return str(_NUMBERS.index(word)) if word in _NUMBERS else word
