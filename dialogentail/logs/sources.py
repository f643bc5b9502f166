"""What a reply may rest on besides the turns: calls of tools, their results, and retrieved documents."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from dialogentail.dialogue import Source
from dialogentail.errors import InputError
from dialogentail.logs.cells import from_cell, unquoted
from dialogentail.logs.columns import Record, nested, plain_name
from dialogentail.logs.credentials import brief, without_credentials
from dialogentail.logs.values import is_filled, is_list, is_missing
from dialogentail.text import whole_characters

Kind = Literal["call", "result", "document"]

UNPLACED = -1  # the `after` of a source that is not yet in a conversation
CALL_IDS = ("tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "callId")

_CALL_WRAPPERS = ("toolcall", "tooluse", "toolinvocation", "function", "functioncall", "executablecode", "custom")
_RESULT_WRAPPERS = ("toolresult", "functionresponse", "codeexecutionresult")
_NAMES = ("toolName", "tool_name", "name", "tool")
_ARGUMENTS = ("arguments", "args", "input", "parameters", "input_parameters", "inputParameters", "tool_input", "code")
_OUTPUTS = ("output", "result", "response", "content", "outputs", "observation", "errorText", "error")
_IS_RESULT = re.compile("result|response|output|return|observation|error", re.IGNORECASE)
_FAILED = re.compile("error|fail", re.IGNORECASE)
_RESULT_TAG = re.compile(r"</?tool_(?:response|result)>")
_ATTRIBUTE = re.compile(r'\b(name|arguments|result)="([^"]*)"')
_NAME_IN_TEXT = re.compile(r"""(?:function=|to=(?:functions\.)?|name=["']|"name": ?")([\w.-]+)""")
_MAX_CALLS = 1_000

# Where a document keeps its words, best first; and what only tells which document it is.
_TEXTS = "pagecontent text content extractedcontent snippet excerpt passage chunk chunktext body document node data"
_TEXTS += " documents docs contexts sourcedocuments results kwargs source"
_LABELS = re.compile(
    r"(?:id|ids|url|uri|link|href|title|name|source|file|path|score|rank|index|page|type|metadata|date|author|"
    r"distances?|similarity|number)$"
)
_ADDRESS = re.compile(r"\[[^\[\]\n]{0,200}\]\([^()\s]*\)|\b(?:\w{2,8}://|www\.)\S+")
_ID_OR_FILE = re.compile(r"[!-~]*|[^\n]{1,100}\.(?:pdf|docx?|md|txt|html?|csv|xlsx?|pptx?)\b[^\n]{0,15}")
_STATES = re.compile(
    r"[.!。！]\Z|[$€£%=]|: *\d|\d\D+ \d|\b(?:is|are|was|were|ha[sd]|have|can|will|must|at|from|until|within)\b"
)


class Tools:
    """Reads one file's calls and results. A result often has only its call's id, so the latest calls are kept."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def was_called(self, name: str) -> bool:
        return name in self._names.values()

    def used(self, item: object, kind: str = "") -> list[Source]:
        """The call in a part or an item of any API, its result, or both. `kind` is its type, if it has none itself."""
        if not isinstance(item := from_cell(item), Mapping):
            return [source for one in item for source in self.used(one, kind)] if is_list(item) else []
        use, kind = _unwrapped(item, str(item.get("type") or item.get("part_kind") or kind))
        if kind == "file_search_call":
            return documents([use.get("results")])
        if kind.startswith(("web_search", "server_tool")):  # the server keeps what it found to itself
            return []
        key = str(_first(use, (*CALL_IDS, "id")))
        is_result = bool(_IS_RESULT.search(kind))
        name = _first(use, _NAMES) or (self._names.get(key) if is_result else _name_in_type(kind))
        name = name if isinstance(name, str) else None
        sources = []
        if name and not is_result:
            self._names[key if key != "None" else name] = name
            if len(self._names) > _MAX_CALLS:
                del self._names[next(iter(self._names))]
            sources.append(source("call", _first(use, _ARGUMENTS) or {}, name))
        if (output := _first(use, _OUTPUTS)) is not None or is_result:
            sources.append(source("result", output, name, failed=_has_failed(use, output)))
        return sources

    def message(self, message: Record, speaker: str, content: Any) -> list[Source]:
        """What a message holds whose speaker is a tool, or the call of one."""
        parsed = from_cell(content)
        if plain_name(speaker) in ("functioncall", "toolcall", "tooluse"):
            calls = self.used(message if content is None else parsed, "call")
            return calls or [source("call", content, _first(message, _NAMES))] * is_filled(content)
        if isinstance(parsed, Mapping) and parsed.get("type") == "function":  # Langfuse lists the tools on offer so
            return []
        if isinstance(parsed, list) and parsed and all(map(_is_result_part, parsed)):
            return self.used(parsed, "result")
        if isinstance(content, str) and _RESULT_TAG.match(content.lstrip()):
            return [source("result", text) for text in _RESULT_TAG.split(content) if text.strip()]
        name = speaker if self.was_called(speaker) else _first(message, _NAMES)
        marks = {key: message[key] for key in (*CALL_IDS, "is_error", "status", "error") if key in message}
        return self.used(
            {**marks, "name": name, "output": _first(message, _OUTPUTS) if content is None else content}, "result"
        )

    def in_text(self, opening: str, inside: str) -> list[Source]:
        """What a block of markup holds, such as ``<tool_call>``."""
        if opening.startswith("<details"):  # Open WebUI
            stated = {key: unquoted(html.unescape(value)) for key, value in _ATTRIBUTE.findall(opening)}
            return self.used(stated) or [source("call", inside)]
        if _IS_RESULT.search(opening.partition("=")[0]):
            return [source("result", inside)]
        name = _NAME_IN_TEXT.search(opening + inside[:200])
        return ("=" not in opening and self.used(inside.strip())) or [source("call", inside, name and name[1])]


def source(kind: Kind, value: object, name: object = None, *, failed: bool = False) -> Source:
    title = whole_characters(name) if isinstance(name, str) and name else None
    return Source(kind, _as_text(without_credentials(value)), title, UNPLACED, failed)


def is_tool_call(value: object) -> bool:
    """Whether JSON is what a tracer records for a call. One with no id or type may be what the model wrote."""
    if isinstance(value, list):
        return bool(value) and all(map(is_tool_call, value))
    if not isinstance(value, Mapping) or value.get("role"):
        return False
    use, _ = _unwrapped(value, "")
    has_id = _first(use, (*CALL_IDS, "id")) is not None
    return has_id and _first(use, _NAMES) is not None and _first(use, _ARGUMENTS[:3]) is not None


def documents(values: Iterable[object]) -> list[Source]:
    """The documents in fields that each hold a text, JSON or a list. Links, ids and titles alone are none."""
    found = [document for value in values for document in _documents(from_cell(value), None, 0)]
    is_title = [one.after == UNPLACED and one.kind == "document" and _is_title(one.text) for one in found]
    return [] if all(is_title) else found


def _documents(value: Any, title: object, depth: int) -> Iterator[Source]:
    if isinstance(value, Source):
        yield value
    elif isinstance(value, str):
        if not _ID_OR_FILE.fullmatch(_ADDRESS.sub("", value).strip(" \n,;-")):
            yield source("document", value, title)
    elif is_list(value):
        for item in value:
            yield from _documents(from_cell(item), title, depth + 1) if depth < 9 else ()
    elif isinstance(value, Mapping):
        yield from _in_object(value, title, depth)
    elif hasattr(value, "page_content"):  # LangChain's, in memory
        yield from _in_object(vars(value), title, depth)


def _in_object(item: Record, title: object, depth: int) -> Iterator[Source]:
    if item.get("kind") in ("call", "result", "document") and isinstance(item.get("text"), str):
        yield _stored(item)
        return
    given = {str(name).removeprefix("document."): value for name, value in item.items() if is_filled(value)}
    fields = {plain_name(name): value for name, value in given.items()}
    for holder in (fields, from_cell(fields.get("metadata")), fields.get("source")):
        if isinstance(holder, Mapping):
            title = title or _first(holder, ("title", "name", "filename", "file_name"))
    facts = [name for name in fields if not _LABELS.search(name)]
    text = next((name for name in _TEXTS.split() if name in facts), None)
    if text in ("data", "results", "body") and len(facts) > 1 and not isinstance(fields[text], str):
        text = None  # a tool's result, all of which counts
    if text is None and isinstance(fields.get("source"), Mapping):  # Anthropic's document
        text = "source"
    if text and depth < 9:
        yield from _documents(fields[text], title, depth + 1) if fields.get("type") != "base64" else ()
    elif any(not isinstance(fields[name], str) or _ADDRESS.sub("", fields[name]) for name in facts):
        yield source("document", given, title)


def _stored(item: Record) -> Source:
    """A source as our own files hold it."""
    name, after = item.get("name"), UNPLACED if item.get("after") is None else item["after"]
    if not (isinstance(name, str | None) and isinstance(after, int | float) and float(after).is_integer()):
        raise InputError(f"the source {brief(item)} is damaged", remedy="Give it a text as name and a count as after")
    return Source(item["kind"], without_credentials(item["text"]), name, int(after), bool(item.get("failed")))


def _is_title(text: str) -> bool:
    """Whether a text is a title or a few, as it is if it is short and states nothing."""
    if len(text) > 300 or text.startswith(("{", "[")):
        return False
    for title in re.split(r"[;|\n]", _ADDRESS.sub("", text)):
        words = title.split()
        is_heading = all(not word[0].islower() for word in words if len(word) > 3) or words[0] == "How"
        is_short = (
            len(words[0]) < 10 if len(words) == 1 and not title.isascii() else len(words) <= (10 if is_heading else 3)
        )
        if not is_short or _STATES.search(title.strip()):
            return False
    return True


def _unwrapped(item: Record, kind: str) -> tuple[Record, str]:
    """Gemini and Bedrock keep a call under a key that says what it is, and OpenAI its name under ``function``."""
    if any("." in str(name) for name in item):
        item = {name: inner for name, inner in nested(item).items() if "." not in str(name)}
    for name, inner in item.items():
        key = plain_name(name)
        if isinstance(inner, Mapping) and key in (*_CALL_WRAPPERS, *_RESULT_WRAPPERS):
            outer = {other: value for other, value in item.items() if other != name}
            if key == "executablecode":
                outer["name"] = "code"
            return _unwrapped({**outer, **inner}, key if key in _RESULT_WRAPPERS else kind)
    return item, kind


def _name_in_type(kind: str) -> str | None:
    """Vercel's parts have types such as ``tool-getHours``."""
    return kind[5:] if kind.startswith("tool-") else None


def _is_result_part(part: object) -> bool:
    if not isinstance(part, Mapping):
        return False
    kind = _unwrapped(part, str(part.get("type") or ""))[1]
    return bool(_IS_RESULT.search(kind)) and kind.startswith(("tool", "function"))


def _has_failed(use: Record, output: object) -> bool:
    marks = [use.get("status"), use.get("state"), use.get("outcome")]
    if isinstance(output, Mapping) and output.keys() == {"type", "value"}:
        marks.append(output["type"])
    flags = (str(use.get(name) or "").lower() for name in ("is_error", "isError", "error"))
    is_flagged = any(flag not in ("", "false", "nan") for flag in flags)
    return is_flagged or any(isinstance(mark, str) and _FAILED.search(mark) for mark in marks)


def _first(item: Record, names: Iterable[str]) -> Any:
    return next((item[name] for name in names if not is_missing(item.get(name)) and item[name] != ""), None)


def _as_text(value: Any) -> str:
    """The words of a text or of text parts, and JSON for all else."""
    if isinstance(value, str):
        return whole_characters(value).strip()
    if is_missing(value):
        return ""
    parts = value if isinstance(value, list) else [value]
    contents = [_content_of_part(part) for part in parts]
    if parts and all(content is not None for content in contents):
        return "\n".join(filter(None, map(_as_text, contents)))
    return whole_characters(json.dumps(_without_gaps(value), ensure_ascii=False, default=str))


def _content_of_part(part: object) -> Any:
    if not isinstance(part, Mapping):
        return None
    kind = part.get("type")
    if kind in ("text", "json", "input_text", "output_text", "error-text", "error-json", "content"):
        return _first(part, ("text", "value", "content", "json"))
    if kind in ("image", "image_url", "input_image") and not part.keys().isdisjoint(("source", "data", "image_url")):
        return ""
    return _first(part, ("text", "json")) if len(part) == 1 else None


def _without_gaps(value: Any) -> Any:
    """Parquet gives each object the keys of all, and JSON takes only texts as keys."""
    if isinstance(value, Mapping):
        return {str(name): _without_gaps(inner) for name, inner in value.items() if inner is not None}
    return list(map(_without_gaps, value)) if isinstance(value, list) else value
