"""What users type for their data: the name of a set, an address or a path."""

import difflib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dialogentail.datasets.download import fetch_url, is_url
from dialogentail.datasets.manifest import identify
from dialogentail.datasets.rated import RATED_SETS, RatedSet, load_rated, read_published
from dialogentail.datasets.rated.paper import paper_judgments, paper_responses
from dialogentail.dialogue import Example
from dialogentail.errors import InputError, located
from dialogentail.formats.examples import ReadOptions, read_examples
from dialogentail.formats.files import StrPath, display_name
from dialogentail.formats.judgments import join_judgments
from dialogentail.formats.score_files.cells import MODEL_LABELLED, MODEL_LABELLED_RATING
from dialogentail.formats.values import Notation, as_ratings

_PAPER_SETS = tuple(name for name, source in RATED_SETS.items() if source.use == "paper")


def load_source(source: StrPath, options: ReadOptions, judgments: StrPath | None = None) -> RatedSet:
    """The examples that `source` means. `judgments`, a path, an address or a paper set's name, replaces its ratings.

    A name wins over a file of the same name, which ``./NAME`` reaches.
    """
    if source in _PAPER_SETS:
        data = RatedSet(str(source), list(read_examples(paper_responses(str(source)), options)))
        judgments = judgments or source
    else:
        found = _resolve(source, options)
        data = found if isinstance(found, RatedSet) else _read_set(found, options)
    if judgments is None:
        return data
    aspect, scale = next(iter(RATED_SETS[str(judgments)].aspects.items())) if judgments in _PAPER_SETS else (None, None)
    return RatedSet(data.name, join_judgments(data.examples, _judgments_path(judgments)), scale, aspect=aspect)


def stream_source(source: StrPath, options: ReadOptions) -> Iterator[Example]:
    """`load_source` for a file of any size: its examples, one at a time."""
    found = load_source(source, options) if source in _PAPER_SETS else _resolve(source, options)
    return iter(examples_to_score(found)) if isinstance(found, RatedSet) else _stream_file(found, options)


def examples_to_score(data: RatedSet) -> list[Example]:
    """A model's ratings say so on every row, and so in any file that the row is written to."""
    return list(map(_marked, data.examples)) if data.model_labelled else data.examples


def _read_set(path: StrPath, options: ReadOptions) -> RatedSet:
    examples = list(_stream_file(path, options))
    if not any(example.extra.get(MODEL_LABELLED) for example in examples):
        return RatedSet(_stem(path), examples)
    return RatedSet(_stem(path), list(map(_unmarked, examples)), model_labelled=True)


def _stream_file(path: StrPath, options: ReadOptions) -> Iterator[Example]:
    for example in read_examples(path, options):
        if not example.ratings and example.extra.get(MODEL_LABELLED_RATING) is not None:
            with located(display_name(path)):
                ratings = as_ratings([example.extra[MODEL_LABELLED_RATING]], Notation(decimal_comma=True))
            example = _marked(replace(example, ratings=ratings))
        yield example


def _marked(example: Example) -> Example:
    return replace(example, extra={**example.extra, MODEL_LABELLED: True, MODEL_LABELLED_RATING: example.rating})


def _unmarked(example: Example) -> Example:
    marks = (MODEL_LABELLED, MODEL_LABELLED_RATING)
    return replace(example, extra={name: value for name, value in example.extra.items() if name not in marks})


def _judgments_path(judgments: StrPath) -> StrPath:
    if judgments in _PAPER_SETS:
        return paper_judgments(str(judgments))
    return fetch_url(str(judgments)) if is_url(str(judgments)) else judgments


def _resolve(source: StrPath, options: ReadOptions) -> RatedSet | StrPath:
    """A set that we know, by its name or by its content, or else the path of the user's own file."""
    if isinstance(source, str) and source in RATED_SETS:
        if options.generator_types:
            raise InputError(f"{source} names its own systems", remedy="Leave out --generator_types")
        return load_rated(source)
    if is_url(str(source)):
        source = fetch_url(str(source))
    elif source != "-" and not Path(source).expanduser().exists():
        close = difflib.get_close_matches(str(source).lower(), RATED_SETS, n=1, cutoff=0.8)
        remedy = f"Did you mean the set {close[0]}? If not, check" if close else "Check"
        raise InputError(
            "no such file or named set", remedy=f"{remedy} the path, or `dialogentail data list`", path=source
        )
    path = Path(source).expanduser()
    known = identify(path)
    return (known and read_published(known, path)) or source


def _stem(path: StrPath) -> str:
    return Path(display_name(path).removesuffix(".gz")).stem
