"""What one record holds, going by its keys."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache

from dialogentail.errors import InputError
from dialogentail.formats.columns import SYNONYMS, Columns, has_field, match_columns, plain_name, unknown_choices


class Layout(Enum):
    RESPONSE = auto()  # a response with its history
    CONVERSATION = auto()  # a list of messages
    TURN = auto()  # one message of a conversation
    EXCHANGE = auto()  # one numbered question of a conversation, with its answer


_SHARED = ("id", "conversation_id", "system", "rating", "references", "persona")
_FIELDS = {
    Layout.RESPONSE: ("response", "history", *_SHARED),
    Layout.CONVERSATION: ("messages", *_SHARED),
    Layout.TURN: ("role", "content", "turn", *_SHARED),
    Layout.EXCHANGE: ("response", "history", "turn", *_SHARED),
}
_SYNONYMS = {
    Layout.RESPONSE: {**SYNONYMS, "history": (*SYNONYMS["history"], *SYNONYMS["messages"])},
    # Beside a list of messages, "system" is often the system prompt.
    Layout.CONVERSATION: {**SYNONYMS, "system": (*SYNONYMS["system"][1:], "system")},
    Layout.TURN: {
        **SYNONYMS,
        "conversation_id": (*SYNONYMS["conversation_id"], "conversation dialogue dialog session chat thread"),
    },
    Layout.EXCHANGE: SYNONYMS,
}
_ONE_MESSAGE = ("prompt", "query", "question", "user", "usermessage", "userinput")


class Layouts:
    """Matches records' keys to fields, given the columns that the user has `chosen`. Each set of keys costs once."""

    def __init__(self, chosen: Mapping[str, str]) -> None:
        self.chosen = chosen
        self.layout = lru_cache(256)(self._layout)
        self.match = lru_cache(256)(self._match)
        self.match_message = lru_cache(256)(self._match_message)

    def is_header(self, cells: Sequence[str]) -> bool:
        """Whether a row names the columns of a layout. One known name, such as "Chat", may be a title."""
        names = tuple(cell.strip() for cell in cells if cell.strip())
        layout = self.layout(names)
        if layout is Layout.CONVERSATION and {"messages", "conversations"} & set(names):
            return True
        if layout in (Layout.RESPONSE, Layout.CONVERSATION):
            return sum(has_field(names, field, self.chosen) for field in SYNONYMS) > 1
        return layout is not None

    def _layout(self, names: tuple[str, ...]) -> Layout | None:
        def has(*fields: str) -> bool:
            return all(has_field(names, field, self.chosen) for field in fields)

        if has("role", "content") and not has("response", "history"):
            return Layout.TURN
        if has("response") and not self.chosen.get("messages"):
            others = [name for name in names if plain_name(name) not in _ONE_MESSAGE]
            whole_history = "history" in self.chosen or has_field(others, "history", {})
            numbered = has("history", "conversation_id", "turn")
            return Layout.EXCHANGE if numbered and not whole_history else Layout.RESPONSE
        return Layout.CONVERSATION if has("messages") else None

    def _match(self, names: tuple[str, ...]) -> tuple[Layout, Columns]:
        layout, chosen = self.layout(names), self.chosen
        if layout is None:
            lacking = "content" if has_field(names, "role", chosen) else "response"
            raise no_such_column(next(iter(unknown_choices(names, chosen)), lacking), names, chosen)
        columns = match_columns(names, _FIELDS[layout], chosen, _SYNONYMS[layout])
        # References or a persona are enough for some metrics.
        optional = not chosen["history"] if "history" in chosen else "references" in columns or "persona" in columns
        if layout is Layout.RESPONSE and "history" not in columns and not optional:
            raise no_such_column("history", names, chosen)
        return layout, columns

    def _match_message(self, names: tuple[str, ...]) -> Columns:
        return match_columns(names, ("role", "content", "id", "system", "rating", "references"), self.chosen)


def no_such_column(field: str, names: Sequence[str], chosen: Mapping[str, str]) -> InputError:
    listing = ", ".join(repr(str(name)[:40]) for name in names[:20]) or "no columns"
    if chosen.get(field):
        cause = f"--columns names {chosen[field]!r} as the {field}, but there is only {listing}"
        return InputError(cause, remedy="Check the spelling")
    remedy = f"Name it with --columns {field}=NAME"
    if field == "response":
        remedy += ", or a chat log's turns with --columns messages=NAME"
    return InputError(f"found no {field} among {listing}", remedy=remedy)
