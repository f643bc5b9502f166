"""Which of a file's columns hold the fields that we read, and paths into the columns that are nested."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jmespath

from dialogentail.errors import InputError
from dialogentail.logs.cells import from_cell
from dialogentail.logs.values import is_filled

Record = Mapping[str, Any]

# The names of each field, best first. Names within one string are equally good, so two of them are ambiguous.
SYNONYMS: Mapping[str, tuple[str, ...]] = {
    "history": (
        "history",
        "context prompt query question input user user_message user_input dialogue_history dialog_history "
        "conversation_history chat_history",
    ),
    "response": (
        "response",
        "reply answer output completion prediction hypothesis candidate generation assistant model_response "
        "generated_response bot_response bot_reply assistant_response model_output actual_output",
        "assistant_message assistant_reply bot_message ai_response ai_message agent_response agent_reply",
    ),
    "references": (
        "references reference",
        "ref refs ground_truth gold target expected expected_output expected_response reference_response",
    ),
    "system": ("system", "model model_name system_name gen_type", "model_id system_id", "bot chatbot generator"),
    "rating": (
        "rating ratings",
        "human_rating human_ratings human_score human_scores mean_rating human_average_rating",
        "score scores judgment judgement",
    ),
    "persona": ("persona personas",),
    "id": ("id", "example_id response_id message_id"),
    "conversation_id": (
        "conversation_id",
        "conv_id dialogue_id dialog_id chat_id thread_id context_id",
        "session_id",
        "message_tree_id",
    ),
    "messages": ("messages conversations", "conversation dialogue dialog turns chat transcript contents"),
    "role": ("role", "speaker from sender author"),
    "content": ("content", "text utterance message value parts"),
    "turn": ("turn", "turn_index turn_number turn_idx"),
    "parent": ("parent_message_id", "parent_message_uuid", "parent_id", "parent_uuid", "parent"),
    "system_prompt": ("system_prompt", "system_message", "system_instruction", "system_instructions", "instructions"),
    "sources": (
        "sources retrieval_context contexts documents retrieved_contexts retrieved_context retrieved_documents "
        "retrieved_docs source_documents docs passages tools_called",
    ),
}

_ROOT = re.compile(r"[.\[]")
_MAX_DOTS = 12  # more than any tool writes
_LISTS = ("history", "references", "rating", "persona")
_NUMBERED = {"references": re.compile(r"ref(erence)?\d+"), "rating": re.compile(r"(rating|rater|annotator)\d+")}


@lru_cache(maxsize=4096)
def plain_name(name: str | None) -> str:
    """A name without case, spaces or punctuation: ``Conversation ID`` and ``conversation_id`` are the same."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


@dataclass(frozen=True)
class Columns:
    """The columns of each field that a record has, and the columns that no field took."""

    by_field: Mapping[str, tuple[str, ...]]
    others: tuple[str, ...]

    def __contains__(self, field: str) -> bool:
        return field in self.by_field

    def value(self, record: Record, field: str) -> Any:
        return record[self.by_field[field][0]] if field in self.by_field else None

    def values(self, record: Record, field: str) -> list[Any]:
        return [record[name] for name in self.by_field.get(field, ())]

    def extra(self, record: Record) -> dict[str, Any]:
        return {name: record[name] for name in self.others}


def has_field(names: Iterable[str], field: str, chosen: Mapping[str, str]) -> bool:
    return bool(_candidates(list(names), field, chosen, SYNONYMS))


def match_columns(
    names: Sequence[str],
    fields: Iterable[str],
    chosen: Mapping[str, str],
    synonyms: Mapping[str, tuple[str, ...]] = SYNONYMS,
) -> Columns:
    """Find `fields` among `names`. What the user has `chosen` comes first; an empty choice turns a field off."""
    free = list(names)
    by_field = {}
    for field in sorted(fields, key=lambda field: field not in chosen):
        found = _candidates(names if field in chosen else free, field, chosen, synonyms)
        numbered = field in _NUMBERED and all(_NUMBERED[field].fullmatch(plain_name(name)) for name in found)
        if len(found) > 1 and not (field == "sources" or (field in _LISTS and (field in chosen or numbered))):
            cause = f"{' and '.join(map(repr, found))} could each be the {field}"
            raise InputError(cause, remedy=f"Choose one, as in --columns {field}={found[0]}")
        if found:
            by_field[field] = tuple(found)
            free = [name for name in free if name not in found]
    return Columns(by_field, tuple(free))


def unknown_choices(names: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    """The fields for which the user chose a column that is not among `names`."""
    return [field for field, choice in chosen.items() if choice and not _chosen(names, choice)]


def _candidates(
    names: Sequence[str], field: str, chosen: Mapping[str, str], synonyms: Mapping[str, tuple[str, ...]]
) -> list[str]:
    if field in chosen:
        return _chosen(names, chosen[field]) if chosen[field] else []
    plain = {name: plain_name(name) for name in names}
    for tier in synonyms[field]:
        wanted = tier.replace("_", "").split()
        if found := [name for name in names if plain[name] in wanted]:
            return found
    return [name for name in names if field in _NUMBERED and _NUMBERED[field].fullmatch(plain[name])]


def _chosen(names: Sequence[str], choice: str) -> list[str]:
    if choice in names:
        return [choice]
    if "+" in choice:
        parts = [_chosen(names, part.strip()) for part in choice.split("+")]
        return [name for part in parts for name in part] if all(parts) else []
    return [name for name in names if plain_name(name) == plain_name(choice)]


def with_paths(record: Record, chosen: Mapping[str, str]) -> Record:
    """`record` with a column for each path that the user chose and that leads to something in it."""
    paths = _paths(tuple(record), tuple(chosen.values()))
    found = {path: value for path in paths if (value := value_at(record, path)) is not None}
    return {**record, **found} if found else record


@lru_cache(maxsize=256)
def _paths(names: tuple[str, ...], choices: tuple[str, ...]) -> list[str]:
    unknown = (choice for choice in choices if not _chosen(names, choice))
    parts = (part.strip() for choice in unknown for part in choice.split("+"))
    return [part for part in parts if is_path(part) and not _chosen(names, part)]


def is_path(choice: str) -> bool:
    return "." in choice or "[" in choice


def root_name(path: str) -> str:
    """The plain name of the column that a path, or a flattened column such as ``request.model``, starts in."""
    return plain_name(_ROOT.split(str(path), maxsplit=1)[0])


def value_at(record: Record, path: str) -> Any:
    """What the JMESPath `path` leads to, or None.

    It finds the same whether the record is nested, holds JSON in its cells, or was flattened to dotted names.
    """
    columns = _columns_under(tuple(record), path)
    if len(columns) == 1 and columns[0][1] == path:
        return record[columns[0][0]]
    if not columns:
        return None
    found = {spelled: from_cell(record[name]) for name, spelled in columns}
    if (steps := _plain_steps(path)) and not (found := _on_the_way(found, steps)):
        return None
    try:
        return jmespath.search(path, nested(found))
    except (jmespath.exceptions.JMESPathError, TypeError):
        remedy = "Write it as in output.choices[0].message, with double quotes around a key that holds a space or a -"
        raise InputError(f"--columns names {path!r}, which is neither a column nor a path", remedy=remedy) from None


@lru_cache(maxsize=1024)
def _plain_steps(path: str) -> str:
    """`path` and a dot, if it is only names."""
    return f"{path}." * all(map(str.isidentifier, path.split(".")))


def _on_the_way(record: Record, steps: str) -> dict[str, Any]:
    """The fields that `steps` lead through or to. Spelling out all of a span's attributes for each path is slow."""
    kept = {}
    for name, value in record.items():
        if (start := f"{name}.").startswith(steps):
            kept[name] = value
        elif steps.startswith(start) and type(value) is dict and (inner := _on_the_way(value, steps[len(start) :])):
            kept[name] = inner
    return kept


def first_at(record: Record, paths: Iterable[str]) -> Any:
    """What the first of `paths` that leads to something leads to."""
    return next((value for path in paths if is_filled(value := value_at(record, path))), None)


@lru_cache(maxsize=1024)
def _columns_under(names: tuple[str, ...], path: str) -> list[tuple[str, str]]:
    """The columns that `path` may lead into, each with its name as `path` spells it."""
    if path.startswith('"'):
        return [(name, name) for name in names]
    root = _ROOT.split(path, maxsplit=1)[0]
    found = (name for name in names if root_name(name) == plain_name(root))
    return [(name, root + "".join(str(name).partition(".")[1:])) for name in found]


def nested(flat: Record) -> dict[str, Any]:
    """`flat` with each dotted name also spelled out: ``{"a.0.b": 1}`` gains ``{"a": [{"b": 1}]}``."""
    whole: dict[str, Any] = {}
    branches: dict[str, dict[str, Any]] = {}
    for name, value in flat.items():
        whole[name] = nested(value) if type(value) is dict else value
        head, dot, rest = str(name).partition(".")
        if dot and value is not None and value != "" and rest.count(".") < _MAX_DOTS:
            branches.setdefault(head, {})[rest] = value
    for head, branch in branches.items():
        given = flat.get(head)
        if is_filled(given) and type(given) is not dict:
            continue
        inner = nested({**given, **branch} if type(given) is dict else branch)
        places = [str(place) for place in range(len({str(name).partition(".")[0] for name in inner}))]
        whole[head] = [inner[place] for place in places] if all(place in inner for place in places) else inner
    return whole
