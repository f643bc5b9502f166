"""The columns that mark a score file, and how values are spelled in its cells."""

import json
import re
from collections.abc import Mapping
from typing import Any

FORMAT = 2
FORMAT_COLUMN = "dialogentail_format"
SIGNATURE_SUFFIX = "_signature"
MODEL_LABELLED = "rating_is_model_labelled"
MODEL_LABELLED_RATING = "model_labelled_rating"  # some stored files have this alone, with no `rating`
SHORTENED = "dialogentail_history_shortened"
UNANSWERED_TURN = "dialogentail_unanswered_turn"
UNANSWERED_WORDS = "dialogentail_unanswered_words"
ENDS_IN_CALL = "dialogentail_ends_in_call"
NEVER_REPLIED = "dialogentail_never_replied"
ONLY_CALLED = "dialogentail_only_called"

EXAMPLE_COLUMNS = (
    *("id", "system", "conversation_id", "response", "history", "references", "persona"),
    *("system_prompt", "sources", "generation", "rating"),
)
_RESERVED = {*EXAMPLE_COLUMNS, "set", "turn", MODEL_LABELLED, MODEL_LABELLED_RATING}

Record = dict[str, Any]

# Text that already starts with apostrophes is guarded too, so that removing one always restores it.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


def marks(signatures: Mapping[str, str]) -> Record:
    """The fields that end every row."""
    return {f"{metric}{SIGNATURE_SUFFIX}": text for metric, text in signatures.items()} | {FORMAT_COLUMN: FORMAT}


def is_signature(column: str, value: object) -> bool:
    """Whether a cell holds one of our signatures, rather than a user's field with a name like theirs."""
    return column.endswith(SIGNATURE_SUFFIX) and isinstance(value, str) and "|" in value


def is_reserved(column: str) -> bool:
    """Whether a score file has a use of its own for this name."""
    return column in _RESERVED or column.startswith("dialogentail_") or column.endswith(SIGNATURE_SUFFIX)


def to_json(value: object) -> str:
    """Strict JSON: NaN becomes null, and what JSON has no type for, such as a date, becomes text."""
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plain)
    except ValueError:
        loose = json.dumps(value, default=_plain)
        return json.dumps(json.loads(loose, parse_constant=lambda _: None), ensure_ascii=False)


def to_spreadsheet(value: object) -> object:
    """A CSV cell. An apostrophe goes before any text that a spreadsheet would run as a formula."""
    if isinstance(value, list | dict):
        return to_json(value)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def from_spreadsheet(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _plain(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)
