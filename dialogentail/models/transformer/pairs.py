"""Turns a history and a reply into token ids that fit a model."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tokenizers import Tokenizer

from dialogentail.errors import InputError
from dialogentail.models.nli import Pair

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

AnyTokenizer: TypeAlias = "Tokenizer | PreTrainedTokenizerBase"
Ids = tuple[int, ...]


class Tokens(NamedTuple):
    """One input of a network, special tokens included."""

    ids: Ids
    type_ids: Ids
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


class TextTokenizer:
    """The ids of texts, without special tokens."""

    def __init__(self, tokenizer: AnyTokenizer) -> None:
        self._tokenizer: Any = tokenizer
        # The Rust tokenizer is several times quicker when called directly, and lets other threads run meanwhile.
        self._backend: Tokenizer | None
        if isinstance(tokenizer, Tokenizer):
            self._backend = tokenizer
        elif backend := copy.deepcopy(getattr(tokenizer, "backend_tokenizer", None)):
            backend.encode_special_tokens = tokenizer.split_special_tokens
            self._backend = backend
        else:
            self._backend = None
        if self._backend:
            self._backend.no_padding()
            self._backend.no_truncation()

    def __call__(self, texts: Sequence[str]) -> list[Ids]:
        if self._backend:
            return [tuple(each.ids) for each in self._backend.encode_batch_fast(list(texts), add_special_tokens=False)]
        return [tuple(self._tokenizer.encode(text, add_special_tokens=False, verbose=False)) for text in texts]

    def sample(self, text: str, second: str | None = None) -> tuple[Tokens, list[int]]:
        """One text or a pair as the model takes it, and the places of the tokens that are not special."""
        if isinstance(self._tokenizer, Tokenizer):
            encoding = self._tokenizer.encode(text, second)
            ids, types, special = encoding.ids, encoding.type_ids, encoding.special_tokens_mask
        else:
            fields = self._tokenizer(text, second, return_special_tokens_mask=True)
            ids, special = fields["input_ids"], fields["special_tokens_mask"]
            types = fields.get("token_type_ids", [0] * len(ids))
        return Tokens(tuple(ids), tuple(types)), [index for index, is_special in enumerate(special) if not is_special]


class PairTokenizer:
    """Encodes pairs as the tokenizer would, but cuts the oldest history first."""

    def __init__(self, tokenizer: AnyTokenizer, max_length: int, separator: str = " ") -> None:
        self._tokenize = TextTokenizer(tokenizer)
        self._separator = separator

        # One sample shows where this model puts its special tokens, and which segment ids it expects.
        (ids, types, _), text = self._tokenize.sample("a", "a")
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
        distinct = list({*histories, *replies})
        ids = dict(zip(distinct, self._tokenize(distinct), strict=True))
        return [self._join(ids[history], ids[reply]) for history, reply in zip(histories, replies, strict=True)]

    def _join(self, history: Ids, reply: Ids) -> Tokens:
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
