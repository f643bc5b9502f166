"""The words in a message's content, which may be a list of parts of which the user saw only some."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from dialogentail.dialogue import Source
from dialogentail.errors import InputError
from dialogentail.logs import markup
from dialogentail.logs.cells import from_cell
from dialogentail.logs.columns import Record, nested
from dialogentail.logs.credentials import brief
from dialogentail.logs.envelopes import HIDDEN_PARTS
from dialogentail.logs.sources import CALL_IDS, Tools, documents, is_tool_call
from dialogentail.logs.values import Notation, as_text, is_list

ATTACHMENT = "attachment"
NAME_THE_PATH = "Name the path to the text with --columns, as in response=output.NAME or content=NAME"

# The kinds of part that the user sees or hears, and where each may keep its words.
SHOWN_PARTS = {
    **dict.fromkeys(["text", "input_text", "output_text", "multimodal_text"], ("text", "content", "parts", "value")),
    **dict.fromkeys(["audio", "input_audio", "output_audio", "audio_transcription"], ("transcript", "text")),
    "refusal": ("refusal",),
}
_REASONING_KIND = re.compile("think|thought|reasoning|analysis")
_TOOL_KIND = re.compile("tool|function|_call|code|execution", re.IGNORECASE)
_GOES_ON = re.compile(r"[\s.,;:!?)。，、]")


class Parts:
    """Reads one message's content, and gathers the `sources` that stand in it."""

    def __init__(self, notation: Notation, tools: Tools, left_out: Counter[str]) -> None:
        self.sources: list[Source] = []
        self._notation, self._tools, self._left_out = notation, tools, left_out

    def words(self, content: Any) -> str | None:
        """None if `content` has parts, but none with words."""
        if isinstance(content, str):
            if not (content.startswith("[") and self._spells_parts(content)):
                return as_text(content, "message's content")
            content = from_cell(content)
        if isinstance(content, Mapping):
            if not any(key in content for key in ("type", "content_type", "text", "parts", "value")):
                raise InputError(f"the message's content is not text but {brief(content)}", remedy=NAME_THE_PATH)
            content = [content]
        if not is_list(content):
            return as_text(content, "message's content")
        parts = list(content)
        return as_text(self._joined(parts), "content part") or (None if parts else "")

    def _joined(self, parts: list[Any]) -> str:
        """Parts are paragraphs, unless one sentence runs through them, as where a text is split at its citations."""
        pieces: list[str] = []
        was_text = was_cited = False
        for part in parts:
            is_object = isinstance(part, Mapping)
            text = self._part(part) if is_object else part if isinstance(part, str) else as_text(part, "content part")
            is_cited = is_object and bool(part.get("citations"))
            if (
                text
                and pieces
                and not (was_text and (was_cited or is_cited or pieces[-1][-1].isspace() or _GOES_ON.match(text)))
            ):
                pieces[-1], text = pieces[-1].rstrip() + "\n", text.lstrip()
            pieces += [text] * bool(text)
            was_text, was_cited = bool(text), is_cited
        return "".join(pieces)

    def _spells_parts(self, text: str) -> bool:
        """Whether a message's text is its parts, as a database stores them, rather than other JSON."""
        parts = from_cell(text)
        if not (parts and isinstance(parts, list) and all(isinstance(part, dict) for part in parts)):
            return False
        if self._notation.lists_as_text and all(part.keys() <= {"text", "thought"} for part in parts):
            return True
        if is_tool_call(parts) and not parts[0].keys().isdisjoint(CALL_IDS):
            return True
        return any(part.get("type") in (*SHOWN_PARTS, *HIDDEN_PARTS, "image", "image_url") for part in parts)

    def _part(self, part: Record) -> str:
        if "message_content" in str(next(iter(part), "")):  # OpenInference
            part = inner if isinstance(inner := nested(part).get("message_content"), Mapping) else part
        kind = "thought" if part.get("thought") else str(part.get("type") or part.get("content_type") or "text")
        for key in SHOWN_PARTS.get(kind, ()):
            if (words := part.get(key)) is not None:
                return words if isinstance(words, str) else self.words(words) or ""
        # Gemini and Bedrock give a part no type, only a key such as "functionCall".
        described = " ".join(str(name) for name in part if part[name] is not None) if kind == "text" else kind
        hidden = hidden_kind(described, ATTACHMENT)
        self._left_out[hidden] += 1
        if hidden == markup.TOOL_USE:
            self.sources += self._tools.used(part)
        elif kind in ("document", "search_result"):
            self.sources += documents([{key: part.get(key) for key in ("title", "source", "content", "document")}])
        return ""


def hidden_kind(name: str, default: str) -> str:
    """What a part or an item of this type is counted as."""
    if _TOOL_KIND.search(name):
        return markup.TOOL_USE
    return markup.REASONING if _REASONING_KIND.search(name) else default
