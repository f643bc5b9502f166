"""Which rows belong to which system, what each is called, and which is its baseline."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from dialogentail.errors import InputError
from dialogentail.formats.files import display_name

MAX_SYSTEMS = 50


def split_systems(
    files: Mapping[str, pd.DataFrame], baseline: str | None
) -> tuple[dict[str, pd.DataFrame], dict[str, str]]:
    """Each system's rows, baselines first, and the baseline of each system that has one.

    The baseline is the first system. But where files hold the same systems, as two releases' do, each is held
    against its namesake in the first file.
    """
    parts = {(source, str(system)): rows for source, table in files.items() for system, rows in _groups(table).items()}
    names = _names(list(parts))
    tables = {names[key]: rows for key, rows in parts.items()}
    if not 2 <= len(tables) <= MAX_SYSTEMS:
        cause = f"found {len(tables)} system{'s' * (len(tables) > 1)}, and can compare 2 to {MAX_SYSTEMS}"
        raise InputError(cause, remedy="Give a file for each, or name the right column with --columns system=NAME")
    if baseline is not None and baseline not in tables:
        raise InputError(f"there is no system named {baseline!r}", remedy=f"Choose from {', '.join(tables)}")
    first_file = next(iter(files))
    later = {name: names.get((first_file, system)) for (source, system), name in names.items() if source != first_file}
    if baseline is None and later and all(later.values()):
        return tables, {name: namesake for name, namesake in later.items() if namesake}
    baseline = baseline or next(iter(tables))
    return {baseline: tables[baseline]} | tables, {name: baseline for name in tables if name != baseline}


def _groups(table: pd.DataFrame) -> Mapping[object, pd.DataFrame]:
    return dict(iter(table.groupby(table["system"].fillna(""), sort=False))) if "system" in table else {"": table}


def _names(keys: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """For each file and system, the shortest kind of name that tells them all apart."""
    sources = [source for source, _ in keys]
    stems = {source: Path(display_name(source).removesuffix(".gz")).stem for source in sources}
    names = [system or stems[source] for source, system in keys]
    for labels in (stems, {source: source for source in sources}):
        if len(set(names)) < len(names):
            names = [labels[source] + (f"/{system}" if sources.count(source) > 1 else "") for source, system in keys]
    return dict(zip(keys, names, strict=True))
