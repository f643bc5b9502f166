"""SWAG (Zellers et al. 2018), in its full layout (a gold ending, distractors) and its regular one (endings, label)."""

from collections.abc import Iterator, Mapping, Sequence

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath
from dialogentail.io.tables import read_table
from dialogentail.logs.columns import plain_name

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
                yield _row(cells)
            except InputError as error:
                remedy = "Give a SWAG file: fold-ind, sent1, sent2, and either gold-ending or ending0 to ending3"
                raise InputError(error.cause, remedy=remedy, path=self.path, line=line) from None


def _is_header(cells: Sequence[str]) -> bool:
    return "sent1" in map(plain_name, cells)


def _row(cells: Mapping[str, object]) -> SwagRow:
    texts = {plain_name(name): str(value) for name, value in cells.items()}

    def cell(name: str) -> str:
        if plain_name(name) not in texts:
            raise InputError(f"there is no column {name!r}")
        return texts[plain_name(name)]

    if "goldending" in texts:
        gold, endings = cell("gold-ending"), [cell(f"distractor-{number}") for number in range(4)]
    else:
        label = texts.get("label", "").removesuffix(".0")
        if label not in ("", "-1", "0", "1", "2", "3"):
            raise InputError(f"the label {label!r} is not the number of an ending")
        gold = "" if label in ("", "-1") else cell(f"ending{label}")
        endings = [cell(f"ending{number}") for number in range(4) if str(number) != label]
    if not (gold or any(endings)):
        raise InputError("the row has no endings")
    distractors = [f"{cell('sent2')} {ending}" for ending in endings if ending]
    return cell("fold-ind"), cell("sent1"), distractors, f"{cell('sent2')} {gold}" if gold else None
