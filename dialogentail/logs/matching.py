"""Matching a file's records to the table of layouts, and their keys to our fields."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from dialogentail.errors import InputError
from dialogentail.logs import exports
from dialogentail.logs.columns import (
    SYNONYMS,
    Columns,
    Record,
    first_at,
    has_field,
    match_columns,
    plain_name,
    root_name,
    unknown_choices,
    value_at,
)
from dialogentail.logs.envelopes import is_envelope, is_message_data
from dialogentail.logs.layouts import HISTORIES, LAYOUTS, QUESTIONS, Keys, Layout, Shape
from dialogentail.logs.messages import Decoder

_SHARED = ("id", "conversation_id", "system", "rating", "references", "persona")
_FIELDS = {
    Shape.RESPONSE: ("response", "history", *_SHARED),
    Shape.CONVERSATION: ("messages", *_SHARED),
    Shape.TURN: ("role", "content", "turn", *_SHARED),
    Shape.EXCHANGE: ("response", "history", "turn", *_SHARED),
}
_SYNONYMS = {
    Shape.RESPONSE: {**SYNONYMS, "history": (*SYNONYMS["history"], *SYNONYMS["messages"], "message")},
    # Beside a list of messages, "system" is often the system prompt.
    Shape.CONVERSATION: {**SYNONYMS, "system": (*SYNONYMS["system"][1:], "system")},
    Shape.TURN: {
        **SYNONYMS,
        "conversation_id": (*SYNONYMS["conversation_id"], "conversation dialogue dialog session chat thread"),
    },
    Shape.EXCHANGE: SYNONYMS,
}
_MESSAGE_SYNONYMS = {**SYNONYMS, "system": ("system", "model", *SYNONYMS["system"][1:])}


class Layouts:
    """Matches one file's records to layouts, and their keys to fields. Each set of keys costs once.

    `chosen` are the columns that the user named, and `forced` the format. Records that `are_related` are of one file.
    """

    def __init__(self, chosen: Mapping[str, str], forced: str | None = None, *, are_related: bool = True) -> None:
        self.chosen = chosen
        self.forced = forced
        self.are_related = are_related
        self.candidates = lru_cache(256)(self._candidates)
        self.columns = lru_cache(256)(self._columns)
        self.message_columns = lru_cache(256)(self._message_columns)
        self._carried = lru_cache(256)(self._carried_over)
        self._spread = lru_cache(256)(self._spread_roots)
        self.unforced: Layouts = Layouts(chosen) if forced else self
        self._settled: dict[Layout, bool] = {}

    def find(self, record: Record) -> Layout | None:
        for layout in self.candidates(tuple(record)):
            if layout.test is None:
                return layout
            if layout.test is exports.names_the_user and self.are_related:
                # "hi" could be a name too, so the first row speaks for all.
                if self._settled.setdefault(layout, bool(layout.test(record))):
                    return layout
            elif layout.test(record):
                return layout
        return None

    def of(self, record: Record) -> Layout:
        if layout := self.find(record):
            return layout
        names = tuple(record)
        if self.forced:
            cause = f"--format {self.forced} does not fit {listing(names)}"
            raise InputError(cause, remedy="Leave it out, or name the fields with --columns")
        lacking = "content" if has_field(names, "role", self.chosen) else "response"
        raise no_such_column(next(iter(unknown_choices(names, self.chosen)), lacking), names, self.chosen)

    def unflattened(self, record: Record) -> Record:
        """`record` with a response or history that pandas spread over ``output.role`` and so on in one piece again."""
        for root in self._spread(tuple(record)):
            whole = value_at(record, root)
            if root in record and not (
                isinstance(whole, dict) and (is_envelope(whole) or is_message_data(whole, of_assistant=False))
            ):
                continue  # other rows have a text here, and the dotted columns may be about that
            if not has_field(list(record), "messages", self.chosen) or is_message_data(whole, of_assistant=False):
                record = {name: cell for name, cell in record.items() if not str(name).startswith(f"{root}.")}
                record[root] = whole
        return record

    def plain_records(self, layout: Layout, record: Record, decoder: Decoder) -> list[Record]:
        """`record` with each field that its layout locates under that field's own name."""
        if layout.reshape:
            return layout.reshape(record, decoder)
        if not layout.paths:
            return [record]
        wanted = [(field, paths) for field, paths in layout.paths.items() if paths and field not in self.chosen]
        found = {field: first_at(record, paths) for field, paths in wanted}
        found |= {name: value for name, paths in layout.notes.items() if (value := first_at(record, paths)) is not None}
        return [{name: record[name] for name in self._carried(layout, tuple(record))} | found]

    def is_header(self, cells: Sequence[str]) -> bool:
        """Whether a row names the columns of a layout. One known name, such as "Chat", may be a title."""
        names = tuple(cell.strip() for cell in cells if cell.strip())
        # The keys of a layout that needs its values too, such as "chat", say little unless all look like keys.
        are_keys = all(name.replace(".", "_").replace("-", "_").isidentifier() and name[0].islower() for name in names)
        fitting = {layout.name for layout in self._fitting(names) if not layout.test or are_keys}
        if len(names) > 1 and fitting - {"responses", "conversations"}:
            return True
        known = sum(has_field(names, field, self.chosen) for field in SYNONYMS) + ("instruction" in names)
        return bool(fitting) and (known > 1 or not {"messages", "conversations"}.isdisjoint(names))

    def _spread_roots(self, names: tuple[str, ...]) -> list[str]:
        roots = [str(name).partition(".")[0] for name in names if "." in str(name)]
        keys = Keys(names, self.chosen)
        if keys.has("role"):
            return []
        wanted = ["response", "output", "completion"] * (not keys.has("response"))
        wanted += ["input", "prompt"] * (not keys.has("history") and "history" not in self.chosen)
        return [
            root
            for root in dict.fromkeys(roots)
            if root in wanted or (root in names and root in ("input", "output", "response"))
        ]

    def _fitting(self, names: tuple[str, ...]) -> list[Layout]:
        keys = Keys(names, self.chosen)
        return [layout for layout in LAYOUTS if self._allows(layout) and layout.fits(keys)]

    def _allows(self, layout: Layout) -> bool:
        """A layout that would put something else in the place of what the user named does not apply."""
        if not (layout.paths or layout.reshape) or layout.shape is Shape.BUNDLE or layout.name == "conversations":
            return True
        if not self.chosen.keys().isdisjoint(("messages", "role", "content")):
            return False
        return "response" not in self.chosen or (layout.shape is Shape.RESPONSE and not layout.reshape)

    def _candidates(self, names: tuple[str, ...]) -> list[Layout]:
        fitting = self._fitting(names)
        if not self.forced:
            return fitting
        named = [layout for layout in fitting if self.forced in (layout.name, *layout.tools)]
        # A tool's paths lead somewhere or not, whatever else the record holds; our own shapes say what they lack.
        keys = Keys(names, self.chosen)
        others = [layout for layout in LAYOUTS if layout.name == self.forced and layout not in named]
        return named + [layout for layout in others if _may_be_forced(layout, keys)]

    def _carried_over(self, layout: Layout, names: tuple[str, ...]) -> list[str]:
        """The columns that stay beside the fields that were taken from the others."""
        taken = set()
        for name, paths in layout.paths.items():
            if name not in self.chosen:
                is_text = name in ("history", "question", "response", "messages")
                taken |= {root_name(path) for path in paths if is_text or path.isidentifier()}
        wanted = {plain_name(part) for choice in self.chosen.values() for part in (choice, *choice.split("+"))}
        return [name for name in names if root_name(name) not in taken or plain_name(name) in wanted]

    def _columns(self, layout: Layout, names: tuple[str, ...]) -> Columns:
        """The columns of a plain record of this layout."""
        shape = layout.shape
        chosen = {name: name if paths else "" for name, paths in layout.paths.items()} | dict(self.chosen)
        if layout.paths.get("history") == exports.MESSAGE_LISTS and "history" not in self.chosen:
            del chosen["history"]  # it is found under that name now, and so is a question beside it
        question = _question_columns(names, chosen) if shape is Shape.RESPONSE else []
        is_a_reply = shape in (Shape.RESPONSE, Shape.EXCHANGE)
        documents = _context_beside_question(names, chosen) if is_a_reply and not _named(question, ["context"]) else []
        if question:
            chosen.setdefault("history", next(iter(_named(names, HISTORIES)), ""))
        fields = dict.fromkeys([*_FIELDS[shape], *(["response"] if "response" in layout.paths else [])])
        columns = match_columns([name for name in names if name not in documents], fields, chosen, _SYNONYMS[shape])
        columns = _with_links(Columns(columns.by_field, (*columns.others, *documents)), chosen)
        if documents and "sources" not in chosen:
            sources = (*columns.by_field.get("sources", ()), *documents)
            columns = Columns({**columns.by_field, "sources": sources}, columns.others)
        if question:
            columns = Columns({**columns.by_field, "question": tuple(question)}, columns.others)
        # References or a persona are enough for some metrics.
        optional = not chosen["history"] if "history" in chosen else "references" in columns or "persona" in columns
        for needed in _FIELDS[shape][: 1 if shape is Shape.CONVERSATION else 2]:
            if needed not in columns and not (needed == "history" and optional):
                raise no_such_column(needed, names, self.chosen)
        return columns

    def _message_columns(self, names: tuple[str, ...]) -> Columns:
        fields = ("role", "content", "id", "system", "rating", "references")
        return _with_links(match_columns(names, fields, self.chosen, _MESSAGE_SYNONYMS), self.chosen)


def _may_be_forced(layout: Layout, keys: Keys) -> bool:
    if layout.test or layout.reshape:
        return False
    needed = [layout.paths[name] for name in ("response", "messages", "question") if name in layout.paths]
    return all(keys.hold("|".join(map(root_name, paths))) for paths in needed) and layout.shape is not Shape.BUNDLE


def _with_links(columns: Columns, chosen: Mapping[str, str]) -> Columns:
    """`columns` with the fields that are read and may also be carried through."""
    links = match_columns(columns.others, ("parent", "system_prompt", "sources"), chosen)
    return Columns({**columns.by_field, **links.by_field}, columns.others)


def _context_beside_question(names: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    """Alone, a "context" is the history. Beside a question it is what was retrieved for that."""
    taken = {plain_name(part) for choice in chosen.values() for part in choice.split("+")}
    asked = [name for name in QUESTIONS if name != "message"] + (["history"] if chosen.get("question") else [])
    return _named(names, ["context"]) if "context" not in taken and _named(names, asked) else []


def _named(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Those of `names` that are `wanted`, best first."""
    return [name for word in wanted for name in names if plain_name(name) == plain_name(word)]


def _question_columns(names: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    """The columns of the user's last message, where that stands apart from the earlier turns or is in two parts."""
    if "question" in chosen and (chosen.get("history", "history") == "history"):
        return _named(names, [chosen["question"]]) if chosen["question"] else []
    if "history" in chosen:
        return []
    taken = {plain_name(part) for choice in chosen.values() for part in choice.split("+")}
    free = [name for name in names if plain_name(name) not in taken]
    asked, instruction = _named(free, QUESTIONS), _named(free, ["instruction"])
    if instruction and (asked or not _named(free, ["messages", "conversations", "user"])):
        return instruction[:1] + (asked or _named(free, ["context"]))[:1]
    if not asked and _named(free, ["assistant"]):  # beside any other response, "user" may be an id
        asked = _named(free, ["user"])
    return asked[:1] if _named(free, HISTORIES) else []


def listing(names: Sequence[str]) -> str:
    return ", ".join(repr(str(name)[:40]) for name in names[:20]) or "no columns"


def no_such_column(field: str, names: Sequence[str], chosen: Mapping[str, str]) -> InputError:
    if chosen.get(field):
        cause = f"--columns names {chosen[field]!r} as the {field}, but there is only {listing(names)}"
        return InputError(cause, remedy="Check the spelling")
    remedy = f"Name it with --columns {field}=NAME"
    if field == "response":
        remedy += " (or a path, as in output.choices[0].message), or a chat log's turns with --columns messages=NAME"
    return InputError(f"found no {field} among {listing(names)}", remedy=remedy)
