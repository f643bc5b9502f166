"""What the judge's frozen sentence encoder makes of passages, and of the texts that they form."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dialogentail.errors import InputError
from dialogentail.models.judge.exchange import Exchange, Passage, passages
from dialogentail.models.transformer.backbone import load_backbone
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.encoder import Encoder
from dialogentail.models.transformer.packed import can_pack
from dialogentail.models.transformer.pairs import TextTokenizer, Tokens

Embed = Callable[[Sequence[str]], np.ndarray]

# The reply and its prompt are encoded whole. Of the turns before them, only the openings of the latest are.
_EARLIER_TURNS, _EARLIER_CHARACTERS, _CHARACTERS_A_TURN = 10, 1200, 300
_MAX_TOKENS = 384


class PassageEncoder:
    """Gives each passage two unit vectors side by side: its meaning, from the last layer, and its form.

    Form is from the middle layer, which still knows the order of the words; a sentence encoder's last has forgotten it.
    """

    def __init__(self, source: str, device: str = "auto", fast: bool = False) -> None:
        backbone = load_backbone(find_checkpoint(source))
        if not can_pack(backbone.model):
            raise InputError("is neither a BERT nor a RoBERTa", remedy="Name a sentence encoder that is", path=source)
        self._tokenizer = TextTokenizer(backbone.tokenizer)
        sample, text = self._tokenizer.sample("a")
        self._before, self._after = sample.ids[: text[0]], sample.ids[text[-1] + 1 :]
        self._room = min(_MAX_TOKENS, backbone.max_length) - len(self._before + self._after)
        layers = backbone.model.config.num_hidden_layers
        self._layers = [layers - 1, (layers - 1) // 2]
        self._encoder = Encoder(backbone.model, device, fast)

    def __call__(self, normalized: Sequence[str]) -> np.ndarray:
        """(passages, 2 * hidden)"""
        inputs = (self._before + ids[: self._room] + self._after for ids in self._tokenizer(normalized))
        sequences = [Tokens(ids, (0,) * len(ids)) for ids in inputs]
        means = self._encoder.layer_means(sequences, self._layers)
        return np.hstack([unit(half) for half in np.hsplit(means, 2)])


@dataclass
class Text:
    """The passages of a turn. `rows` are their places in `table`, which holds the vectors of a whole batch."""

    parts: list[Passage]
    rows: list[int]
    table: np.ndarray

    @cached_property
    def vectors(self) -> np.ndarray:
        return self.table[self.rows]

    @property
    def meanings(self) -> np.ndarray:
        return self.vectors[:, : self.table.shape[1] // 2]

    @cached_property
    def sizes(self) -> np.ndarray:
        """In words, and at least 1."""
        return np.array([max(len(part.words), 1) for part in self.parts], np.float32)

    @cached_property
    def words(self) -> list[str]:
        return [word for part in self.parts for word in part.words]

    @cached_property
    def summary(self) -> np.ndarray:
        """Meaning and form of the whole, in which a passage weighs as much as it has words. Zero for no passage."""
        return unit((self.sizes @ self.vectors).reshape(2, -1)).ravel()

    @property
    def meaning(self) -> np.ndarray:
        return self.summary[: len(self.summary) // 2]


@dataclass
class Reading:
    """An `Exchange` with its vectors. `earlier` has at least two texts, which are empty where there was no turn."""

    exchange: Exchange
    reply: Text
    prompt: Text
    earlier: list[Text]

    @cached_property
    def background(self) -> np.ndarray:
        """A summary of the turns before the prompt, the latest weighing most."""
        total = np.add.reduce([0.8**back * text.summary for back, text in enumerate(self.earlier)])
        return unit(total.reshape(2, -1)).ravel()


def read(exchanges: Sequence[Exchange], embed: Embed) -> list[Reading]:
    """Each distinct passage is encoded once."""
    split: dict[str, list[Passage]] = {}
    layouts = []
    for exchange in exchanges:
        whole = [exchange.reply, exchange.prompt]
        openings = [text[: 2 * _CHARACTERS_A_TURN] for text in exchange.earlier[:_EARLIER_TURNS]]
        split |= {text: passages(text) for text in (*whole, *openings) if text not in split}
        earlier = _within_budget(split[text] for text in openings)
        layouts.append([*(split[text] for text in whole), *earlier, *[[]] * (2 - len(earlier))])
    keys = dict.fromkeys(part.normalized for layout in layouts for parts in layout for part in parts)
    table, row_of = embed(list(keys)), {key: row for row, key in enumerate(keys)}
    readings = []
    for exchange, layout in zip(exchanges, layouts, strict=True):
        reply, prompt, *texts = (Text(parts, [row_of[part.normalized] for part in parts], table) for parts in layout)
        readings.append(Reading(exchange, reply, prompt, texts))
    return readings


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each along the last axis, scaled to length 1; zero stays zero."""
    return np.asarray(vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[..., None], 1e-9))


def _within_budget(turns: Iterable[list[Passage]]) -> list[list[Passage]]:
    kept, room = [], _EARLIER_CHARACTERS
    for parts in turns:
        if room <= 0:
            break
        kept.append([*parts[:1], *(part for part in parts[1:] if part.end <= _CHARACTERS_A_TURN)])
        room -= sum(part.end - part.start for part in kept[-1])
    return kept
