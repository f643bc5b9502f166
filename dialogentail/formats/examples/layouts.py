"""Whether a record is a response with its history, a whole conversation, or one turn of one."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache

from dialogentail.errors import InputError
from dialogentail.formats.columns import SYNONYMS, Columns, has_field, match_columns, unknown_choices


class Layout(Enum):
    RESPONSE = auto()
    CONVERSATION = auto()
    TURN = auto()


_SHARED = ("id", "conversation_id", "system", "rating", "references", "persona")
_CONVERSATION_NAMES = ("conversation dialogue dialog session chat thread",)
_FIELDS = {
    Layout.RESPONSE: ("response", "history", *_SHARED),
    Layout.CONVERSATION: ("messages", *_SHARED),
    Layout.TURN: ("role", "content", "turn", *_SHARED),
}
_SYNONYMS = {
    Layout.RESPONSE: {**SYNONYMS, "history": SYNONYMS["history"] + SYNONYMS["messages"]},
    # Beside a list of messages, "system" is often the system prompt.
    Layout.CONVERSATION: {**SYNONYMS, "system": (*SYNONYMS["system"][1:], "system")},
    Layout.TURN: {**SYNONYMS, "conversation_id": SYNONYMS["conversation_id"] + _CONVERSATION_NAMES},
}


def layout_of(names: Sequence[str], chosen: Mapping[str, str]) -> Layout | None:
    def has(field: str) -> bool:
        return has_field(names, field, chosen)

    if has("role") and has("content") and not (has("response") and has("history")):
        return Layout.TURN
    if has("response") and not chosen.get("messages"):
        return Layout.RESPONSE
    return Layout.CONVERSATION if has("messages") else None


def is_header(cells: Sequence[str], chosen: Mapping[str, str]) -> bool:
    """Whether a row names the columns of a layout. A lone "Conversation" or "Response" is more likely a title."""
    names = [cell.strip() for cell in cells if cell.strip()]
    if len(names) == 1:
        return names[0].lower() in ("messages", "conversations") or names[0] == chosen.get("messages")
    layout = layout_of(names, chosen)
    if layout is Layout.RESPONSE:
        return any(has_field(names, field, chosen) for field in ("history", "messages", "references", "persona"))
    return layout is not None


def match_layout(names: Sequence[str], chosen: Mapping[str, str]) -> tuple[Layout, Columns]:
    """The layout of a record with these keys, and its columns."""
    return _match_layout(tuple(names), tuple(chosen.items()))


@lru_cache(maxsize=256)
def _match_layout(names: tuple[str, ...], choices: tuple[tuple[str, str], ...]) -> tuple[Layout, Columns]:
    chosen = dict(choices)
    layout = layout_of(names, chosen)
    if layout is None:
        missing = unknown_choices(names, chosen)
        raise no_such_column(missing[0] if missing else "response", names, chosen)
    columns = match_columns(names, _FIELDS[layout], chosen, _SYNONYMS[layout])
    needs_history = chosen.get("history") or not (
        "history" in chosen or "references" in columns or "persona" in columns
    )
    if layout is Layout.RESPONSE and "history" not in columns and needs_history:
        raise no_such_column("history", names, chosen)
    return layout, columns


def message_columns(names: Sequence[str], chosen: Mapping[str, str]) -> Columns:
    """The columns of one message in a conversation's list."""
    return _message_columns(tuple(names), tuple(chosen.items()))


@lru_cache(maxsize=256)
def _message_columns(names: tuple[str, ...], choices: tuple[tuple[str, str], ...]) -> Columns:
    return match_columns(names, ("role", "content", "id", "system", "rating", "references"), dict(choices))


def no_such_column(field: str, names: Sequence[str], chosen: Mapping[str, str]) -> InputError:
    listing = ", ".join(repr(str(name)[:40]) for name in names[:20]) or "no columns"
    if chosen.get(field):
        cause = f"--columns names {chosen[field]!r} as the {field}, but there is only {listing}"
        return InputError(cause, remedy="Check the spelling")
    remedy = f"Name it with --columns {field}=NAME"
    if field == "response":
        remedy += "; a chat log needs messages, or role and content"
    return InputError(f"found no {field} among {listing}", remedy=remedy)
