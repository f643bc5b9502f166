"""The parts of a history that a reply is scored against: the whole, and each of the last turns."""

from collections.abc import Iterator, Sequence

from dialogentail.dialogue import Example


def part_names(metric: str, last_turns: int) -> list[str]:
    """The column of each part: `metric` for the whole history, ``<metric>_turn1`` for the last turn, and so on."""
    return [metric, *(f"{metric}_turn{back}" for back in range(1, last_turns + 1))]


def parts(examples: Sequence[Example], names: Sequence[str]) -> Iterator[tuple[int, str, tuple[str, ...]]]:
    """The example's index, the name and the turns of each part that can be scored: it and the reply hold text."""
    whole, *by_turn = names
    for index, example in enumerate(examples):
        turns = example.turns
        if not example.response.strip() or not any(turn.strip() for turn in reversed(turns)):
            continue
        yield index, whole, turns
        for name, turn in zip(by_turn, reversed(turns), strict=False):
            if turn.strip():
                yield index, name, (turn,)
