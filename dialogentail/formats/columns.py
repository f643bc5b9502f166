"""Which of a file's columns hold the fields that we read."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from dialogentail.errors import InputError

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
    ),
    "references": (
        "references reference",
        "ref refs ground_truth gold target expected expected_output expected_response reference_response",
    ),
    "system": ("system", "model model_name model_id system_name system_id gen_type", "bot chatbot generator"),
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
    ),
    "messages": ("messages conversations", "conversation dialogue dialog turns chat transcript contents"),
    "role": ("role", "speaker from sender author"),
    "content": ("content", "text utterance message value parts"),
    "turn": ("turn", "turn_index turn_number turn_idx"),
}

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

    def value(self, record: Mapping[str, Any], field: str) -> Any:
        return record[self.by_field[field][0]] if field in self.by_field else None

    def values(self, record: Mapping[str, Any], field: str) -> list[Any]:
        return [record[name] for name in self.by_field.get(field, ())]

    def extra(self, record: Mapping[str, Any]) -> dict[str, Any]:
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
        if len(found) > 1 and not (field in _LISTS and (field in chosen or numbered)):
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
