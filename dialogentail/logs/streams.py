"""A response that was logged as it was streamed, in one piece again."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from dialogentail.logs.cells import from_cell
from dialogentail.logs.columns import Record

_EVENTS = ("message_start", "content_block_", "message_delta", "message_stop", "response.")
_EVENT_KEYS = frozenset({"contentBlockDelta", "messageStart", "messageStop", "candidates"})
_STREAM_START = re.compile(r'(?:event: [\w.]+\s+)?data: ?\{|\{[^\n]*"done": ?false[^\n]*\n\{')
_ENDINGS = ("finish_reason", "finishReason", "done_reason", "stop_reason", "stopReason")


def chunks_in(value: object) -> list[Record] | None:
    """The chunks in a list of them, in server-sent events or in Ollama's lines; None for any other value."""
    if isinstance(value, str) and _STREAM_START.match(value):
        value = [from_cell(line.removeprefix("data:").strip()) for line in value.split("\n")]
    elif isinstance(value, Mapping):
        value = value.get("chunks") or ([value] if is_partial(value) else None)
    if not isinstance(value, list):
        return None
    chunks = [chunk for chunk in value if isinstance(chunk, Mapping)]
    return chunks if any(map(_is_chunk, chunks[:3])) else None


def is_partial(response: Record) -> bool:
    """Whether a response is one chunk of OpenAI's or Ollama's, which some log in a record of its own."""
    if str(response.get("done")).lower() == "false":
        return "message" in response or "response" in response
    choices = _objects(response.get("choices"))
    is_delta = any(choice.get("delta") is not None and not choice.get("message") for choice in choices)
    return is_delta or response.get("object") == "chat.completion.chunk"


def is_done(response: Record) -> bool:
    return str(response.get("done")).lower() == "true"


def whole_response(chunks: Sequence[Record]) -> Record:
    """The response as it would have come without streaming."""
    for chunk in reversed(chunks):  # the Responses API ends by saying it all again
        if str(chunk.get("type")).startswith("response.") and _object(chunk, "response").get("output"):
            return _object(chunk, "response")
    choices: dict[str, _Choice] = {}
    for chunk in chunks:
        for piece in _objects(chunk.get("choices") or chunk.get("candidates")) or [chunk]:
            index = 0 if piece is chunk else piece.get("index") or 0
            choices.setdefault(str(index), _Choice()).add(piece)
    return {"choices": [choices[index].whole() for index in sorted(choices)]}


class _Choice:
    def __init__(self) -> None:
        self._texts: list[str] = []
        self._calls: dict[str, dict[str, Any]] = {}
        self._ending: object = None

    def add(self, piece: Record) -> None:
        piece = (
            _object(piece, "contentBlockDelta") or _object(piece, "messageStop") or _object(piece, "kwargs") or piece
        )
        delta = _object(piece, "delta") or _object(piece, "message") or _object(piece, "content") or piece
        holders = (piece, delta, _object(piece, "response_metadata"))
        self._ending = next((one[key] for one in holders for key in _ENDINGS if one.get(key)), self._ending)
        if piece.get("type") == "response.output_text.delta":
            delta = {"text": piece.get("delta")}
        for part in _objects(delta.get("parts") or delta.get("content")) or [delta]:
            words = (part.get(key) for key in ("content", "text", "response", "refusal"))
            if not (part.get("thought") or str(part.get("type")).startswith("response.")):
                self._texts.append(next((text for text in words if text and isinstance(text, str)), ""))
            if call := _object(part, "functionCall") or _object(part, "function_call"):
                self._add_call(call.get("name") and len(self._calls), call, call.get("args") or call.get("arguments"))
        for call in _objects(delta.get("tool_calls")):
            use = {"id": call.get("id"), **(_object(call, "function") or call)}
            self._add_call(call.get("index", len(self._calls)), use, use.get("arguments") or use.get("args"))
        if (block := _object(piece, "content_block")).get("type") == "tool_use" or delta.get("partial_json"):
            self._add_call(piece.get("index"), block, delta.get("partial_json"))

    def whole(self) -> Record:
        message = {"role": "assistant", "content": "".join(self._texts), "tool_calls": list(self._calls.values())}
        return {"message": message, "finish_reason": self._ending}

    def _add_call(self, index: object, call: Record, arguments: object) -> None:
        key = next(reversed(self._calls), "0") if index is None else str(index)
        whole = self._calls.setdefault(key, {"id": call.get("id"), "name": call.get("name"), "arguments": ""})
        are_texts = isinstance(arguments, str) and isinstance(whole["arguments"], str)
        whole["arguments"] = whole["arguments"] + arguments if are_texts else arguments or whole["arguments"]


def _is_chunk(item: Record) -> bool:
    kind = item["id"][-1] if item.get("lc") and isinstance(item.get("id"), list) and item["id"] else item.get("type")
    if str(kind).startswith(_EVENTS) or kind == "AIMessageChunk" or is_partial(item):
        return True
    return any(item.get(key) for key in _EVENT_KEYS) or item.get("object") == "text_completion"


def _object(item: Record, key: str) -> Record:
    return inner if isinstance(inner := item.get(key), Mapping) else {}


def _objects(items: object) -> list[Record]:
    return [item for item in items if isinstance(item, Mapping)] if isinstance(items, list) else []
