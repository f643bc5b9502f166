"""A conversation so far: its turns, sources and system prompt, which grow message by message."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from dialogentail.dialogue import Generation, Prefix, Source, Turn
from dialogentail.logs.columns import Record
from dialogentail.logs.generation import PLAIN
from dialogentail.logs.sources import UNPLACED

T = TypeVar("T")


class Message(NamedTuple):
    """A turn, or None where the user saw nothing. `sources` came before it, and `calls` after it."""

    turn: Turn | None
    sources: Sequence[Source] = ()
    calls: Sequence[Source] = ()
    generation: Generation = PLAIN
    record: Record | None = None  # that it was read from

    @property
    def is_spoken(self) -> bool:
        return self.turn is not None and self.turn.role != "system"

    def with_sources(self, found: Sequence[Source]) -> "Message":
        """A message's words may rest on its results, but not on the calls that end it."""
        if not found:
            return self
        every = [*found, *self.sources, *self.calls]
        end = max((place + 1 for place, source in enumerate(every) if source.kind != "call"), default=0)
        return self._replace(sources=every[:end], calls=list(dict.fromkeys(every[end:])))


class Context(NamedTuple):
    history: Sequence[Turn] = ()
    sources: Sequence[Source] = ()
    system_prompt: str | None = None

    def then(self, messages: Iterable[Message]) -> "Context":
        """This after `messages`. Contexts that follow each other share their lists, so reading takes linear time."""
        history, sources, prompt = self
        turns: list[Turn] = []
        for turn, before, calls, _, _ in messages:
            if before:
                sources = _placed(sources, before, len(history) + len(turns))
            if turn is not None and turn.content:
                if turn.role == "system":
                    prompt = joined_prompts(prompt, turn.content)
                else:
                    turns.append(turn)
            if calls:
                sources = _placed(sources, calls, len(history) + len(turns))
        return Context(_longer(history, turns) if turns else history, sources, prompt)

    def knowing(self, sources: Sequence[Source]) -> "Context":
        return self.then([Message(None, sources)]) if sources else self


def spoken_turns(messages: Iterable[Message]) -> list[Turn]:
    return [turn for turn, _, _, _, _ in messages if turn is not None and turn.role != "system"]


def joined_prompts(first: str | None, second: str | None) -> str | None:
    """A prompt that is said again is not added again."""
    if not (first and second):
        return first or second or None
    return first if f"\n{second}\n" in f"\n{first}\n" else f"{first}\n{second}"


def _placed(sources: Sequence[Source], added: Sequence[Source], after: int) -> Sequence[Source]:
    placed = list(sources[-2:])
    known = len(placed)
    for source in added:
        if source.after == UNPLACED:
            # A result with no name answers the call before it, if there is only one.
            calls = [one.kind == "call" for one in placed[-2:]]
            is_answer = source.kind == "result" and calls in ([True], [False, True])
            name = source.name or (placed[-1].name if is_answer else None)
            source = Source(source.kind, source.text, name, after, source.failed)
        placed.append(source)
    return _longer(sources, placed[known:])


def _longer(items: Sequence[T], added: Sequence[T]) -> Sequence[T]:
    if type(items) is Prefix:
        return items.then(*added)
    return Prefix([*items, *added]) if items else tuple(added)
