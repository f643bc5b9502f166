"""Turns and histories, from chat messages, lists of texts and transcripts."""

import hashlib
import json
import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from dialogentail.dialogue import Turn
from dialogentail.errors import InputError
from dialogentail.formats.columns import Columns, match_columns, plain_name
from dialogentail.formats.values import Notation, as_text, is_list, unpack

USER, ASSISTANT = "user", "assistant"
MAX_TURNS = 10_000

_ROLES: Mapping[str, str | None] = {
    **dict.fromkeys(["user", "human", "customer", "client", "prompter"], USER),
    **dict.fromkeys(["assistant", "gpt", "chatgpt", "bot", "chatbot", "ai", "model", "agent", "bard"], ASSISTANT),
    **dict.fromkeys(["system", "developer", "tool", "function", "functioncall", "toolcall", "observation", "ipython"]),
}
_TEXT_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_TURN_SEPARATOR = re.compile(r"\|{3,}|__eou__")
_SPEAKER_LABEL = re.compile(r"^(user|human|assistant|bot|ai|system): ", re.IGNORECASE | re.MULTILINE)


def _standard_role(speaker: str, assistant_roles: Sequence[str] = ()) -> str | None:
    """``user`` or ``assistant``; None for system and tool messages; and an unknown speaker's own name."""
    if plain_name(speaker) in map(plain_name, assistant_roles):
        return ASSISTANT
    role = _ROLES.get(plain_name(speaker), speaker)
    return USER if role and assistant_roles else role


def message_turn(
    message: Mapping[str, Any], columns: Columns, notation: Notation, assistant_roles: Sequence[str] = ()
) -> Turn | None:
    """The turn in a message, or None if it is not one: a system prompt, a tool's call or result, a bare image."""
    speaker = as_text(columns.value(message, "role"), "role")
    if not speaker and (kind := str(message.get("type") or "text")) not in ("text", "message"):
        # LangChain keeps the role here; OpenAI's Responses API, what an item is in place of a message.
        speaker = kind if kind in _ROLES else "tool"
    role = _standard_role(speaker, assistant_roles) if speaker else None
    if speaker and role is None:
        return None
    content = columns.value(message, "content")
    if isinstance(content, str) and re.match(r"""\[\s*\{\s*["'](type|text)["']""", content):
        content = unpack(content, notation)
    if is_list(content):
        parts = list(content)
        texts = [text for text in map(_part_text, parts) if text]
        return Turn("\n".join(texts), role) if texts or not parts else None
    text = as_text(content, "message's content") or as_text(message.get("refusal"), "refusal")
    if not text and (message.get("tool_calls") or message.get("function_call")):
        return None
    if not text and "content" not in columns:
        raise InputError(f"the message {reprlib.repr(message)} has no content", remedy='Give it a "content"')
    return Turn(text, role)


def _part_text(part: object) -> str:
    if not isinstance(part, Mapping):
        return as_text(part, "content part")
    key = _TEXT_PARTS.get(str(part.get("type") or "text"))
    return as_text(part.get(key), "content part") if key and not part.get("thought") else ""


def as_history(values: Iterable[object], notation: Notation, assistant_roles: Sequence[str] = ()) -> tuple[Turn, ...]:
    """The turns in `values`, each of which is a text, a message, or a list of those."""
    turns: list[Turn | None] = []
    for value in values:
        items = unpack(value, notation)
        if isinstance(items, str):
            turns += _split(as_text(items, "history"))
        else:
            items = list(items) if is_list(items) else [items]
            check_turn_count(len(items))
            turns += [_turn(item, assistant_roles) for item in items]
    check_turn_count(len(turns))
    return tuple(turn for turn in turns if turn and turn.content)


def _turn(item: object, assistant_roles: Sequence[str]) -> Turn | None:
    if isinstance(item, Turn):
        return item
    if isinstance(item, Mapping):
        return message_turn(item, _message_columns(tuple(item)), Notation(), assistant_roles)
    return Turn(as_text(item, "turn"))


@lru_cache(maxsize=256)
def _message_columns(names: tuple[str, ...]) -> Columns:
    return match_columns(names, ("role", "content"), {})


def split_turns(text: str) -> list[str]:
    """The turns of a text that joins them as dialogue corpora do, with ``|||`` or ``__eou__``."""
    return [turn for turn in map(str.strip, _TURN_SEPARATOR.split(text)) if turn]


def _split(text: str) -> list[Turn]:
    if not _SPEAKER_LABEL.match(text):
        return list(map(Turn, split_turns(text)))
    pieces = _SPEAKER_LABEL.split(text)
    roles = [_standard_role(label) for label in pieces[1::2]]
    # Where nobody else answers the user, "System:" is the dialogue system rather than its prompt.
    system = None if ASSISTANT in roles else ASSISTANT
    spoken = zip(roles, pieces[2::2], strict=True)
    return [Turn(piece.strip(), role or system) for role, piece in spoken if role or system]


def without_speaker_label(response: str) -> str:
    """A response as it stands in a transcript, without its ``Assistant:``."""
    label = _SPEAKER_LABEL.match(response)
    return response[label.end() :].lstrip() if label else response


def is_transcript(history: object) -> bool:
    return isinstance(history, str) and _SPEAKER_LABEL.match(history.lstrip()) is not None


def check_turn_count(count: int) -> None:
    if count > MAX_TURNS:
        cause = f"the conversation has more turns than the limit of {MAX_TURNS:,}"
        raise InputError(cause, remedy="Split it, or check that each conversation has its own conversation_id")


def fingerprint(texts: Sequence[str]) -> str:
    """A conversation_id that is the same wherever these texts are."""
    return hashlib.sha256(json.dumps(list(texts)).encode()).hexdigest()[:16]


def id_without_history(references: Sequence[str], number: int | None) -> str:
    """A conversation_id for a response with no history, whose hash would make all such responses one conversation."""
    return fingerprint(references) if references or number is None else str(number)
