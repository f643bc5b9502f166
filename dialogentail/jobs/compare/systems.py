"""Which rows belong to which system, what each is called, and which is its baseline."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.io.files import display_name
from dialogentail.io.score_cells import NEVER_REPLIED, Record
from dialogentail.jobs.compare.sources import shared_judges
from dialogentail.logs.unanswered import never_replied
from dialogentail.scores.table import ScoreTable

MAX_SYSTEMS = 50


@dataclass(frozen=True)
class Systems:
    """The systems' `rows`, baselines first; the same in one `table`; and each candidate's baseline.

    A system that never replied has no rows.
    """

    rows: Mapping[str, list[Record]]
    table: ScoreTable
    baselines: Mapping[str, str]

    def scores(self, system: str, metric: str) -> list[float]:
        return [row[metric] for row in self.rows[system] if row[metric] is not None]


def split_systems(tables: Mapping[str, ScoreTable], baseline: str | None, *, named: bool = False) -> Systems:
    """The baseline is the first system, unless one is named.

    But where files hold the same systems, as two releases' do, each is held against its namesake in the first file.
    Tables that the caller has `named` give their names to their systems.
    """
    parts: dict[tuple[str, str], list[Record]] = {}
    for source, table in tables.items():
        for row in _with_conversations(table, source):
            parts.setdefault((source, row.get("system") or ""), []).append(row)
            for silent in never_replied(row):
                parts.setdefault((source, silent or ""), [])
    names = _names(list(parts), named)
    rows = {names[key]: [_renamed(row, key, names) for row in part] for key, part in parts.items()}
    if not 2 <= len(rows) <= MAX_SYSTEMS:
        cause = f"found {len(rows)} system{'s' * (len(rows) > 1)}, and can compare 2 to {MAX_SYSTEMS}"
        raise InputError(cause, remedy="Give a file for each, or name the right column with --columns system=NAME")
    if baseline is not None and baseline not in rows:
        raise InputError(f"there is no system named {baseline!r}", remedy=f"Choose from {', '.join(rows)}")

    first_source, first = next(iter(tables.items()))
    later = {name: names.get((first_source, key[1])) for key, name in names.items() if key[0] != first_source}
    if baseline is None and later and all(later.values()):
        baselines = {name: namesake for name, namesake in later.items() if namesake}
    else:
        baseline = baseline or next(iter(rows))
        rows = {baseline: rows[baseline]} | rows
        baselines = {name: baseline for name in rows if name != baseline}
    columns = [*first.specs, *(f"{judge}_reason" for judge in shared_judges(list(tables.values())))]
    table = ScoreTable(chain.from_iterable(rows.values()), first.specs.values(), first.signatures, columns)
    return Systems(rows, table.load(), baselines)


def _renamed(row: Record, key: tuple[str, str], names: Mapping[tuple[str, str], str]) -> Record:
    source, _ = key
    counts = {names[source, system or ""]: count for system, count in never_replied(row).items()}
    return row | {"system": names[key]} | ({NEVER_REPLIED: counts} if counts else {})


def _with_conversations(table: ScoreTable, source: str) -> Iterator[Record]:
    """Other tools' scores may pair by their ``id``."""
    column = "conversation_id" if any("conversation_id" in row for row in table) else "id"
    for row in table:
        if row.get(column) is None:
            remedy = "Give every row one, the same for the replies that answer the same conversation"
            raise InputError("a row has no conversation_id", remedy=remedy, path=display_name(source))
        yield row | {"conversation_id": str(row[column])}


def _names(keys: list[tuple[str, str]], named: bool) -> dict[tuple[str, str], str]:
    """For each file and system, the shortest kind of name that tells them all apart."""
    sources = [source for source, _ in keys]
    stems = {source: source if named else Path(display_name(source).removesuffix(".gz")).stem for source in sources}
    names = [] if named else [system or stems[source] for source, system in keys]
    for labels in (stems, {source: source for source in sources}):
        if len(set(names)) < len(keys):
            names = [labels[source] + (f"/{system}" if sources.count(source) > 1 else "") for source, system in keys]
    return dict(zip(keys, names, strict=True))
