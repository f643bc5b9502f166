"""What the judge's frozen sentence encoder makes of passages, and of the texts and exchanges that they form."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F

from dialogentail.errors import InputError
from dialogentail.models.judge.exchange import Exchange, Passage, passages
from dialogentail.models.judge.wording import Text
from dialogentail.models.transformer.backbone import load_backbone
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.encoder import Encoder
from dialogentail.models.transformer.packed import can_pack
from dialogentail.models.transformer.pairs import TextTokenizer, Tokens

Embed = Callable[[Sequence[str]], np.ndarray]
"""From passages to unit vectors: (passages, views, hidden). The first view is the meaning."""

ANCHORS = 16
"""How many passages at each end of a text others are compared with one by one, so that the cost stays linear."""

# The reply and its prompt are encoded whole. Of the turns before them, only the openings of the latest are.
_EARLIER_TURNS, _EARLIER_CHARACTERS, _CHARACTERS_A_TURN = 10, 1200, 300
_MAX_TOKENS = 384
_PADDED_PASSAGES = 2048  # of a `Reading`, whose vectors should stay in the CPU's cache


class PassageEncoder:
    """Gives each passage its meaning, from the last layer, and its form, from the middle one.

    The middle layer still knows the order of the words, which a sentence encoder's last has forgotten. It knows their
    language too, so a `multilingual` encoder gives only the meaning: what is learned from that holds in any language.
    """

    def __init__(self, source: str, device: str = "auto", fast: bool = False, multilingual: bool = False) -> None:
        backbone = load_backbone(find_checkpoint(source))
        if not can_pack(backbone.model):
            raise InputError("is neither a BERT nor a RoBERTa", remedy="Name a sentence encoder that is", path=source)
        self._tokenizer = TextTokenizer(backbone.tokenizer)
        sample, text = self._tokenizer.sample("a")
        self._before, self._after = sample.ids[: text[0]], sample.ids[text[-1] + 1 :]
        self._room = min(_MAX_TOKENS, backbone.max_length) - len(self._before + self._after)
        last = backbone.model.config.num_hidden_layers - 1
        self._layers = [last] if multilingual else [last, last // 2]
        self._encoder = Encoder(backbone.model, device, fast)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        inputs = (self._before + ids[: self._room] + self._after for ids in self._tokenizer(texts))
        means = self._encoder.layer_means([Tokens(ids, (0,) * len(ids)) for ids in inputs], self._layers)
        return unit(means.reshape(len(texts), len(self._layers), -1))


def remembering(embed: Embed, most: int | None) -> Embed:
    """`embed`, which is spared the latest `most` passages that it has encoded; with None, all of them."""
    recent: dict[str, np.ndarray] = {}

    def remembered(texts: Sequence[str]) -> np.ndarray:
        nonlocal recent
        known = recent  # replaced and never changed, so threads may share it
        if new := [text for text in texts if text not in known]:
            known = known | dict(zip(new, embed(new), strict=True))
            recent = known if most is None else dict(list(known.items())[-most:])
        return np.array([known[text] for text in texts])

    return remembered


class Layout(NamedTuple):
    """The texts of an exchange, by their numbers. `earlier` has at least two, empty where there was no turn."""

    reply: int
    prompt: int
    earlier: list[int]


class Batch:
    """Exchanges with their texts and vectors. Each distinct text is split once, and each distinct passage encoded once.

    Text 0 is empty, and row 0 of `vectors` is zeros.
    """

    def __init__(self, exchanges: Sequence[Exchange], embed: Embed, multilingual: bool = False) -> None:
        self.exchanges, self._multilingual = exchanges, multilingual
        self.texts: list[Text] = []
        self.rows: list[list[int]] = []  # of each text's passages
        self._numbers: dict[tuple[str, bool], int] = {}
        self._row_of: dict[str, int] = {}
        self._number("")
        self.layouts = [Layout(self._number(e.reply), self._number(e.prompt), self._earlier(e)) for e in exchanges]
        encoded = embed(list(self._row_of))
        self.vectors = np.concatenate([np.zeros_like(encoded[:1]), encoded])
        self.meanings = np.ascontiguousarray(self.vectors[:, 0])
        # In a text, a passage weighs as much as it has words.
        self.summaries = _weighted_sums(self.vectors, self.rows, [text.sizes for text in self.texts])

    def readings(self) -> Iterator["Reading"]:
        """Every exchange once, beside others of about its size."""
        counts = list(map(len, self.rows))
        shapes = [(counts[e.reply], counts[e.prompt], sum(map(counts.__getitem__, e.earlier))) for e in self.layouts]
        group: list[int] = []
        widest = 0
        for index in sorted(range(len(shapes)), key=shapes.__getitem__):
            width = sum(shapes[index])
            if group and (len(group) + 1) * max(widest, width) > _PADDED_PASSAGES:
                yield Reading(self, group)
                group, widest = [], 0
            group.append(index)
            widest = max(widest, width)
        yield Reading(self, group)

    def _earlier(self, exchange: Exchange) -> list[int]:
        numbers, room = [], _EARLIER_CHARACTERS
        for turn in exchange.earlier[:_EARLIER_TURNS]:
            numbers.append(self._number(turn[: 2 * _CHARACTERS_A_TURN], opening=len(turn) > _CHARACTERS_A_TURN))
            if (room := room - self.texts[numbers[-1]].characters) <= 0:
                break
        return numbers + [0] * (2 - len(numbers))

    def _number(self, text: str, opening: bool = False) -> int:
        if (number := self._numbers.get((text, opening))) is None:
            parts = passages(text)
            if opening:
                parts[1:] = [part for part in parts[1:] if part.end <= _CHARACTERS_A_TURN]
            number = self._numbers[text, opening] = len(self.texts)
            self.texts.append(Text(parts))
            self.rows.append([self._row_of.setdefault(self._spelling(text, p), len(self._row_of) + 1) for p in parts])
        return number

    def _spelling(self, text: str, part: Passage) -> str:
        """Normalizing is made for English: it would part the vowel signs of Hindi or Thai from their letters."""
        return text[part.start : part.end] if self._multilingual and not part.normalized.isascii() else part.normalized


@dataclass(frozen=True)
class Padded:
    """Some passages of each exchange: (exchanges, width). The last one fills a row, so maxima need no mask."""

    table: np.ndarray
    rows: np.ndarray
    sizes: np.ndarray  # in words; 0 in the filling

    @classmethod
    def of(cls, batch: Batch, texts: Sequence[Sequence[int]]) -> Self:
        """From the numbers of each exchange's texts."""
        rows = [[row for text in some for row in batch.rows[text]] or [0] for some in texts]
        sizes = [[size for text in some for size in batch.texts[text].sizes] for some in texts]
        width = max(map(len, rows))
        return cls(
            batch.meanings,
            np.array([each + each[-1:] * (width - len(each)) for each in rows]),
            np.array([each + [0] * (width - len(each)) for each in sizes], np.float32),
        )

    @cached_property
    def meanings(self) -> np.ndarray:
        """(exchanges, width, hidden)"""
        return self.table.take(self.rows, axis=0)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.asarray((self.sizes > 0).sum(1))

    @cached_property
    def ends(self) -> "Padded":
        """The first and last `ANCHORS` passages."""
        if self.rows.shape[1] <= 2 * ANCHORS:
            return self
        places = np.arange(2 * ANCHORS)
        places = places + (places >= ANCHORS) * np.maximum(self.counts[:, None] - 2 * ANCHORS, 0)
        return Padded(self.table, *(np.take_along_axis(each, places, 1) for each in (self.rows, self.sizes)))

    def cosines(self, other: "Padded") -> np.ndarray:
        """(exchanges, our width, its width)"""
        return np.asarray(self.meanings @ other.meanings.swapaxes(1, 2))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Of (exchanges, width, ...) values, by size; 0 for an empty text."""
        weights = self.sizes / np.maximum(self.sizes.sum(1, keepdims=True), 1)
        return np.asarray(np.einsum("ew,ew...->e...", weights, values))


class Reading:
    """The exchanges at `places` in a batch, as arrays with a row for each, so that numpy is called once for all."""

    def __init__(self, batch: Batch, places: list[int]) -> None:
        self.batch, self.places = batch, places
        self.exchanges = [batch.exchanges[place] for place in places]
        self._layouts = layouts = [batch.layouts[place] for place in places]
        self.replies = [batch.texts[each.reply] for each in layouts]
        self.prompts = [batch.texts[each.prompt] for each in layouts]
        self.earlier = [[batch.texts[number] for number in each.earlier] for each in layouts]
        self.reply = Padded.of(batch, [[each.reply] for each in layouts])
        self.prompt = Padded.of(batch, [[each.prompt] for each in layouts])

        # Summaries: (exchanges, views, hidden). In the background, the latest turns weigh most.
        wholes = np.array([(each.reply, each.prompt, *each.earlier[:2]) for each in layouts]).T
        self.of_reply, self.of_prompt, self.of_own_turn, self.of_previous_prompt = batch.summaries[wholes]
        decay = [0.8**back for back in range(_EARLIER_TURNS)]
        turns = [each.earlier for each in layouts]
        self.background = _weighted_sums(batch.summaries, turns, [decay[: len(each)] for each in turns])

    @cached_property
    def own_turns(self) -> Padded:
        return Padded.of(self.batch, [each.earlier[::2] for each in self._layouts])

    @cached_property
    def earlier_prompts(self) -> Padded:
        return Padded.of(self.batch, [each.earlier[1::2] for each in self._layouts])


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each along the last axis, scaled to length 1; zero stays zero."""
    return np.asarray(vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[..., None], 1e-9))


def _weighted_sums(table: np.ndarray, rows: Sequence[Sequence[int]], weights: Sequence[Sequence[float]]) -> np.ndarray:
    """A unit vector for each list of `rows`; zero for an empty one."""
    sums = F.embedding_bag(
        torch.from_numpy(np.fromiter(chain.from_iterable(rows), np.int64)),
        torch.from_numpy(table).flatten(1),
        torch.from_numpy(np.cumsum([0, *map(len, rows[:-1])])),
        mode="sum",
        per_sample_weights=torch.from_numpy(np.fromiter(chain.from_iterable(weights), np.float32)),
    )
    return unit(sums.numpy().reshape(len(rows), *table.shape[1:]))
