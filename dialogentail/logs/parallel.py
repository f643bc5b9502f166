"""Parallel text files: line n of each is about the same response."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, display_name, read_lines
from dialogentail.logs.context import Context
from dialogentail.logs.fields import Details
from dialogentail.logs.messages import Decoder, split_turns
from dialogentail.logs.reading import DEFAULT_OPTIONS, ReadOptions
from dialogentail.logs.response_file import split_history
from dialogentail.logs.responses import Answer
from dialogentail.logs.values import Notation


def read_parallel(
    contexts: StrPath | None,
    responses: StrPath,
    references: StrPath | Sequence[StrPath] | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> Iterator[Example]:
    """An example for each line. Tabs separate a context's turns; each file of `references` adds one reference."""
    for flag in ("columns", "format", "sheet", "assistant_roles", "generator_types"):
        if getattr(options, flag):
            raise InputError(f"--{flag} does not apply to parallel files", remedy="Leave it out")
    decoder = Decoder(Notation(), keep_markup=options.keep_markup)
    reference_paths = [references] if isinstance(references, str | os.PathLike) else list(references or ())
    paths = [responses, *reference_paths, *([] if contexts is None else [contexts])]
    if paths.count("-") > 1:
        raise InputError("only one of the parallel files can be stdin", remedy="Name the others by their paths")
    if all(path != "-" and Path(path).is_file() for path in paths):
        # A line too few shifts all later rows, so learn of it before scoring any.
        deque(_aligned(paths, options.encoding), maxlen=0)
    for index, (response, *others) in enumerate(_aligned(paths, options.encoding)):
        turns = () if contexts is None else split_history(others.pop(), display_name(contexts), index + 1)
        context = Context().then(decoder.history([piece for turn in turns for piece in split_turns(turn)]))
        given = tuple(filter(None, map(str.strip, others)))
        answer = Answer([], decoder.reply(response.strip()), Details(references=given), index)
        yield answer.example(answer.context(context))
    decoder.announce(display_name(responses))


def _aligned(paths: Sequence[StrPath], encoding: str | None) -> Iterator[list[str]]:
    lengths = [0] * len(paths)
    given = filled = 0
    for number, row in enumerate(zip_longest(*(read_lines(path, encoding) for path in paths)), start=1):
        lengths = [number if line else length for line, length in zip(row, lengths, strict=True)]
        texts = [line[1] if line else "" for line in row]
        if any(map(str.strip, texts)):
            filled = number
            if all(row):
                # Rows that are blank in every file count only once something follows them.
                yield from ([""] * len(paths) for _ in range(number - given - 1))
                yield texts
                given = number
    if given < filled:
        short, long = (display_name(paths[lengths.index(pick(lengths))]) for pick in (min, max))
        remedy = "Give every file one line for each response, an empty one where there is nothing"
        raise InputError(f"has {min(lengths)} lines, but {long} has {filled}", remedy=remedy, path=short)
