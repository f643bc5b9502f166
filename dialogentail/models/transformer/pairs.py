"""Turns a history and a reply into token ids that fit a model."""

import copy
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from dialogentail.errors import InputError
from dialogentail.models.nli import Pair

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


class Tokens(NamedTuple):
    """One input of a network, special tokens included."""

    ids: tuple[int, ...]
    type_ids: tuple[int, ...]
    truncated: bool = False


def recent_turns(turns: Sequence[str], max_words: int) -> tuple[tuple[str, ...], bool]:
    """The turns that hold the last `max_words` words, and whether any word is left out. Older turns are never read.

    >>> recent_turns(["a b", "c d e", "f"], 3)
    (('d e', 'f'), True)
    """
    kept: list[str] = []
    for turn in reversed(turns):
        words = turn.rsplit(maxsplit=max_words)
        if len(words) > max_words:
            if max_words:
                kept.append(turn[turn.index(words[0]) + len(words[0]) :].lstrip())
            return tuple(reversed(kept)), True
        if words:
            kept.append(turn)
            max_words -= len(words)
    return tuple(reversed(kept)), False


class PairTokenizer:
    """Encodes pairs as the tokenizer would, but tokenizes each distinct text once and cuts the oldest history first."""

    def __init__(self, tokenizer: "PreTrainedTokenizerBase", max_length: int, separator: str = " ") -> None:
        self._tokenizer = tokenizer
        self._separator = separator
        # The Rust tokenizer is several times quicker when called directly, and lets other threads run meanwhile.
        self._backend = copy.deepcopy(getattr(tokenizer, "backend_tokenizer", None))
        if self._backend:
            self._backend.no_padding()
            self._backend.no_truncation()
            self._backend.encode_special_tokens = tokenizer.split_special_tokens

        # One sample shows where this model puts its special tokens, and which segment ids it expects.
        sample = tokenizer("a", "a", return_special_tokens_mask=True)
        ids = tuple(sample["input_ids"])
        types = tuple(sample.get("token_type_ids", [0] * len(ids)))
        text = [index for index, special in enumerate(sample["special_tokens_mask"]) if not special]
        first, second = text[: len(text) // 2], text[len(text) // 2 :]
        gaps = slice(first[0]), slice(first[-1] + 1, second[0]), slice(second[-1] + 1, None)
        self._special = [Tokens(ids[gap], types[gap]) for gap in gaps]
        self._history_type, self._reply_type = (types[first[0]],), (types[second[0]],)

        special_count = len(ids) - len(text)
        self._room = max_length - special_count
        if self._room < 2:
            raise InputError(
                f"a length of {max_length} tokens leaves no room for text",
                remedy=f"Give a length of {special_count + 2} or more",
            )

    def encode(self, pairs: Sequence[Pair]) -> list[Tokens]:
        # Every word is at least one token, so words beyond the room could never be read.
        histories = [self._separator.join(recent_turns(turns, self._room + 1)[0]) for turns, _ in pairs]
        replies = [reply for _, reply in pairs]
        ids = self._tokenize({*histories, *replies})
        return [self._join(ids[history], ids[reply]) for history, reply in zip(histories, replies, strict=True)]

    def _tokenize(self, distinct: Iterable[str]) -> dict[str, tuple[int, ...]]:
        texts = list(distinct)
        if self._backend:
            rows = [encoding.ids for encoding in self._backend.encode_batch_fast(texts, add_special_tokens=False)]
        else:
            rows = [self._tokenizer.encode(text, add_special_tokens=False, verbose=False) for text in texts]
        return dict(zip(texts, map(tuple, rows), strict=True))

    def _join(self, history: tuple[int, ...], reply: tuple[int, ...]) -> Tokens:
        truncated = len(history) + len(reply) > self._room
        if truncated:
            # A reply that leaves no room at all has to give way, or it would be judged against nothing.
            history_room = self._room - len(reply) if len(reply) < self._room else max(self._room // 4, 1)
            history = history[-history_room:]
            reply = reply[: self._room - len(history)]
        start, middle, end = self._special
        return Tokens(
            start.ids + history + middle.ids + reply + end.ids,
            (start.type_ids + self._history_type * len(history) + middle.type_ids)
            + (self._reply_type * len(reply) + end.type_ids),
            truncated,
        )
