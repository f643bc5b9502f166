"""What a user can say about a file that the file does not say itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dialogentail.errors import InputError
from dialogentail.formats.columns import SYNONYMS


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """`columns` maps our fields to the file's columns; `generator_types` names a response file's systems."""

    columns: Mapping[str, str] = field(default_factory=dict)
    skip_bad_rows: bool = False
    generator_types: Sequence[str] | None = None
    sheet: str | None = None
    assistant_roles: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in self.columns:
            if name not in SYNONYMS:
                remedy = f"Write FIELD=COLUMN, where FIELD is one of {', '.join(SYNONYMS)}"
                raise InputError(f"--columns names the unknown field {name!r}", remedy=remedy)


DEFAULT_OPTIONS = ReadOptions()
