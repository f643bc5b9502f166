"""Signatures and the other columns that mark a score file, and how values are spelled in its cells."""

import json
import re
from collections.abc import Mapping
from typing import Any

from dialogentail.version import __version__

FORMAT = 1
FORMAT_COLUMN = "dialogentail_format"
SIGNATURE_SUFFIX = "_signature"
MODEL_LABELLED = "rating_is_model_labelled"
MODEL_LABELLED_RATING = "model_labelled_rating"  # some stored files have this alone, with no `rating`
UNANSWERED_TURN = "dialogentail_unanswered_turn"
NEVER_REPLIED = "dialogentail_never_replied"

_RESERVED = {
    *("set", "id", "system", "conversation_id", "turn", "response", "history", "references", "persona"),
    *("system_prompt", "rating", MODEL_LABELLED, MODEL_LABELLED_RATING, UNANSWERED_TURN, NEVER_REPLIED, FORMAT_COLUMN),
}

Record = dict[str, Any]

# Text that already starts with apostrophes is guarded too, so that removing one always restores it.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
_VERSION_FIELD = re.compile(r"\|dialogentail:[^|]*$")
_REVISION_FIELD = re.compile(r"[^|]*\|revision:([1-9]\d{0,8})\b")


def signature(metric: str, revision: int, settings: Mapping[str, object]) -> str:
    """The line that says what a score means: ``bleu|smooth:exp|dialogentail:0.1.0``. Revision 1 goes unsaid."""
    fields = {**({"revision": revision} if revision > 1 else {}), **settings, "dialogentail": __version__}
    return "|".join([metric, *(f"{name}:{value}" for name, value in fields.items())])


def without_version(signature: str) -> str:
    """Scores can be compared when this is the same for both: our version is shown, but decides nothing."""
    return _VERSION_FIELD.sub("", signature)


def revision_in(signature: str) -> int:
    match = _REVISION_FIELD.match(signature)
    return int(match[1]) if match else 1


def marks(signatures: Mapping[str, str]) -> Record:
    """The fields that end every row."""
    return {f"{metric}{SIGNATURE_SUFFIX}": text for metric, text in signatures.items()} | {FORMAT_COLUMN: FORMAT}


def is_signature(column: str, value: object) -> bool:
    """Whether a cell holds one of our signatures, rather than a user's field with a name like theirs."""
    return column.endswith(SIGNATURE_SUFFIX) and isinstance(value, str) and "|" in value


def is_reserved(column: str) -> bool:
    """Whether a score file has a use of its own for this name."""
    return column in _RESERVED or column.endswith(SIGNATURE_SUFFIX)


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
