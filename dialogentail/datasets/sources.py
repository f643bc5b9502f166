"""What users give for their data: the name of a set, an address, a path, or from Python the rows themselves."""

import difflib
import logging
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dialogentail.datasets.download import fetch_url, is_url
from dialogentail.datasets.rated import (
    GROUPS,
    RATED_SETS,
    RatedSet,
    aspect_in_file,
    aspect_name,
    expand_set_names,
    load_rated,
    read_copy,
    set_of_copy,
)
from dialogentail.datasets.rated.paper import paper_judgments, paper_responses
from dialogentail.dialogue import Example
from dialogentail.errors import InputError, located
from dialogentail.io.files import StrPath, display_name
from dialogentail.io.score_cells import MODEL_LABELLED, MODEL_LABELLED_RATING
from dialogentail.logs.fields import Tally
from dialogentail.logs.folders import expanded, is_many
from dialogentail.logs.in_memory import InMemory, Input
from dialogentail.logs.judgments import join_judgments
from dialogentail.logs.reading import FILE, ReadOptions, read_examples, read_records
from dialogentail.logs.unanswered import with_unanswered
from dialogentail.logs.values import Notation, as_ratings

logger = logging.getLogger(__name__)

Log = Input | Sequence[StrPath]  # several paths are one log

_PAPER_SETS = tuple(name for name, source in RATED_SETS.items() if source.use == "paper")
_NO_OPTIONS = vars(ReadOptions())
_ALWAYS_HEEDED = frozenset({"skip_bad_rows"})  # named data has no bad rows
_RATING_MEANS = {
    "pairs": "a reply's rating is 1 if people preferred it to the other of its pair, and 0 if not",
    "conversations": "a reply's rating is that of its whole conversation",
}


def load_source(source: Input, options: ReadOptions, judgments: StrPath | None = None) -> RatedSet:
    """The examples that `source` means, for work that takes a rating to be of its own reply.

    `judgments`, a path, an address or a paper set's name, replaces the ratings. A name wins over a file of the same
    name, which ``./NAME`` reaches.
    """
    data = _load(source, options, judgments=judgments)
    if not data.rates_replies:
        cause = f"{data.name} has no rating of each reply: {_RATING_MEANS[data.kind]}"
        raise InputError(cause, remedy=f"Run `dialogentail benchmark {data.name}`, or choose another set")
    return data


def load_rated_sources(names: Sequence[Input], options: ReadOptions, aspect: str | None = None) -> list[RatedSet]:
    """Sets of any kind, groups of them, files and addresses. In a user's file, `aspect` names the rating's column."""
    sources = [each for name in names for each in (expand_set_names([name]) if isinstance(name, str) else [name])]
    if aspect:
        sources = _rated_for(aspect, sources, asked_for=names)
        if "rating" in options.columns and not any(map(_named_set, sources)):
            raise InputError("--aspect and --columns both name the rating", remedy="Leave one out")
    sets: dict[str, RatedSet] = {}
    for source, own_options in options_by_source(sources, options).items():
        data = _load(source, own_options, aspect=aspect)
        if not any(example.ratings for example in data.examples):
            remedy = "Add a rating column, or name it: --columns rating=NAME"
            raise InputError("has no ratings", remedy=remedy, path=str(source))
        if data.name in sets:
            raise InputError(f"is the second set called {data.name!r}", remedy="Rename one", path=str(source))
        sets[data.name] = data
    return list(sets.values())


def stream_source(log: Log, options: ReadOptions, tally: Tally | None = None) -> Iterator[Example]:
    """The examples of a set, or of files of any size, one at a time.

    Conversations that end unanswered are listed in `tally` or, if there is none, noted on the examples.
    """
    source = _locate(log)
    if isinstance(source, list) or not _named_set(source):
        if tally:
            return _stream_own(source, options, tally)
        tally = Tally()
        return with_unanswered(_stream_own(source, options, tally), tally.unanswered)
    data = _load(source, options)
    if not data.rates_replies:
        logger.info("In %s, %s. `dialogentail benchmark` judges metrics by that.", data.name, _RATING_MEANS[data.kind])
    return iter(examples_to_score(data))


def log_files(log: Log) -> list[str] | None:
    """The files of several paths, a folder or a glob, in reading order; None for one file, address, set or table."""
    if isinstance(log, InMemory):
        return None
    paths = [log] if isinstance(log, str | os.PathLike) else list(log)
    if not paths:
        raise InputError("no file is named", remedy="Give a path, a folder or a glob")
    named = [str(path) for path in paths if path in RATED_SETS or is_url(str(path))]
    if len(paths) == 1 and (named or not is_many(paths[0]) or _named_set(paths[0])):
        return None
    if named:
        raise InputError("cannot be read together with other files", remedy="Give it alone", path=named[0])
    return expanded(paths)


def options_by_source(sources: Sequence[Input], options: ReadOptions) -> dict[Input, ReadOptions]:
    """A reading flag goes to the sources that can heed it. If none can, all keep it, and so refuse it."""
    heeded = {source: _heeded_options(source) for source in sources}
    by_any = frozenset[str]().union(*heeded.values())
    return {
        source: replace(options, **{name: _NO_OPTIONS[name] for name in by_any - own}) for source, own in heeded.items()
    }


def refuse_reading_flags(name: str, options: ReadOptions, heeded: Collection[str] = _ALWAYS_HEEDED) -> None:
    """Named data has one layout, so what a user says of its layout would be ignored."""
    for option, value in vars(options).items():
        if option not in heeded and value and value != _NO_OPTIONS[option]:
            aspect = "rating" in options.columns and name in RATED_SETS
            remedy = f"Leave out --{option}" + "; `benchmark --aspect` chooses another of its ratings" * aspect
            raise InputError(
                f"{name} is named data with a layout of its own, so --{option} cannot apply", remedy=remedy
            )


def examples_to_score(data: RatedSet) -> list[Example]:
    """A model's ratings say so on every row, and so in any file that the row is written to."""
    return list(map(_marked, data.examples)) if data.model_labelled else data.examples


def _read_set(source: Input | list[str], options: ReadOptions, name: str) -> RatedSet:
    examples = list(_stream_own(source, options))
    if not any(example.extra.get(MODEL_LABELLED) for example in examples):
        return RatedSet(name, examples)
    return RatedSet(name, list(map(_unmarked, examples)), model_labelled=True)


def _stream_own(source: Input | list[str], options: ReadOptions, tally: Tally | None = None) -> Iterator[Example]:
    if isinstance(source, InMemory):
        examples = read_records(source.records(options.columns), options, tally, name=source.name)
    else:
        examples = read_examples(source, options, tally)
    for example in examples:
        if not example.ratings and example.extra.get(MODEL_LABELLED_RATING) is not None:
            with located(str(example.extra[FILE]) if isinstance(source, list) else display_name(str(source))):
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


def _load(
    given: Input, options: ReadOptions, *, judgments: StrPath | None = None, aspect: str | None = None
) -> RatedSet:
    source = _locate(given)
    if isinstance(source, list) or not (name := _named_set(source)):
        columns = {"rating": aspect, **options.columns} if aspect else options.columns
        data = _read_set(
            source, replace(options, columns=columns), _stem(given if isinstance(source, list) else source)
        )
    else:
        refuse_reading_flags(name, options, _heeded_options(source))
        if name in _PAPER_SETS:
            aspect_in_file(name, aspect)  # to refuse any but the one that the paper rated
            data = RatedSet(name, list(read_examples(paper_responses(name), options)))
            judgments = judgments or name
        else:
            data = (
                load_rated(name, aspect) if source == name else read_copy(name, Path(str(source)).expanduser(), aspect)
            )
    if judgments is None:
        return data
    rated, scale = next(iter(RATED_SETS[str(judgments)].aspects.items())) if judgments in _PAPER_SETS else (None, None)
    return RatedSet(data.name, join_judgments(data.examples, _judgments_path(judgments)), scale, aspect=rated)


def _locate(log: Log) -> Input | list[str]:
    """A set's name, a path that exists, the files of one log, or rows."""
    if files := log_files(log):
        return files
    source = log if isinstance(log, str | os.PathLike | InMemory) else log[0]
    if isinstance(source, InMemory):
        return source
    if is_url(str(source)):
        return fetch_url(str(source))
    if source in RATED_SETS or source == "-" or Path(source).expanduser().exists():
        return source
    if members := GROUPS.get(str(source)):
        raise InputError(
            f"{source} is a group of sets, and one set is needed", remedy=f"Name one of {', '.join(members)}"
        )
    close = difflib.get_close_matches(str(source).lower(), [*RATED_SETS, *GROUPS], n=1, cutoff=0.8)
    remedy = f"Did you mean the set {close[0]}? If not, check" if close else "Check"
    raise InputError("no such file or named set", remedy=f"{remedy} the path, or `dialogentail data list`", path=source)


def _named_set(source: Input) -> str | None:
    """The set that we know `source` to be, by its name or by its content."""
    if isinstance(source, str) and source in RATED_SETS:
        return source
    return None if isinstance(source, InMemory) or is_url(str(source)) else set_of_copy(Path(source).expanduser())


def _heeded_options(source: Input) -> frozenset[str]:
    if source in _PAPER_SETS:
        return _ALWAYS_HEEDED | {"generator_types"}
    return _ALWAYS_HEEDED if _named_set(source) else frozenset(_NO_OPTIONS)


def _rated_for(aspect: str, sources: Sequence[Input], asked_for: Collection[Input]) -> list[Input]:
    """A group gives those of its sets that rate `aspect`. A set that is named stays, to be refused if it does not."""
    rated = {str(s): list(map(aspect_name, RATED_SETS[str(s)].aspects)) for s in sources if s not in asked_for}
    lacking = [name for name, aspects in rated.items() if aspect_name(aspect) not in aspects]
    if len(lacking) == len(sources):
        choices = dict.fromkeys(each for aspects in rated.values() for each in aspects)
        raise InputError(f"none of the sets is rated for {aspect!r}", remedy=f"Choose from {', '.join(choices)}")
    if lacking:
        logger.info("Left out, since they are not rated for %s: %s.", aspect, ", ".join(lacking))
    return [source for source in sources if source not in lacking]


def _stem(source: Input) -> str:
    return source.name if isinstance(source, InMemory) else Path(display_name(source).removesuffix(".gz")).stem
