"""The dialogues and ratings that the judges learn from, less all that overlaps a report set, and what is held out."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from random import Random

from dialogentail.datasets.agent_logs import load_log
from dialogentail.datasets.corpora import load_corpus
from dialogentail.datasets.overlap import MIN_SHARED_LENGTH, RatedTurns, turn_key
from dialogentail.datasets.rated import ALL_REPORT_SETS, FIT_SETS, RatedSet, load_rated
from dialogentail.dialogue import Example
from dialogentail.models.judge.exchange import Exchange
from dialogentail.models.judge.heads import FOLDS

HELD_OUT = -1

# How many dialogues are taken from each corpus: encoding them is most of a run's time. All have permissive terms.
CHAT_CORPORA = {"convai2": 700, "topical-chat": 450, "synthetic-persona-chat": 350, "casino": 150}
ASSISTANT_CORPORA = {"dolly": 1500, "deepseek-answers": 263, "hh-harmless": 800, "sgd": 500}
HELD_OUT_CORPORA = {"mtrag": 100, "multiwoz": 60, "taskmaster": 120}
_ENGLISH, _GERMAN = "bcontrast-en-train", "bcontrast-de-train"
AGENT_LOGS = {"botbots-train": 128, "glaive-train": 150, _ENGLISH: 100}
FOREIGN_LOGS = {_GERMAN: 100, "glaive-zh-train": 150, "kdconv-train": 30}
THRESHOLD_LOGS = {"tau-bench-fit": 100, "botbots-fit": 64}
"""Never learned from: they say how sure a detector must be."""

PERMISSIVE_RATINGS = ("dbdc3-dev", "halie", "oasst1", "tulu", "tulu-pairs", "pandalm", "hh-helpful")
RATED_ANSWERS = ("oasst1", "tulu", "tulu-pairs", "pandalm", "hh-helpful")
"""Answers to instructions, where raters are known to reward length."""
RATED_CHAT = ("dbdc3-dev", "halie")

# The best rated replies of these sets also serve as sound ones: the lowest rating taken, and whether they are held out.
_SOUND_RATINGS = {"oasst1": (0.6, False), "hh-helpful": (1.0, False), "dbdc3-dev": (0.75, False), "tulu": (1.0, True)}
_ONE_RATED_CONVERSATION_IN = 5
_FEWEST = 12  # of a corpus's dialogues or a set's conversations, however small a trial is


@dataclass(frozen=True, slots=True)
class Sample:
    """An exchange to learn from. A sound one has no `fault`; a rated one has a `rating` from 0 to 1.

    `refuses` is None where we do not know.
    """

    exchange: Exchange
    source: str
    fold: int
    fault: str | None = None
    rating: float | None = None
    refuses: bool | None = None


@dataclass(frozen=True, slots=True)
class Ratings:
    """A rated set. In a set of `pairs`, rows 2i and 2i + 1 were compared."""

    name: str
    samples: list[Sample]
    pairs: bool = False


class Sources:
    """A `share` of each corpus and fit set."""

    def __init__(self, share: float = 1.0) -> None:
        self._share = share
        self._report_turns = RatedTurns(ALL_REPORT_SETS)
        # A network that had seen the true replies of these would look too good on their ratings.
        self._fit_turns = RatedTurns(FIT_SETS)
        self.ratings = [self._ratings(load_rated(name)) for name in (*PERMISSIVE_RATINGS, *FIT_SETS)]

    def turns(self) -> list[Sample]:
        """Every turn of the training corpora, the user's too, as a reply to those before it."""
        corpora = CHAT_CORPORA | ASSISTANT_CORPORA
        return [sample for name, count in corpora.items() for sample in self._replies(name, count, step=1)]

    def assistant_replies(self) -> list[Sample]:
        """Sound replies in the assistant's place. Those of the held-out corpora are in no fold."""
        corpora = ASSISTANT_CORPORA | HELD_OUT_CORPORA
        replies = [sample for name, count in corpora.items() for sample in self._replies(name, count, step=2)]
        for rated in self.ratings:
            lowest, held_out = _SOUND_RATINGS.get(rated.name, (2.0, False))
            replies += [
                Sample(sample.exchange, rated.name, HELD_OUT if held_out else sample.fold)
                for sample in rated.samples
                if (sample.rating or 0) >= lowest and (held_out or sample.fold != HELD_OUT)
            ]
        return [*replies, *self.logs(AGENT_LOGS)]

    def logs(self, counts: Mapping[str, int]) -> list[Sample]:
        """The replies of each log's first conversations."""
        return [s for name, count in counts.items() for chat in self._chats(name, count).values() for s in chat]

    def translations(self) -> tuple[list[Sample], list[Sample]]:
        """The same replies in English and in German."""
        english, german = self._chats(_ENGLISH, AGENT_LOGS[_ENGLISH]), self._chats(_GERMAN, FOREIGN_LOGS[_GERMAN])
        both = [name for name in english if len(english[name]) == len(german.get(name, ()))]
        return [s for name in both for s in english[name]], [s for name in both for s in german[name]]

    def _chats(self, name: str, count: int) -> dict[str, list[Sample]]:
        """By their ids, from which the folds follow, so that a translation is in the fold of its original."""
        logged = [(key, list(chat)) for key, chat in groupby(load_log(name), attrgetter("conversation_id"))]
        chats = {}
        for key, chat in logged[: max(round(count * self._share), _FEWEST)]:
            fold = HELD_OUT if name in THRESHOLD_LOGS else _fold(key)
            if not self._report_turns.overlaps(chat[-1]):
                chats[key] = [Sample(Exchange.of(e.history, e.response, e.system_prompt), name, fold) for e in chat]
        return chats

    def _replies(self, name: str, count: int, step: int) -> Iterator[Sample]:
        dialogues = list(dict.fromkeys(dialogue.turns for dialogue in load_corpus(name)))
        Random(0).shuffle(dialogues)
        left = max(round(count * self._share), _FEWEST)
        for turns in dialogues:
            if not (len(turns) > 1 and all(turns)):
                continue
            if self._report_turns.shares_turn(turns) or self._fit_turns.shares_turn(turns):
                continue
            fold = HELD_OUT if name in HELD_OUT_CORPORA else _fold(_identity(turns, " ".join(turns)))
            for place in range(1, len(turns), step):
                yield Sample(Exchange(turns[place], turns[place - 1], turns[: place - 1][::-1]), name, fold)
            if not (left := left - 1):
                return

    def _ratings(self, rated: RatedSet) -> Ratings:
        assert rated.scale is not None
        low, high = rated.scale
        pairs = rated.kind == "pairs"
        groups = list(zip(rated.examples[::2], rated.examples[1::2], strict=True)) if pairs else zip(rated.examples)
        usable = [group for group in groups if all(map(self._is_usable, group))]
        samples = []
        for group in usable[:: min(round(1 / self._share), len(usable) // (5 * _FEWEST))]:
            first = group[0]
            key = _identity(first.turns, first.conversation_id)
            # The 2019-style sets state no terms, so they only measure.
            fold = HELD_OUT if rated.name in FIT_SETS or _hash(key) % _ONE_RATED_CONVERSATION_IN == 0 else _fold(key)
            samples += [
                Sample(Exchange.of(row.history, row.response), rated.name, fold, rating=(rating - low) / (high - low))
                for row in group
                if (rating := row.rating) is not None
            ]
        return Ratings(rated.name, samples, pairs)

    def _is_usable(self, row: Example) -> bool:
        has_text = row.response.strip() and any(turn.strip() for turn in row.turns)
        return bool(has_text) and row.rating is not None and not self._report_turns.overlaps(row)


def fold_of_wording(text: str) -> int:
    """One model-written line in eight is held out."""
    return HELD_OUT if _hash(text) % 8 == 0 else _fold(text)


def _identity(turns: Sequence[str], otherwise: str) -> str:
    """The opening turn, if it is long enough to be one conversation's own: several sets answer the same prompts."""
    return turns[0] if len(turn_key(turns[0])) >= MIN_SHARED_LENGTH else otherwise


def _fold(text: str) -> int:
    return _hash(text) // 40 % FOLDS


def _hash(text: str) -> int:
    return zlib.crc32((turn_key(text) or text).encode())
