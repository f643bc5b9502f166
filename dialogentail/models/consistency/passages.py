"""Cuts a conversation into passages, and picks the few pairs of them that could hold a contradiction.

The cross-encoder costs too much to read everything, so each sentence is embedded once, and a passage is compared with
the reply only if they are close. A pair also carries what was said in between, which can make a difference legitimate.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np

from dialogentail.dialogue import Example
from dialogentail.models.embedding import Embedding
from dialogentail.text import normalize

Source = Literal["self", "persona", "user", "system"]

# For each source: the most passages that are compared with a short reply, and the cosine that they need.
_SEARCH: dict[Source, tuple[int, float]] = {"self": (3, 0.3), "persona": (3, 0.2), "user": (3, 0.3), "system": (3, 0.1)}
_MOST_REPLY_PASSAGES = 3  # A reply of more passages is searched whole, but gets no more pairs.
_UPDATE_FROM, _NEW_WORD_WEIGHT = 0.5, 0.15

# Stored weights were trained with these: changing one needs a new format version.
_PASSAGE_WORDS, _SHORT_ANSWER_WORDS, _FRAGMENT_WORDS = 32, 12, 3
_SPEAKERS: dict[Source, str] = {"self": "Assistant", "persona": "Assistant", "user": "User", "system": "Instructions"}

_SOURCE_OF_ROLE: dict[str | None, Source] = {"assistant": "self", "user": "user", "system": "system"}
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[MD][rs]\.)(?<!\bMrs\.)(?<!\b\w\.\w\.)(?<!\b\d\.)\s|(?<=\d\.) (?=[A-Z])|\n"
)
_RUN_OF_WORDS = re.compile(r"\S{1,60}(?:\s+\S{1,60}){0,47}")
_WORD = re.compile(r"\w+")

_normalized = lru_cache(2**14)(normalize)  # Turns recur from one reply of a log to the next.


@dataclass(frozen=True, slots=True)
class Passage:
    """A few whole sentences, exactly as written."""

    text: str
    source: Source
    place: int | None = None  # in the history
    question: str = ""  # what it answers, if it is too short to stand alone

    @property
    def gists(self) -> list[str]:
        """The texts by whose embeddings it is found."""
        parts = sentences_as_written(self.text)
        gists = [part for part in parts if len(part.split()) >= _FRAGMENT_WORDS]
        if self.question and len(parts[0].split()) <= _FRAGMENT_WORDS + 1:
            gists.append(f"{self.question} {parts[0]}")
        return [_normalized(gist) for gist in gists or [self.text]]

    @property
    def line(self) -> str:
        return f"{_SPEAKERS[self.source]}: {_normalized(self.text)}"


@dataclass(frozen=True, slots=True)
class PassagePair:
    earlier: Passage
    between: tuple[Passage, ...]
    reply: str

    @property
    def texts(self) -> tuple[list[str], str]:
        """The cross-encoder's premise and hypothesis. Only the premise can be what is contradicted."""
        earlier = self.earlier
        asker = _SPEAKERS["user" if earlier.source == "self" else "self"]
        question = [f"{asker}: {_normalized(earlier.question)}"] if earlier.question else []
        hypothesis = [*(passage.line for passage in self.between), f"Reply: {_normalized(self.reply)}"]
        return [*question, earlier.line], " ".join(hypothesis)


def sentences_as_written(text: str) -> list[str]:
    return [text[start:end] for start, end in _sentence_spans(text)]


def split_passages(text: str) -> list[str]:
    """`text` in pieces of whole sentences, each as long as fits in a passage."""
    spans: list[tuple[int, int]] = []
    for start, end in _sentence_spans(text):
        if spans and len(text[spans[-1][0] : end].split()) <= _PASSAGE_WORDS and end - spans[-1][0] < 400:
            start = spans.pop()[0]
        spans.append((start, end))
    return [text[start:end] for start, end in spans]


def _sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """A sentence that runs on and on counts as several."""
    for start, end in pairwise([0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]):
        yield from (run.span() for run in _RUN_OF_WORDS.finditer(text, start, end))


def earlier_passages(example: Example, turns: int) -> list[Passage]:
    """The system prompt, the persona, and each speaker's last `turns` turns, in that order."""
    history = example.history
    if any(turn.role for turn in history):
        sources = [_SOURCE_OF_ROLE.get(turn.role) for turn in history]
    else:
        sources = ["user" if (len(history) - place) % 2 else "self" for place in range(len(history))]
    passages = [Passage(text, "system") for text in split_passages(example.system_prompt or "")]
    passages += [Passage(text, "persona") for line in example.persona for text in split_passages(line)]
    left = Counter(sources)
    for place, source in enumerate(sources):
        left[source] -= 1
        if source and left[source] < turns:
            answers = place > 0 and {source, sources[place - 1]} == {"self", "user"}
            passages += _turn_passages(history[place].content, source, place, history[place - 1].content * answers)
    return passages


def _turn_passages(text: str, source: Source, place: int | None, previous_turn: str) -> list[Passage]:
    passages = [Passage(piece, source, place) for piece in split_passages(text)]
    if passages and len(passages[0].text.split()) <= _SHORT_ANSWER_WORDS:
        asked = [sentence for sentence in sentences_as_written(previous_turn) if sentence.endswith("?")]
        passages[0] = replace(passages[0], question=asked[-1] if asked else "")
    return passages


def choose_pairs(examples: Sequence[Example], embedding: Embedding, turns: int) -> list[list[PassagePair]]:
    """For each example, the pairs worth reading. They depend on that example alone."""
    earlier = [earlier_passages(example, turns) for example in examples]
    replies = [
        _turn_passages(example.response, "self", None, "".join(example.turns[-1:])) if before else []
        for example, before in zip(examples, earlier, strict=True)
    ]
    distinct = {passage for passages in (*earlier, *replies) for passage in passages}
    gists = {passage: passage.gists for passage in distinct}
    embedded = embedding.sentences(sorted({gist for each in gists.values() for gist in each}))
    unit = {gist: vector / np.linalg.norm(vector) for gist, vector in embedded.items() if vector is not None}
    vectors = {passage: np.array([unit[gist] for gist in each if gist in unit]) for passage, each in gists.items()}

    def readable(passages: Iterable[Passage]) -> list[Passage]:
        return [passage for passage in passages if len(vectors[passage])]

    return [_Search(readable(a), readable(b), vectors).pairs() for a, b in zip(earlier, replies, strict=True)]


class _Search:
    """Within one example. Passages go by their index in `earlier`, and those of the reply by theirs in `reply`."""

    def __init__(self, earlier: list[Passage], reply: list[Passage], vectors: Mapping[Passage, np.ndarray]) -> None:
        self._earlier, self._reply, self._vectors = earlier, reply, vectors
        latest = max((passage.place or 0 for passage in earlier if passage.source == "user"), default=None)
        self._request = [i for i, passage in enumerate(earlier) if (passage.source, passage.place) == ("user", latest)]

    def pairs(self) -> list[PassagePair]:
        if not (self._earlier and self._reply):
            return []
        closeness = self._closeness(self._reply)  # (earlier, reply)
        priority = closeness.copy()
        if self._request:
            # "Yes, of course" is close to no rule, but the request that it grants is.
            rules = [passage.source == "system" for passage in self._earlier]
            to_request = self._closeness([self._earlier[index] for index in self._request]).max(axis=1)
            best = closeness.argmax(axis=1)[rules]
            priority[rules, best] = np.maximum(closeness[rules, best], to_request[rules])
            # The latest request is always read: a wrong answer to it need not resemble it.
            row, column = divmod(int(closeness[self._request].argmax()), len(self._reply))
            priority[self._request[row], column] = np.inf
        pairs = []
        for source, (most, least) in _SEARCH.items():
            wanted = np.array([passage.source == source and _may_state(passage) for passage in self._earlier])
            # A question can misquote the user or a rule, but says nothing of its speaker.
            parts = np.array([source in ("user", "system") or _may_state(passage) for passage in self._reply])
            cells = np.argwhere(wanted[:, None] & parts & (priority >= least))
            ranked = cells[np.argsort(-priority[tuple(cells.T)], kind="stable")]
            for index, part in ranked[: most * min(len(self._reply), _MOST_REPLY_PASSAGES)].tolist():
                reply = self._reply[part].text
                pairs.append(PassagePair(self._earlier[index], self._between(index, reply, closeness[:, part]), reply))
        return pairs

    def _closeness(self, others: Sequence[Passage]) -> np.ndarray:
        """(earlier, others): the cosine of each two passages' closest sentences."""
        rows, columns = ([self._vectors[passage] for passage in passages] for passages in (self._earlier, others))
        cosines: np.ndarray = np.concatenate(rows) @ np.concatenate(columns).T
        for axis, groups in enumerate((rows, columns)):
            cosines = np.maximum.reduceat(cosines, np.cumsum([0, *map(len, groups[:-1])]), axis)
        return cosines

    def _between(self, index: int, reply: str, closeness: np.ndarray) -> tuple[Passage, ...]:
        """The latest request, and the later passage likeliest to have brought in what is new in the reply."""
        earlier = self._earlier[index]
        request = [max(self._request, key=lambda other: closeness[other])] if self._request else []
        chosen = {other for other in request if other > index}
        if earlier.source in ("self", "user"):
            new = _words(reply) - _words(earlier.text)
            later = {other: new & _words(self._earlier[other].text) for other in range(index + 1, len(self._earlier))}
            uses = Counter(word for words in later.values() for word in words)
            fit = {
                other: closeness[other] + _NEW_WORD_WEIGHT * sum(1 / uses[word] for word in sorted(words))
                for other, words in later.items()
                if words and other not in chosen
            }
            if fit and fit[update := max(fit, key=fit.__getitem__)] >= _UPDATE_FROM:
                chosen.add(update)
        return tuple(self._earlier[other] for other in sorted(chosen))


def _may_state(passage: Passage) -> bool:
    """A user's question may be a request, but the speaker's own commits it to nothing."""
    return passage.source != "self" or not all(part.endswith("?") for part in sentences_as_written(passage.text))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
