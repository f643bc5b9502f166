"""The groups of features that a judge's folder can name, and which passage shows each fault best.

Stored judges were trained on these values in this order. Add a group rather than change one.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import log1p
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dialogentail.models.judge import wording
from dialogentail.models.judge.exchange import Exchange
from dialogentail.models.judge.heads import KINDS
from dialogentail.models.judge.vectors import ANCHORS, Reading, unit
from dialogentail.models.judge.wording import Located, Text, keywords, share

_CONTENT, _REQUEST, _SOCIAL, _FILLER, _ERROR, _REFUSAL, _AGAIN, _GARBLED, _AMNESIA = range(len(KINDS))
_MISDECODED = re.compile(r"[\ufffd\x00-\x08\x0e-\x1f\x7f-\x9f]|[ÃÂÐÑ][^\x00-\x7f]|â€")
_SYMBOL = re.compile(r"[^\w\s.,!?'\"*:;()-]")


@dataclass(frozen=True)
class Seen:
    """A reading, and what the networks that read vectors make of it."""

    reading: Reading
    kinds: np.ndarray  # (rows of the batch's vectors, KINDS): chances
    relevance: np.ndarray  # (exchanges, 2)
    ratings: np.ndarray  # (exchanges,); zeros from a judge that has no `Rater`

    @cached_property
    def said(self) -> np.ndarray:
        """(exchanges, reply's passages, KINDS)"""
        return self.kinds.take(self.reading.reply.rows, axis=0)

    @cached_property
    def asked(self) -> np.ndarray:
        return self.kinds.take(self.reading.prompt.rows, axis=0)

    @cached_property
    def again(self) -> np.ndarray:
        return np.asarray(self.asked[..., _AGAIN].max(1))

    @cached_property
    def shares(self) -> np.ndarray:
        """(exchanges, KINDS), of the reply's words."""
        return self.reading.reply.mean(self.said)

    @cached_property
    def cosines(self) -> np.ndarray:
        """(exchanges, reply's passages, passages at the prompt's ends)"""
        return self.reading.reply.cosines(self.reading.prompt.ends)

    def __iter__(self) -> Iterator[tuple[Exchange, Text, Text]]:
        """Each exchange with its reply and its prompt."""
        return zip(self.reading.exchanges, self.reading.replies, self.reading.prompts, strict=True)

    def with_earlier(self) -> Iterator[tuple[Text, Text, list[Text]]]:
        return zip(self.reading.replies, self.reading.prompts, self.reading.earlier, strict=True)


class Measure(NamedTuple):
    """A row of values for each exchange, and the index of the reply's passage that shows the fault best."""

    values: np.ndarray
    at: np.ndarray | None = None


def _columns(*columns: ArrayLike, at: np.ndarray | None = None) -> Measure:
    """Each holds a value, or a row of values, for each exchange."""
    return Measure(np.column_stack([np.asarray(column, np.float32) for column in columns]), at)


def _located(rows: list[Located]) -> Measure:
    return _columns([row.values for row in rows], at=np.array([row.at for row in rows]))


def _length(seen: Seen) -> Measure:
    """Unlike `size`, alike in every language."""
    sizes = [(wording.length(reply), len(reply.parts), wording.length(prompt)) for _, reply, prompt in seen]
    return _columns(np.log1p(sizes), [bool(exchange.earlier) for exchange in seen.reading.exchanges])


def _prompt(seen: Seen) -> Measure:
    shares = seen.reading.prompt.mean(seen.asked)
    return _columns(seen.asked[..., _REQUEST].max(1), seen.again, shares[:, [_CONTENT, _SOCIAL, _GARBLED]])


def _substance(seen: Seen) -> Measure:
    """One passage that says something is enough, however much courtesy surrounds it."""
    reply, said = seen.reading.reply, seen.said
    empty = said[..., [_FILLER, _ERROR, _SOCIAL]].sum(2)
    return _columns(
        _logit(said.max(1)[:, [_CONTENT, _REQUEST, _FILLER, _ERROR, _REFUSAL]]),
        *(_logit(empty.min(1)), _logit(reply.mean(empty))),
        np.log1p(np.vecdot(reply.sizes, np.maximum(1 - empty, 0))),
        said[:, -1, _FILLER],
    )


def _refusal(seen: Seen) -> Measure:
    """A reply that demurs and then answers has not refused. Before a refusal there is often the prompt's echo."""
    reply, said = seen.reading.reply, seen.said
    refusing, at = said[..., _REFUSAL], said[..., _REFUSAL].argmax(1)
    news = reply.sizes * said[..., _CONTENT] * (seen.cosines.max(2) < 0.85)
    after = np.arange(news.shape[1]) > at[:, None]
    return _columns(
        *(_logit(refusing.max(1)), refusing.max(1), refusing[:, 0], refusing[:, -1], said[..., _AMNESIA].max(1)),
        *(np.log1p((news * after).sum(1)), np.log1p((news * ~after).sum(1))),
    )


def _relevance(seen: Seen) -> Measure:
    return _columns(seen.relevance, seen.relevance.sum(1), _cosine(seen.reading.of_reply, seen.reading.of_prompt))


def _similarity(seen: Seen) -> Measure:
    reading, cosines, ends = seen.reading, seen.cosines, seen.reading.prompt.ends
    others = reading.of_own_turn, reading.of_previous_prompt, reading.background
    covered = (cosines.max(1) * (ends.sizes > 0)).sum(1) / np.maximum(ends.counts, 1)
    return _columns(
        _relevance(seen).values,
        *(_cosine(reading.of_reply, other) for other in others),
        np.vecdot(reading.of_reply[:, :1], ends.meanings[:, [0, -1]]),
        _cosine(reading.of_prompt, reading.background),
        *(cosines.max((1, 2)), cosines[:, 0].max(1), reading.reply.mean(cosines.max(2)), covered),
    )


def _closeness(seen: Seen) -> Measure:
    """A short reply is judged best by how it follows the last turn, and a long one by how close it keeps to it."""
    long, reading = _longness(seen), seen.reading
    return _columns(long * _cosine(reading.of_reply, reading.of_prompt), (1 - long) * seen.relevance.sum(1))


def _longness(seen: Seen) -> np.ndarray:
    words = np.array([len(reply.words) for reply in seen.reading.replies])
    return np.asarray(words / (words + 40))


def _turn(seen: Seen) -> Measure:
    """How far the prompt has moved from the exchange before it, and how much nearer the reply stays to that."""
    reading = seen.reading
    before = unit(reading.of_own_turn + reading.of_previous_prompt)
    moved = [_cosine(reading.of_prompt, other) for other in (reading.of_own_turn, reading.of_previous_prompt)]
    stayed = _cosine(reading.of_reply, before) - _cosine(reading.of_reply, reading.of_prompt)
    return _columns(*moved, stayed, _cosine(reading.of_own_turn, reading.of_previous_prompt))


def _redundancy(seen: Seen) -> Measure:
    """Saying or asking again in other words, which people dislike though it is no sure fault."""
    reading, reply, values = seen.reading, seen.reading.reply, []
    for turns in (reading.own_turns, reading.earlier_prompts):
        closest = reply.cosines(turns).max(2, initial=0)
        near = np.maximum(closest - 0.6, 0)
        values += [reply.mean(closest), reply.mean(near), (near[..., None] * seen.said[..., :_SOCIAL]).max(1)]
    within = np.triu(reply.ends.cosines(reply.ends), 1) * (reply.ends.sizes > 0)[:, None]
    depth = np.log1p([len(exchange.earlier) for exchange in reading.exchanges])
    return _columns(*values, np.maximum(within.max((1, 2)) - 0.6, 0), depth)


def _memory(seen: Seen) -> Measure:
    """Finds the reply's question, or denial of knowing, that is nearest to one of the user's statements."""
    reading, said, prompt, older = seen.reading, seen.said, seen.reading.prompt, seen.reading.earlier_prompts
    first = prompt.ends.rows[:, :ANCHORS]
    stated = seen.kinds[np.hstack([first, older.rows]), _CONTENT]  # (exchanges, user's passages)
    cosines = np.concatenate([seen.cosines[..., :ANCHORS], reading.reply.cosines(older)], axis=2)
    near = (said[..., _REQUEST] + said[..., _AMNESIA])[..., None] * cosines * stated[:, None]
    at = near.max(2).argmax(1)
    every = np.arange(len(at))
    told = near[every, at].argmax(1)
    words = []
    for (reply, asked, earlier), question, place in zip(seen.with_earlier(), at.tolist(), told.tolist(), strict=True):
        parts = asked.parts if place < first.shape[1] else [part for text in earlier[1::2] for part in text.parts]
        place -= (place >= first.shape[1]) * first.shape[1]
        statement = (parts or reply.parts)[: place + 1][-1]
        words.append(wording.asking(reply.parts[: question + 1][-1], statement, reply))
    amnesia = said[..., _AMNESIA]
    recalled = (prompt.ends.cosines(older).max(1) * stated[:, first.shape[1] :]).max(1)
    return _columns(
        *(near[every, at, told], cosines[every, at, told], said[every, at, _REQUEST], told < first.shape[1]),
        *(_logit(amnesia.max(1)), amnesia.max(1) * recalled, recalled, words),
        at=np.where(amnesia.max(1) > 0.5, amnesia.argmax(1), at),
    )


def _loop(seen: Seen) -> Measure:
    return _located([wording.loop(*texts, again) for texts, again in zip(seen, seen.again.tolist(), strict=True)])


def _repeat(seen: Seen) -> Measure:
    rows = zip(seen, seen.again.tolist(), seen.shares[:, _SOCIAL].tolist(), strict=True)
    return _located([wording.repeat(exchange, reply, *chances) for (exchange, reply, _), *chances in rows])


def _garbled(seen: Seen) -> Measure:
    sizes = seen.reading.reply.sizes
    chances = seen.said[..., _GARBLED] * (sizes > 0)
    # A few words in an odd order are a heading or a list; it takes a sentence to be sure.
    sure = chances * np.minimum(sizes / 10, 1)
    ranked = np.sort(np.column_stack([chances, np.zeros(len(chances))]))
    in_prose = chances * _prose(seen)
    noise = [
        (
            log1p(len(_MISDECODED.findall(exchange.reply))),
            len(_SYMBOL.findall(exchange.reply)) / len(exchange.reply),
            sum([len(word) > 20 for word in reply.words]) / sum(reply.sizes),
            share(set(reply.words), set(prompt.words)),
        )
        for exchange, reply, prompt in seen
    ]
    return _columns(
        *(_logit(seen.shares[:, _GARBLED]), _logit(ranked[:, [-1, -2]])),
        *(sure.max(1), np.log1p(np.vecdot(sizes, chances**2))),
        *(_logit((in_prose * (sizes >= words)).max(1)) for words in (1, 7, 14)),
        noise,
        at=(sure >= 0.9 * sure.max(1, keepdims=True)).argmax(1),
    )


def _drift(seen: Seen) -> Measure:
    """Finds where the rest of the reply has least to do with its start and the prompt: for a long rest, and for any."""
    reading, reply = seen.reading, seen.reading.reply
    count, width = reply.rows.shape
    if width < 2:
        return Measure(np.zeros((count, 28), np.float32), np.zeros(count, int))
    weights = np.minimum(reply.sizes, 30) * (1.001 - seen.said[..., [_FILLER, _SOCIAL]].sum(2))
    weighted = weights[..., None] * reply.meanings
    # (exchanges, splits, ...): split i is after passage i.
    starts, rests = unit(_running_sums(weighted)[:, :-1]), _running_sums(weighted[:, ::-1])[:, -2::-1]
    start_sizes = weights.cumsum(1)[:, :-1]
    rest_sizes = np.maximum(weights[:, ::-1].cumsum(1)[:, -2::-1], 1e-9)  # Past the last passage, no split is chosen.
    directions = unit(rests)
    with_start, with_prompt = np.vecdot(directions, starts), np.vecdot(directions, reading.of_prompt[:, :1])
    every, steps, prose = np.arange(count), np.arange(min(width, ANCHORS)), _prose(seen)
    columns: list[ArrayLike] = []
    splits, gaps = [], []
    for caution in (1.2, 0.4):
        split = (with_start + 0.5 * with_prompt + caution / np.sqrt(rest_sizes) + 0.6 / np.sqrt(start_sizes)).argmin(1)
        chosen, last = (every, split), split[:, None]
        sizes = reply.sizes * (np.arange(width) > last)  # of the rest's passages
        total, after = np.maximum(sizes.sum(1), 1), sizes > 0
        anchors = reply.meanings[every[:, None], np.hstack([np.minimum(steps, last), np.maximum(last - steps, 0)])]
        closest = np.maximum((reply.meanings @ anchors.swapaxes(1, 2)).max(2), seen.cosines.max(2))
        columns += [
            *(with_start[chosen], with_prompt[chosen], np.vecdot(directions[chosen], reading.background[:, 0])),
            np.vecdot(starts[chosen], reading.of_prompt[:, 0]),
            *(np.where(after, closest, -1).max(1), np.vecdot(closest, weights * after) / rest_sizes[chosen]),
            [_new_keywords(*texts[1:], place + 1) for texts, place in zip(seen, split.tolist(), strict=True)],
            *(np.log1p(start_sizes[chosen]), np.log1p(rest_sizes[chosen])),
            np.linalg.norm(rests[chosen], axis=1) / rest_sizes[chosen],
            *(np.vecdot(values, sizes) / total for values in (seen.said[..., _CONTENT], prose)),
            total / np.maximum(after.sum(1), 1) / 20,
        ]
        splits.append(split)
        gaps.append(with_start[chosen] + 0.8 / np.sqrt(rest_sizes[chosen]))
    several = reply.counts > 1
    return Measure(_columns(*columns).values * several[:, None], (np.choose(np.argmin(gaps, 0), splits) + 1) * several)


def _new_keywords(reply: Text, prompt: Text, start: int) -> tuple[float, float]:
    rest = keywords(reply.parts[start:])
    new = len(rest - prompt.keywords - keywords(reply.parts[:start]))
    return (len(rest) - new) / (len(rest) or 1), log1p(new)


def _running_sums(vectors: np.ndarray) -> np.ndarray:
    """`cumsum` along the second axis, which numpy would do one number at a time."""
    sums = vectors.copy()
    for place in range(1, sums.shape[1]):
        sums[:, place] += sums[:, place - 1]
    return sums


def _prose(seen: Seen) -> np.ndarray:
    """(exchanges, reply's passages)"""
    prose = np.zeros_like(sizes := seen.reading.reply.sizes)
    prose[sizes > 0] = [part.prose for reply in seen.reading.replies for part in reply.parts]
    return prose


def _cosine(summaries: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.asarray(np.vecdot(summaries[:, 0], others[:, 0]))


def _logit(chances: np.ndarray) -> np.ndarray:
    chances = chances.clip(1e-3, 1 - 1e-3)
    return np.asarray(np.log(chances / (1 - chances)))


GROUPS: dict[str, Callable[[Seen], Measure]] = {
    "size": lambda seen: _columns([wording.size(*texts) for texts in seen]),
    "length": _length,
    "shortness": lambda seen: _columns(1 - _longness(seen)),
    "prompt": _prompt,
    "kinds": lambda seen: _columns(seen.shares[:, :_AGAIN]),
    "substance": _substance,
    "novelty": lambda seen: _columns([wording.novelty(*texts) for texts in seen]),
    "echo": lambda seen: _columns([wording.echo(reply, prompt) for _, reply, prompt in seen]),
    "refusal": _refusal,
    "demurral": lambda seen: _columns([wording.demurral(reply) for reply in seen.reading.replies]),
    "role": lambda seen: _columns([wording.role(*texts) for texts in seen]),
    "relevance": _relevance,
    "similarity": _similarity,
    "overlap": lambda seen: _columns([wording.overlap(*texts) for texts in seen.with_earlier()]),
    "closeness": _closeness,
    "rating": lambda seen: _columns((1 - _longness(seen)) * seen.ratings),  # it was learned from short replies
    "turn": _turn,
    "lag": lambda seen: _columns([wording.lag(*texts) for texts in seen.with_earlier()]),
    "unsaid": lambda seen: _columns([wording.unsaid(prompt) for prompt in seen.reading.prompts]),
    "voice": lambda seen: _columns([wording.voice(reply, prompt) for _, reply, prompt in seen]),
    "redundancy": _redundancy,
    "forgot": _memory,
    "loop": _loop,
    "repeat": _repeat,
    "garbled": _garbled,
    "drift": _drift,
}
"""A group that is named after a fault also says which passage to quote for it."""
