"""Human ratings in a file of their own (a pickle, a table or JSON), and which response each belongs to."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.io.files import BadRows, StrPath, display_name, format_suffix, open_binary, read_whole
from dialogentail.io.pickles import load_plain_pickle, looks_like_pickle
from dialogentail.io.records import open_records
from dialogentail.logs.columns import SYNONYMS, Columns, match_columns, plain_name
from dialogentail.logs.credentials import brief
from dialogentail.logs.values import Notation, as_id, as_name, as_ratings

logger = logging.getLogger(__name__)

_NUMBER_COLUMNS = ("sample_index", "sample", "index")

Key = tuple[str | None, int | str | None]
_SYNONYMS = {
    "system": (*SYNONYMS["system"], "method generator_type"),
    "index": ("sample_index sample sample_id", "index idx i item"),
    "id": SYNONYMS["id"],
    "rating": SYNONYMS["rating"],
    "rater": ("rater rater_id annotator annotator_id judge worker worker_id",),
}
_PADDED_NUMBER = re.compile(r"^\s*0{0,15}(\d+)(\.0*)?\s*$")
_REMEDY = "Give each a system, an index and a rating, under those names in a table"


@dataclass(frozen=True, slots=True)
class Judgment:
    """The ratings of one response. `index` is as the file has it: a sample's number or, with `by_id`, an id.

    `line` is None in a pickle.
    """

    system: str | None
    index: int | str
    ratings: tuple[float, ...]
    rater: str = ""
    by_id: bool = False
    line: int | None = None


def join_ratings(examples: Sequence[Example], judgments: Sequence[Judgment], name: str) -> list[Example]:
    """Join by system and index. A duplicate or unmatched rating is an error; missing ones are named in a notice."""
    if examples and not judgments:
        raise InputError("holds no ratings", remedy="Check that this is the right file", path=name)
    judgments = _with_the_examples_systems(judgments, examples)
    keys = _keys(examples, judgments, name)
    known, systems = set(keys), {system for system, _ in keys}
    if len(known) < len(keys):
        shared = _listing(key for key, count in Counter(keys).items() if count > 1)
        remedy = "Give each rating its system, and each of a system's responses its own id"
        raise InputError(f"a rating would fit several responses: {shared}", remedy=remedy, path=name)
    ratings: dict[Key, tuple[float, ...]] = {}
    for judgment in sorted(judgments, key=lambda judgment: judgment.rater):
        key = (judgment.system, judgment.index)
        ratings[key] = ratings.get(key, ()) + judgment.ratings
    missing = [key for key in keys if not ratings.get(key)]
    unmatched = [key for key in ratings if key not in known]
    # Ratings of a further system, such as the ground truth, do no harm once every system here has its own.
    spare = systems <= {system for system, _ in ratings} and all(system not in systems for system, _ in unmatched)
    repeats = _repeats(judgments)
    faults: dict[str, Sequence[Key]] = {
        "duplicate ratings": [(judgment.system, judgment.index) for judgment in repeats],
        "ratings that match no response": unmatched,
        "responses with a missing rating": missing,
    }
    report = "; ".join(f"{fault}: {_listing(found)}" for fault, found in faults.items() if found)
    if repeats:
        remedy = "Keep one rating for each response, or tell the raters apart in a rater column"
        raise InputError(report, remedy=remedy, path=name, line=repeats[0].line)
    if unmatched and not spare:
        line = next(judgment.line for judgment in judgments if (judgment.system, judgment.index) == unmatched[0])
        remedy = "Check that the ratings are of these responses, and that the systems have the same names in both"
        raise InputError(report, remedy=remedy, path=name, line=line)
    if report:
        logger.warning("%s: %s. They are left out of the correlations.", name, report)
    return [replace(example, ratings=ratings.get(key, ())) for example, key in zip(examples, keys, strict=True)]


def _with_the_examples_systems(judgments: Sequence[Judgment], examples: Sequence[Example]) -> list[Judgment]:
    """Respell ``ta_seq2seq`` as ``TA-Seq2Seq``, unless the responses have systems that differ only so."""
    systems = {example.system for example in examples}
    plain = Counter(plain_name(system) for system in systems)
    spellings = {plain_name(system): system for system in systems if plain[plain_name(system)] == 1}
    if systems == {None} and len({judgment.system for judgment in judgments}) == 1:
        return [replace(judgment, system=None) for judgment in judgments]
    respelled = {one.system: spellings.get(plain_name(one.system), one.system) for one in judgments if one.system}
    return [replace(judgment, system=respelled.get(judgment.system or "")) for judgment in judgments]


def _keys(examples: Sequence[Example], judgments: Sequence[Judgment], name: str) -> list[Key]:
    """What the judgments call each example: by its id, or by its sample's number from 0 or from 1."""
    named = any(judgment.system for judgment in judgments)
    systems = [example.system if named else None for example in examples]
    present = set(systems)
    rated = {(judgment.system, judgment.index) for judgment in judgments if judgment.system in present}
    numbers = _sample_numbers(examples)
    count = max(numbers, default=-1) + 1
    ids: list[Key] = [(system, example.id) for system, example in zip(systems, examples, strict=True)]
    indices = {index for _, index in rated}
    fit_ids, fit_samples = rated <= set(ids), all(isinstance(i, int) and i <= count for i in indices)
    # The column's name decides, unless its values fit only the other reading.
    by_id = any(judgment.by_id for judgment in judgments) if fit_ids == fit_samples else fit_ids
    if by_id:
        return ids
    pickled = all(judgment.line is None for judgment in judgments)  # the 2019 pickles count from 1
    if rated and fit_samples and not indices & {0, count} and not pickled:
        remedy = f"Add a row with N/A as its rating: for index 0 if they count from 0, for index {count} if from 1"
        raise InputError("the indices could count from 0 or from 1", remedy=remedy, path=name)
    first = 0 if 0 in indices else 1
    return [(system, number + first) for system, number in zip(systems, numbers, strict=True)]


def _sample_numbers(examples: Sequence[Example]) -> list[int]:
    """Each example's sample, from 0: by its own number if the samples have one, else by its place in its system."""
    several = len({example.system for example in examples}) > 1
    stated: list[list[object]] = [[example.extra.get(name) for example in examples] for name in _NUMBER_COLUMNS]
    stated.append([example.id for example in examples])
    for column in stated:
        numbers = [int(str(value)) for value in column if isinstance(as_id(str(value)), int)]
        # Numbers that never recur among several systems count rows, not samples.
        counts_rows = several and len(set(numbers)) == len(numbers)
        if len(numbers) == len(examples) and (first := min(numbers, default=0)) <= 1 and not counts_rows:
            return [number - first for number in numbers]
    seen: Counter[str | None] = Counter()
    places = []
    for example in examples:
        places.append(seen[example.system])
        seen[example.system] += 1
    return places


def _repeats(judgments: Sequence[Judgment]) -> list[Judgment]:
    firsts: dict[tuple[object, ...], int] = {}
    numbered = enumerate(judgments)
    return [one for place, one in numbered if firsts.setdefault((one.system, one.index, one.rater), place) != place]


def _listing(keys: Iterable[Key], shown: int = 8) -> str:
    names = [f"{system or 'index'} {index}" for system, index in dict.fromkeys(keys)]
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def read_judgments(path: StrPath) -> list[Judgment]:
    """The judgments of a file, in its order."""
    name = display_name(path)
    bad_rows = BadRows(name)
    with open_binary(path) as stream:
        if format_suffix(name) in (".pkl", ".pickle") or looks_like_pickle(stream.peek()):
            return _pickled(load_plain_pickle(read_whole(stream, name), name), name)
        with open_records(stream, bad_rows, _is_header) as records:
            table, judgments = records.table, []
            notation = Notation(decimal_comma=bool(table and table.decimal_comma))
            for line, item in records.items:
                try:
                    judgments.append(_judgment(item, notation, line))
                except InputError as error:
                    bad_rows.report(error, line)
    return judgments


def _is_header(cells: Sequence[str]) -> bool:
    try:
        return not _lacking(_columns(tuple(cells)))
    except InputError:
        return True  # an ambiguous header is still the header, and is reported with the first row


@lru_cache(maxsize=256)
def _columns(names: tuple[str, ...]) -> Columns:
    return match_columns(names, _SYNONYMS, {}, _SYNONYMS)


def _lacking(columns: Columns) -> str | None:
    if "rating" not in columns:
        return "rating"
    return None if "index" in columns or "id" in columns else "index"


def _pickled(items: Any, name: str) -> list[Judgment]:
    if not isinstance(items, list | tuple):
        raise InputError(f"the pickle holds {brief(items)}, not a list", remedy=_REMEDY, path=name)
    judgments = []
    for number, item in enumerate(items, start=1):
        try:
            judgment = _judgment(item, Notation())
        except InputError as error:
            raise InputError(f"in item {number}, {error.cause}", remedy=error.remedy, path=name) from None
        with suppress(UnicodeError):  # Python 2's strings are bytes, which were read as Latin-1
            judgment = replace(judgment, system=judgment.system and judgment.system.encode("latin-1").decode())
        judgments.append(judgment)
    return judgments


def _judgment(item: Any, notation: Notation, line: int | None = None) -> Judgment:
    if isinstance(item, list | tuple) and len(item) == 3:
        item = dict(zip(("system", "index", "rating"), item, strict=True))
    if not isinstance(item, dict):
        raise InputError(f"{brief(item)} is not (system, index, rating)", remedy=_REMEDY)
    try:
        columns = _columns(tuple(item))
    except InputError as error:
        raise InputError(error.cause, remedy="Rename or remove one") from None
    if lacking := _lacking(columns):
        raise InputError(f"found no {lacking} among {brief(list(item))}", remedy=_REMEDY)
    by_id = "index" not in columns
    stated = columns.value(item, "id" if by_id else "index")
    if isinstance(stated, str) and not by_id:
        stated = _PADDED_NUMBER.sub(r"\1", stated)
    index = as_id(stated)
    if index is None or not (by_id or isinstance(index, int)):
        raise InputError(f"the index {brief(stated)} is not a whole number", remedy="Count from 0 or from 1")
    return Judgment(
        system=as_name(columns.value(item, "system"), "system") or None,
        index=index,
        ratings=as_ratings(columns.values(item, "rating"), notation),
        rater=as_name(columns.value(item, "rater"), "rater"),
        by_id=by_id,
        line=line,
    )


def join_judgments(examples: Iterable[Example], path: StrPath) -> list[Example]:
    """`examples` with the ratings in the file at `path` in place of their own."""
    return join_ratings(list(examples), read_judgments(path), display_name(path))
