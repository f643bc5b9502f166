"""What the judge measures in a reply, in groups, and which passage shows each fault best.

Every measure costs time in proportion to the text's length, and none depends on case or on spaces around punctuation.
The order of the values is part of format 2.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from itertools import groupby
from math import log, log1p
from typing import NamedTuple

import numpy as np

from dialogentail.models.judge.exchange import Passage, words_of
from dialogentail.models.judge.heads import KINDS, Reason
from dialogentail.models.judge.vectors import Reading, Text, unit

EVIDENCE: dict[Reason, tuple[str, ...]] = {
    "loop": ("loop",),
    "repeat": ("repeat",),
    "garbled": ("size", "garbled"),
    "no_answer": ("size", "prompt", "kinds", "substance"),
    "drift": ("size", "prompt", "drift"),
    "off_topic": ("size", "prompt", "kinds", "topic"),
}
"""The groups that each detector sees. Shown everything, it would learn the accidents of our planted faults."""

QUALITY = ("size", "prompt", "kinds", "substance", "topic", "voice", "redundancy", "repeat", "loop", "garbled")

_CONTENT, _REQUEST, _SOCIAL, _FILLER, _ERROR, _REFUSAL, _AGAIN, _GARBLED = range(len(KINDS))
_ANCHORS = 16  # Passages at each end of a text that others are compared with one by one.
_GRAM = 4
_MISDECODED = re.compile(r"[\ufffd\x00-\x08\x0e-\x1f\x7f-\x9f]|[ÃÂÐÑ][^\x00-\x7f]|â€")
_FAILURE = re.compile(r"error|exception|traceback|time(d )?out|fail|unavailable|try again|went wrong|limit")
_REPETITION = frozenset({"repeat", "repeated", "repeating", "times", "copies", "chorus", "song", "lyrics"})
_SYMBOL = re.compile(r"[^\w\s.,!?'\"*:;()-]")
_FUNCTION_WORDS = frozenset(
    words_of(
        "about above after again all also and another any are around because been before being between both but "
        "can could did didn does doesn don down during each even every few for from get give had has have her here "
        "him his how however into its just like made make many may might more most much must not now off often "
        "once one only other our out over own please really same see several she should since some still such take "
        "tell than that the their them then there these they this those though through too under until use used "
        "very was way well were what when where whether which while who whose why will with within without would "
        "yes yet you your"
    )
)
_VOICES = ({"i", "my", "me"}, {"you", "your"}, {"no", "not", "t", "never"}, {"yes", "yeah", "too", "also"})


class Measure(NamedTuple):
    """`at` is the index of the reply's passage that shows the fault best."""

    values: Sequence[float]
    at: int = 0


def measure(reading: Reading, kinds: np.ndarray, relevance: np.ndarray) -> dict[str, Measure]:
    """`kinds` holds the chance of each of `KINDS` for each row of the reading's table of vectors."""
    reply, prompt = reading.reply, reading.prompt
    said, asked = kinds[reply.rows], kinds[prompt.rows]
    again = float(asked[:, _AGAIN].max(initial=0))
    shares = _shares(reply, said)
    return {
        "size": _size(reading),
        "prompt": Measure(
            [asked[:, _REQUEST].max(initial=0), again, *_shares(prompt, asked)[[_CONTENT, _SOCIAL, _GARBLED]]]
        ),
        "kinds": Measure(shares[:_AGAIN].tolist()),
        "substance": _substance(reading, said),
        "gist": Measure([len(reply.words) / (len(reply.words) + 40), reply.meaning @ prompt.meaning, relevance.sum()]),
        "topic": _topic(reading, relevance),
        "voice": Measure([not voice.isdisjoint(text.words[:60]) for voice in _VOICES for text in (reply, prompt)]),
        "redundancy": _redundancy(reading, said),
        "loop": _loop(reading, again),
        "repeat": _repeat(reading, again, shares[_SOCIAL]),
        "garbled": _garbled(reading, said[:, _GARBLED]),
        "drift": _drift(reading, said),
    }


def _size(reading: Reading) -> Measure:
    reply, prompt = reading.reply, reading.prompt
    return Measure(
        [
            log1p(len(reply.words)),
            log(len(reply.parts)),
            _mean([part.prose for part in reply.parts], reply.sizes),
            sum(map(str.isdigit, reply.words)) / reply.sizes.sum(),
            log1p(len(prompt.words)),
            bool(reading.exchange.earlier),
            "?" in reading.exchange.reply,
            "?" in reading.exchange.prompt,
        ]
    )


def _substance(reading: Reading, said: np.ndarray) -> Measure:
    """One passage that says something is enough, however much courtesy surrounds it."""
    reply, prompt = reading.reply, reading.prompt
    empty = said[:, [_FILLER, _ERROR, _SOCIAL]].sum(1)
    pairs, prompt_pairs = set(_grams(reply.words, 2)), set(_grams(prompt.words, 2))
    return Measure(
        [
            *map(_logit, said.max(0)[[_CONTENT, _REQUEST, _FILLER, _ERROR, _REFUSAL]].tolist()),
            _logit(empty.min()),
            _logit(_mean(empty, reply.sizes)),
            log1p(reply.sizes @ np.maximum(1 - empty, 0)),
            said[-1, _FILLER],
            reply.parts[-1].normalized.endswith(":"),
            not reply.words and reading.exchange.reply.isascii(),
            *(bool(_FAILURE.search(" ".join(text.words))) for text in (reply, prompt)),
            log1p(len(_keywords(reply.parts) - _keywords(prompt.parts))),
            _share(pairs, prompt_pairs),
            _share(prompt_pairs, pairs),
        ]
    )


def _topic(reading: Reading, relevance: np.ndarray) -> Measure:
    reply, prompt, (own, previous, *_) = reading.reply, reading.prompt, reading.earlier
    background = reading.background[: len(reply.meaning)]
    cosines = reply.meanings @ _ends(prompt).T  # (reply's passages, prompt's passages)
    ours, theirs = _keywords(reply.parts), _keywords(prompt.parts)
    older = _keywords(part for text in reading.earlier for part in text.parts)
    return Measure(
        [
            *relevance,
            relevance.sum(),
            *(reply.meaning @ other for other in (prompt.meaning, own.meaning, previous.meaning, background)),
            *(reply.meaning @ _ends(prompt)[[0, -1]].T),
            prompt.meaning @ background,
            cosines.max(),
            cosines[0].max(),
            _mean(cosines.max(1), reply.sizes),
            cosines.max(0).mean(),
            _share(ours, theirs),
            _share(theirs, ours),
            log1p(len(ours & theirs)),
            _share(ours, older),
            log1p(len(ours - theirs - older)),
        ]
    )


def _redundancy(reading: Reading, said: np.ndarray) -> Measure:
    """Saying or asking again in other words, which people dislike though it is no sure fault."""
    reply, values = reading.reply, []
    for texts in (reading.earlier[::2], reading.earlier[1::2]):
        closest = (reply.meanings @ np.concatenate([text.meanings for text in texts]).T).max(1, initial=0)
        near = np.maximum(closest - 0.6, 0)
        values += [_mean(closest, reply.sizes), _mean(near, reply.sizes)]
        values += [(near * said[:, kind]).max() for kind in (_CONTENT, _REQUEST)]
    within = _ends(reply) @ _ends(reply).T
    np.fill_diagonal(within, 0)
    return Measure([*values, max(within.max() - 0.6, 0), log1p(len(reading.exchange.earlier))])


def _loop(reading: Reading, again: float) -> Measure:
    """By words alone, so that it holds in any language. Code and tables repeat themselves, and count line by line."""
    parts = reading.reply.parts
    places = [place for place, part in enumerate(parts) if part.prose for _ in part.words]
    words = [word for part in parts if part.prose for word in part.words]
    last_seen: dict[tuple[str, ...], int] = {}
    gaps = []  # for each run of words, how far back it last stood; 0 if it is new
    for index, gram in enumerate(_grams(words, _GRAM)):
        gaps.append(index - last_seen.get(gram, index))
        last_seen[gram] = index
    start = longest = index = 0
    copies = stretch = 0.0
    for is_old, run in groupby(gaps, bool):
        run_gaps = list(run)
        if is_old:
            length = len(run_gaps) + _GRAM - 1
            longest = max(longest, length)
            # A stretch that is as long as its gap follows its first copy at once.
            if (extra := length / max(run_gaps)) > copies:
                copies, stretch, start = extra, length, index
        index += len(run_gaps)
    sentences = Counter(part.words for part in parts if part.prose and len(part.words) >= 3)
    commonest, count = max(sentences.items(), key=lambda item: item[1], default=((), 1))
    lines = (line.strip() for line in reading.exchange.reply.splitlines())
    same_line = _longest_run(line for line in lines if sum(map(str.isalpha, line)) >= 4)
    values = [
        *(log1p(copies), min(copies, 2), log1p(stretch), log1p(longest), log1p(len(words))),
        *(log(count), log(same_line), log(_longest_run(words))),
        *((len(some) - some.count(0)) / max(len(some), 1) for some in (gaps, gaps[-30:])),
        again,
        not _REPETITION.isdisjoint(reading.prompt.words),
        _share(set(words[start : start + int(stretch)]), set(reading.prompt.words)),
    ]
    if copies >= 1:
        return Measure(values, places[start])
    keys = [part.words if count > 1 else part.normalized for part in parts]
    return Measure(values, keys.index(commonest if count > 1 else Counter(keys).most_common(1)[0][0]))


def _repeat(reading: Reading, again: float, social: float) -> Measure:
    """By words alone. A revision of an earlier turn keeps most of it too, but takes its new words from the prompt."""
    exchange = reading.exchange
    words, grams = _words_and_grams(exchange.reply)
    overlaps = [len(grams & _words_and_grams(turn)[1]) for turn in exchange.own_turns]
    if not any(overlaps):
        return Measure([0, 0, 0, log1p(len(words)), 0, 0, 0, again, social])
    back = 2 * overlaps.index(max(overlaps))
    old_words, old_grams = _words_and_grams(exchange.earlier[back])
    old_prompt = _words_and_grams(exchange.earlier[back + 1])[0] if back + 1 < len(exchange.earlier) else frozenset()
    prompt, new = _words_and_grams(exchange.prompt)[0], words - old_words
    values = [
        *(_share(grams, old_grams), _share(old_grams, grams), log1p(max(overlaps)), log1p(len(words))),
        *(log1p(len(new)), log1p(len(new & prompt)), len(prompt & old_prompt) / max(len(prompt | old_prompt), 1)),
        *(again, social),
    ]
    copied = [_share(set(_grams(part.words, 3)), old_grams) > 0.5 for part in reading.reply.parts]
    return Measure(values, int(np.argmax(copied)))


def _garbled(reading: Reading, chances: np.ndarray) -> Measure:
    reply, text = reading.reply, reading.exchange.reply
    prose = np.array([part.prose for part in reply.parts])
    # A few words in an odd order are a heading or a list; it takes a sentence to be sure.
    sure = chances * np.minimum(reply.sizes / 10, 1)
    ranked = sorted([*chances.tolist(), 0])
    values = [
        _logit(_mean(chances, reply.sizes)),
        *(_logit(ranked[-1]), _logit(ranked[-2]), sure.max(), log1p(reply.sizes @ chances**2)),
        *(_logit(chances[prose & (reply.sizes >= words)].max(initial=0)) for words in (1, 7, 14)),
        log1p(len(_MISDECODED.findall(text))),
        len(_SYMBOL.findall(text)) / len(text),
        sum(len(word) > 20 for word in reply.words) / reply.sizes.sum(),
        _share(set(reply.words), set(reading.prompt.words)),
    ]
    return Measure(values, int(np.argmax(sure >= 0.9 * sure.max())))


def _drift(reading: Reading, said: np.ndarray) -> Measure:
    """Finds where the rest of the reply has least to do with its start and the prompt: for a long rest, and for any."""
    reply, prompt = reading.reply, reading.prompt
    if len(reply.parts) < 2:
        return Measure([0] * 28)
    meanings, background = reply.meanings, reading.background[: len(reply.meaning)]
    weights = np.minimum(reply.sizes, 30) * (1.001 - said[:, [_FILLER, _SOCIAL]].sum(1))
    weighted = weights[:, None] * meanings
    # (splits, ...): split i is after passage i.
    starts, rests = unit(weighted.cumsum(0)[:-1]), weighted[::-1].cumsum(0)[-2::-1]
    start_sizes, rest_sizes = weights.cumsum()[:-1], weights[::-1].cumsum()[-2::-1]
    directions = unit(rests)
    with_start, with_prompt = (directions * starts).sum(1), directions @ prompt.meaning
    values, splits = [], []
    for caution in (1.2, 0.4):
        split = int(
            np.argmin(with_start + 0.5 * with_prompt + caution / np.sqrt(rest_sizes) + 0.6 / np.sqrt(start_sizes))
        )
        before, after = slice(split + 1), slice(split + 1, None)
        anchors = np.concatenate([meanings[before][:_ANCHORS], meanings[before][-_ANCHORS:], _ends(prompt)])
        closest = (meanings[after] @ anchors.T).max(1)
        known = _keywords([*prompt.parts, *reply.parts[before]])
        rest = _keywords(reply.parts[after])
        values += [
            *(with_start[split], with_prompt[split], directions[split] @ background, starts[split] @ prompt.meaning),
            *(
                closest.max(),
                _mean(closest, weights[after]),
                _share(rest, known),
                log1p(len(rest - known)),
            ),
            *(log1p(start_sizes[split]), log1p(rest_sizes[split]), np.linalg.norm(rests[split]) / rest_sizes[split]),
            _mean(said[after, _CONTENT], reply.sizes[after]),
            _mean([part.prose for part in reply.parts[after]], reply.sizes[after]),
            reply.sizes[after].sum() / len(reply.sizes[after]) / 20,
        ]
        splits.append(split)
    return Measure(values, min(splits, key=lambda split: with_start[split] + 0.8 / np.sqrt(rest_sizes[split])) + 1)


def _ends(text: Text) -> np.ndarray:
    """The meanings of the first and last passages, or one of zeros for an empty text."""
    meanings = text.meanings if text.parts else text.meaning[None]
    return meanings if len(meanings) <= 2 * _ANCHORS else np.vstack([meanings[:_ANCHORS], meanings[-_ANCHORS:]])


def _mean(values: np.ndarray | Sequence[float], weights: np.ndarray) -> float:
    """`np.average` spends ten times as long on checks as this does in all."""
    return float(weights.dot(values)) / sum(weights.tolist())


def _shares(text: Text, kinds: np.ndarray) -> np.ndarray:
    return np.asarray(text.sizes @ kinds / max(text.sizes.sum(), 1))


def _keywords(parts: Iterable[Passage]) -> frozenset[str]:
    return frozenset().union(*[_stems(part.words) for part in parts])


@lru_cache(maxsize=2**14)
def _stems(words: tuple[str, ...]) -> frozenset[str]:
    return frozenset({word[:5] for word in words if word not in _FUNCTION_WORDS and (len(word) > 2 or word.isdigit())})


def _grams(words: Sequence[str], size: int) -> Iterable[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(size)), strict=False)


@lru_cache(maxsize=256)  # In a log, each reply is in the history of the next ones.
def _words_and_grams(text: str) -> tuple[frozenset[str], frozenset[tuple[str, ...]]]:
    words = words_of(text)
    return frozenset(words), frozenset(_grams(words, 3)) or frozenset([tuple(words)])


def _share(items: Set[object], among: Set[object]) -> float:
    return len(items & among) / max(len(items), 1)


def _longest_run(items: Iterable[str]) -> int:
    return max((len(list(run)) for _, run in groupby(items)), default=1)


def _logit(chance: float) -> float:
    chance = min(max(float(chance), 1e-3), 1 - 1e-3)
    return log(chance / (1 - chance))
