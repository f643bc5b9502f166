"""SWAG (Zellers et al. 2018), in its full layout (a gold ending, distractors) and its regular one (endings, label)."""

from collections.abc import Iterator, Mapping, Sequence

from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath
from dialogentail.formats.tables import read_table

SwagRow = tuple[str, str, list[str], str | None]


class SwagReader:
    """Iterates over a file's rows as ``(fold_ind, first_sentence, distractors, gold)``.

    Each ending starts with the row's ``sent2``. In a test file `gold` is None and all endings are distractors.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = path

    def __iter__(self) -> Iterator[SwagRow]:
        for line, cells in read_table(self.path, is_header=_is_header):
            try:
                yield _row({name.lower(): cell for name, cell in cells.items()})
            except KeyError as error:
                remedy = "Give a SWAG file: fold-ind, sent1, sent2, and either gold-ending or ending0 to ending3"
                raise InputError(f"there is no column {error}", remedy=remedy, path=self.path, line=line) from None


def _is_header(cells: Sequence[str]) -> bool:
    return any(cell.strip().lower() == "sent1" for cell in cells)


def _row(cells: Mapping[str, str]) -> SwagRow:
    if "gold-ending" in cells:
        gold, endings = cells["gold-ending"], [cells[f"distractor-{number}"] for number in range(4)]
    else:
        # The Hugging Face copy labels its test rows -1.
        label = cells.get("label", "").removesuffix(".0").removeprefix("-1")
        gold = cells[f"ending{label}"] if label else ""
        endings = [cells[f"ending{number}"] for number in range(4) if str(number) != label]
    distractors = [f"{cells['sent2']} {ending}" for ending in endings if ending]
    return cells["fold-ind"], cells["sent1"], distractors, f"{cells['sent2']} {gold}" if gold else None
