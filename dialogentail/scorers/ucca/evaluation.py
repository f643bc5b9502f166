"""Score guessed parses against their references."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath
from dialogentail.scorers.ucca.graph import Passage
from dialogentail.scorers.ucca.matching import (
    CATEGORIES,
    CONSTRUCTIONS,
    EVAL_TYPES,
    Sides,
    by_category,
    candidates,
    choose_constructions,
    confusion,
    labels_by_key,
)
from dialogentail.scorers.ucca.normalization import normalized
from dialogentail.scorers.ucca.reading import counterparts, read_passages
from dialogentail.scorers.ucca.scores import Counts, Evaluator, Scores, format_confusion, format_scores, format_units
from dialogentail.scorers.ucca.tagging import DEFAULT_SPACY_MODEL, GivenTags, given_tags, spacy_tags

Source = Passage | Sequence[Passage] | StrPath


def evaluate(
    guessed: Any,
    ref: Any,
    converter: Callable[[Any], Source] | None = None,
    verbose: bool = False,
    constructions: str | Iterable[str] | None = None,
    units: bool = False,
    fscore: bool = True,
    errors: bool = False,
    normalize: bool = True,
    eval_type: str | Iterable[str] | None = None,
    ref_yield_tags: Source | None = None,
    *,
    pos_tags: GivenTags | None = None,
    spacy_model: StrPath = DEFAULT_SPACY_MODEL,
) -> Scores:
    """Count the edges that `guessed` shares with `ref`, summed over their passages. No argument is changed.

    Args:
        guessed: A passage, a list of passages, a file or a folder.
        ref: The reference, in any of the same forms.
        converter: Called on `guessed` and on `ref` first, to turn something else into one of those forms.
        verbose: Print a report, whose parts `units`, `fscore` and `errors` choose.
        constructions: What to score besides ``primary``, ``remote`` and ``implicit``.
        units: Report which units match in each passage.
        fscore: Report precision, recall and F1.
        errors: Report which labels were taken for which.
        normalize: Make equivalent annotations equal first.
        eval_type: ``labeled``, ``unlabeled``, ``weak_labeled`` or several of them; by default all.
        ref_yield_tags: Passages whose labels, in place of the reference's, sort edges into ``categories``.
        pos_tags: A universal tag for each token: a list, lists by passage ID, or a JSON file of either.
        spacy_model: The pipeline that tags the reference when a construction needs tags and none are given.
    """
    names = choose_constructions(_listed(constructions))
    eval_types = _choose_eval_types(_listed(eval_type), errors)
    if ref_yield_tags is not None and CATEGORIES not in names:
        raise InputError("ref_yield_tags has no effect without categories", remedy="Add that to the constructions")
    if converter:
        guessed, ref = converter(guessed), converter(ref)
    refs = _passages(ref)

    def paired(source: Source) -> list[Passage]:
        return counterparts(_passages(source), refs, by_id_only=_is_folder(source) or _is_folder(ref))

    guesses = paired(guessed)
    category_sources = [None] * len(refs) if ref_yield_tags is None else paired(ref_yield_tags)
    tag_lists = _tags(refs, names, pos_tags, spacy_model)

    parts = []
    for guess, reference, category_source, tags in zip(guesses, refs, category_sources, tag_lists, strict=True):
        if normalize:
            guess, reference = normalized(guess, reference)
        rows, confused = _compare(guess, reference, category_source, names, tags)
        parts.append(Scores({name: _count(rows, confused, name) for name in eval_types}))
        if verbose and units:
            print(format_units(reference, rows["primary"], eval_types[0]), end="\n\n")
    scores = Scores.aggregate(parts)
    if verbose and errors:
        print(format_confusion(scores), end="\n\n")
    if verbose and fscore:
        print(format_scores(scores))
    return scores


def _compare(
    guess: Passage, ref: Passage, category_source: Passage | None, names: list[str], tags: list[str]
) -> tuple[dict[str, Sides], Counter[tuple[str, str]]]:
    """Both passages' edges in each row of the result, and the confusion of their primary labels."""
    tags_by_position = dict(zip(ref.tokens, tags, strict=False))  # empty if no construction reads them
    guessed_edges, ref_edges = (candidates(passage, ref, tags_by_position) for passage in (guess, ref))
    edges = {
        name: [list(filter(CONSTRUCTIONS[name].includes, side)) for side in (guessed_edges, ref_edges)]
        for name in names
        if name != CATEGORIES
    }
    rows = {name: Sides(*map(labels_by_key, sides)) for name, sides in edges.items()}
    if CATEGORIES in names:
        categories = labels_by_key(candidates(category_source, ref, {}) if category_source else ref_edges)
        rows = by_category(guessed_edges, ref_edges, categories) | rows
    return rows, confusion(*edges["primary"])


def _count(rows: dict[str, Sides], confused: Counter[tuple[str, str]], eval_type: str) -> Evaluator:
    results = {
        name: Counts(len(sides.matches(eval_type)), len(sides.guessed), len(sides.ref)) for name, sides in rows.items()
    }
    if eval_type == "labeled":
        results["primary"].errors.update(confused)
    return Evaluator(results)


def _tags(refs: list[Passage], names: list[str], given: GivenTags | None, spacy_model: StrPath) -> list[list[str]]:
    if not any(construction.needs_tags for name, construction in CONSTRUCTIONS.items() if name in names):
        return [[] for _ in refs]
    return spacy_tags(refs, spacy_model) if given is None else given_tags(refs, given)


def _choose_eval_types(names: list[str], errors: bool) -> list[str]:
    for name in names:
        if name not in EVAL_TYPES:
            raise InputError(f"there is no evaluation type {name!r}", remedy=f"Choose from: {', '.join(EVAL_TYPES)}")
    if errors and names and "labeled" not in names:
        raise InputError("errors are counted by the labeled evaluation only", remedy="Add labeled to eval_type")
    return [name for name in EVAL_TYPES if name in names or not names]


def _listed(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _is_folder(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()


def _passages(source: Source) -> list[Passage]:
    if isinstance(source, str | os.PathLike):
        return read_passages(source)
    passages: list[Any] = list(source) if isinstance(source, Sequence) else [source]
    if not passages or not all(isinstance(passage, Passage) for passage in passages):
        cause = f"this {type(source).__name__} is neither a path nor passages"
        raise InputError(cause, remedy="Give a file, a folder or what read_passages returns, or name a converter")
    return passages
