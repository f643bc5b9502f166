"""Telling the JSON that wraps messages, such as a request or a choice, from JSON that somebody said."""

import re
from collections.abc import Mapping
from typing import Any

from dialogentail.logs.columns import Record, first_at, nested, plain_name
from dialogentail.logs.streams import chunks_in, whole_response
from dialogentail.logs.values import is_filled

ROLES = {
    name: role
    for role, names in {
        "user": "user human customer client prompter",
        "assistant": "assistant gpt chatgpt bot chatbot ai model agent bard bing",
        "system": "system developer",
        "tool": "tool function functioncall toolcall observation ipython toolresponse toolresult tooluse tooloutput "
        "functionresponse functionresult functioncalloutput environment",
    }.items()
    for name in names.split()
}
HIDDEN_PARTS = (
    *("thinking", "reasoning", "tool_use", "tool_result", "tool_call", "function_call"),
    *("tool-call", "tool-result", "tool_call_response"),
)

# What the keys of a request, a response or an exchange hold, in the order in which it was said.
_ENVELOPE = [
    (role, [plain_name(name) for name in names.split()])
    for role, names in [
        ("system", "system system_prompt system_instruction instructions"),
        (None, "messages contents history chat_history conversation body kwargs request"),
        ("user", "question query input user_input user_message user human prompt prompts args"),
        ("assistant", "choices candidates generations output answer response reply assistant ai bot completion result"),
    ]
]
_ALTERNATIVES = ("choices", "candidates", "generations")
_CHOICE_KEYS = ("finish_reason", "finishReason", "index")
# Beside any of these, "user" is an id.
_OF_AN_API = frozenset({"messages", "contents", "input", "prompt", "object", "choices", "previousresponseid"})
_OF_NO_REPLY = frozenset(
    {
        "promptfeedback",
        "blockreason",
        "finishreason",
        "usagemetadata",
        "modelversion",
        "incompletedetails",
        "stopreason",
    }
)
_HOLD_WORDS = frozenset({"content", "text", "message", "messages", "parts", "body", "toolcalls", *_ENVELOPE[-1][1]})
_NO_REPLY = ("errored", "error", "expired", "canceled", "cancelled", "failed", "incomplete")
_KEPT_CONVERSATION = re.compile(r"conv[_-][\w-]+")


def contents(item: Record) -> list[tuple[str | None, Any]]:
    """What a request, a response or an exchange such as ``{"user": ..., "bot": ...}`` holds, and whose it is."""
    values = {plain_name(name): value for name, value in item.items() if value is not None and value not in ({}, [])}
    if isinstance(config := values.get("config"), Mapping) and (
        prompt := first_at(config, ["system_instruction"])
    ):  # Gemini's SDK
        values.setdefault("systeminstruction", prompt)
    found = []
    for role, names in _ENVELOPE:
        if name := next((name for name in names if name in values and _is_said(name, values)), None):
            is_list = name in _ALTERNATIVES and isinstance(values[name], list)
            found.append((role, values[name][0] if is_list else values[name]))
    return found


def _is_said(name: str, values: Record) -> bool:
    value = values[name]
    if name == "user":
        return _OF_AN_API.isdisjoint(values) and not isinstance(values.get("output"), list)
    if name == "args":  # of a function's several arguments, any could be the question
        return isinstance(value, list) and len(value) == 1
    if name == "kwargs":  # they may be only settings
        return not isinstance(value, Mapping) or is_envelope(value) or not {"content", "message"}.isdisjoint(value)
    if name == "prompt":  # the server may keep it
        return not (isinstance(value, Mapping) and "id" in value and not is_envelope(value))
    return name != "conversation" or not kept_conversation(value)


def kept_conversation(value: object) -> str | None:
    """The id of a conversation whose messages the server keeps."""
    if isinstance(value, Mapping) and len(value) == 1 and isinstance(value.get("id"), str):
        return str(value["id"])
    return value if isinstance(value, str) and _KEPT_CONVERSATION.fullmatch(value) else None


def unwrapped(item: Record) -> Record:
    """The message inside an object that only wraps one, or else the object itself."""
    if item.get("lc") and isinstance(item.get("kwargs"), Mapping):  # LangChain's dumpd
        kind = item["id"][-1] if isinstance(item.get("id"), list) and item["id"] else None
        return {**item["kwargs"], "type": item["kwargs"].get("type") or kind}
    if item.get("type") and isinstance(item.get("data"), Mapping) and "content" in item["data"]:  # message_to_dict
        return {**item["data"], "type": item["type"]}
    if "message.role" in item or "message.content" in item:  # OpenInference
        return dict(nested(item)["message"])
    for key in ("message", "content"):  # a choice, a generation, a node of a tree; Gemini's candidate
        inner = item.get(key)
        if isinstance(inner, Mapping) and (key == "message" or inner.get("role")):
            links = {name: value for name, value in item.items() if name.startswith(("parent", "uuid"))}
            return {**inner, **links}
    return item


def is_envelope(value: object) -> bool:
    """Whether a value is a request, a response or an exchange: no message itself, but with messages or texts in it."""
    if isinstance(value, str) or not isinstance(value, Mapping) or isinstance(value.get("content"), str | list):
        return False
    filled = {plain_name(name) for name, inner in value.items() if isinstance(inner, str | list | Mapping)}
    if filled & {"text", "utterance", "value"} and not isinstance(value.get("text"), Mapping):
        # This may be a message with further fields, such as the "user" who wrote it.
        return bool(filled & {"question", "query", "input", "answer", "response", "history", "chathistory"})
    return any(not filled.isdisjoint(names) for _, names in _ENVELOPE[1:])


def is_failure(response: object) -> bool:
    """Whether a call ended without a reply: it failed, expired, was blocked, or gave nothing."""
    if not isinstance(response, Mapping):
        return False
    filled = {plain_name(name): value for name, value in response.items() if is_filled(value)}
    if not filled:
        return True
    if isinstance(content := filled.get("content"), Mapping) and not any(
        is_filled(content[key]) for key in content if key != "role"
    ):
        del filled["content"]
    if isinstance(filled.get("text"), Mapping):  # the settings of the Responses API
        del filled["text"]
    if _HOLD_WORDS.isdisjoint(filled):
        has_failed = "error" in filled or filled.get("type") in _NO_REPLY or filled.get("status") in _NO_REPLY
        return has_failed or not _OF_NO_REPLY.isdisjoint(filled) or filled.get("object") == "response"
    return "error" in filled and not is_envelope(response)


def alternatives(response: Any) -> list[Any]:
    """The replies that a response offers in place of each other: several if the request asked for more than one."""
    if chunks := chunks_in(response):
        response = whole_response(chunks)
    if isinstance(response, Mapping):
        for key in ("body", "response", "result"):
            if isinstance(response.get(key), Mapping) or chunks_in(response.get(key)):
                return alternatives(response[key])
        offered = next((response[key] for key in _ALTERNATIVES if isinstance(response.get(key), list)), None)
        if offered is None:
            return [response]
        return [one for item in offered for one in (item if isinstance(item, list) else [item])] or [""]
    items = list(response)
    are_choices = all(isinstance(item, Mapping) and not item.keys().isdisjoint(_CHOICE_KEYS) for item in items)
    return items if items and are_choices else [items]


def is_message_data(value: Any, *, of_assistant: bool) -> bool:
    """Whether a value has one of the shapes that only chat APIs write, unlike JSON that somebody said."""
    if isinstance(value, list):
        return any(is_message_data(item, of_assistant=of_assistant) for item in value[-20:])
    if not isinstance(value, dict):
        return False
    message = unwrapped(value)
    kind = message.get("role") or message.get("from") or message.get("type")
    if isinstance(kind, str) and not message.keys().isdisjoint(("content", "parts", "text", "value", "tool_calls")):
        role = ROLES.get(plain_name(re.sub("Message(Chunk)?$", "", kind)))
        is_part = kind in ("text", "input_text", "output_text") and "text" in message and len(message) < 5
        return is_part or role == "assistant" or (role is not None and not of_assistant)
    if kind in HIDDEN_PARTS and not value.keys().isdisjoint(("id", "call_id", "signature")):
        return True
    choices = value.get("choices")
    if isinstance(choices, list) and any(isinstance(c, dict) and {"text", "index"} <= c.keys() for c in choices):
        return True
    inner = (value.get(key) for key in ("messages", "contents", "body", "input", "output", *_ALTERNATIVES))
    return any(is_message_data(item, of_assistant=of_assistant) for item in inner)
