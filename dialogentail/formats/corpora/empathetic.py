"""EmpatheticDialogues (Rashkin et al. 2019): a CSV row for each turn, with commas written ``_comma_``."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from dialogentail.dialogue import Dialogue
from dialogentail.errors import InputError
from dialogentail.formats.columns import plain_name
from dialogentail.formats.files import StrPath
from dialogentail.formats.tables import read_table


def is_empathetic_header(cells: Sequence[str]) -> bool:
    return {"convid", "utteranceidx", "utterance"} <= set(map(plain_name, cells))


def read_empathetic(path: StrPath) -> Iterator[Dialogue]:
    conversations: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for line, cells in read_table(path, is_header=is_empathetic_header):
        row = {plain_name(name): cell for name, cell in cells.items()}
        position = row["utteranceidx"].removesuffix(".0")
        if not position.isdecimal():
            raise InputError(f"{position!r} is not a turn's number", remedy="Mend utterance_idx", path=path, line=line)
        conversations[row["convid"]].append((int(position), row["utterance"].replace("_comma_", ",")))
    for turns in conversations.values():
        yield Dialogue(tuple(text for _, text in sorted(turns)))
