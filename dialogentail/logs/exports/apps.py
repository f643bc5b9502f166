"""What chat apps and dialogue systems export, where a path cannot reach it."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, TypeVar

from dialogentail.dialogue import Source
from dialogentail.errors import InputError
from dialogentail.logs.cells import from_cell
from dialogentail.logs.columns import Record, first_at, value_at
from dialogentail.logs.exports import at, objects, without
from dialogentail.logs.messages import ASSISTANT, SYSTEM, TOOL, USER, Decoder
from dialogentail.logs.sources import source
from dialogentail.logs.values import as_name, as_text, is_filled

T = TypeVar("T")
RESTART = "dialogentail_restart"  # marks a row at which its conversation starts anew
BRANCH = "abandoned message"
_PERSONA_LINE = re.compile(r"^(your|partner's) persona: (.*)\n?", re.MULTILINE)


def chatgpt(record: Record, decoder: Decoder) -> list[Record]:
    messages = []
    for node in _shown_branch(at(record, "mapping"), at(record, "current_node"), "parent", decoder):
        message = node["message"] if isinstance(node.get("message"), Mapping) else {}
        role = value_at(message, "author.role")
        links = {"id": node["id"], "parent_id": node.get("parent")}
        if not role or value_at(message, "metadata.is_visually_hidden_from_conversation"):
            messages.append({**links, "role": SYSTEM, "content": ""})
        else:
            said = {"role": role, "content": message.get("content"), "model": value_at(message, "metadata.model_slug")}
            if role == TOOL or message.get("recipient") not in (None, "all"):
                said = _chatgpt_tool(message, role)
            messages.append(links | said | ({"channel": "analysis"} if message.get("channel") == "analysis" else {}))
    name = at(record, "conversation_id", "id")
    return [{"conversation_id": name, "title": at(record, "title"), "messages": messages}]


def _chatgpt_tool(message: Record, role: str) -> dict[str, Any]:
    """The export leaves out what most tools were asked, and what a search found."""
    words = first_at(message, ["content.text", "content.result", "content.parts[?type(@) == 'string'] | [0]"])
    if role == TOOL and words:
        return {"role": TOOL, "name": value_at(message, "author.name"), "content": words}
    return {"role": "tool_call", "content": ""}


def is_open_webui(record: Record) -> bool:
    return bool(at(record, "chat.history.messages", "history.currentId", "chat.messages"))


def open_webui(record: Record, decoder: Decoder) -> list[Record]:
    tree = at(record, "chat.history.messages", "history.messages")
    if tree:
        messages = _shown_branch(tree, at(record, "chat.history.currentId", "history.currentId"), "parentId", decoder)
    else:
        messages = objects(at(record, "chat.messages"), "chat.messages")
    kept = ("id", "parentId", "role", "content", "output", "model", "timestamp", "sources")
    slim = [{key: message[key] for key in kept if key in message} for message in messages]
    prompt = {"system_prompt": text} if (text := at(record, "chat.params.system", "params.system")) else {}
    return [{**without(record, "chat", "history"), **prompt, "messages": slim}]


def _shown_branch(tree: Any, current: object, parent_key: str, decoder: Decoder) -> list[Record]:
    """The nodes from the root to the one that the app shows last; all of them if it does not say which."""
    if isinstance(tree, list):  # a Parquet map, or ids that count from 0
        tree = dict(node if isinstance(node, tuple) else (place, node) for place, node in enumerate(tree))
    if not isinstance(tree, Mapping):
        raise InputError("the messages are not an object of messages by id", remedy="Check that the export is whole")
    # Parquet gives every conversation the ids of all.
    filled = {str(key): node for key, node in tree.items() if isinstance(node, Mapping)}
    nodes = {key: {**node, "id": key} for key, node in filled.items()}
    key = as_name(current, "current message")
    if key not in nodes:
        return list(nodes.values())
    branch: dict[str, Record] = {}
    while key in nodes and key not in branch:  # a cycle is refused where the links are followed
        branch[key] = nodes[key]
        key = as_name(nodes[key].get(parent_key), "parent")
    decoder.left_out[BRANCH] += len(nodes) - len(branch)
    return list(branch.values())[::-1]


def librechat(record: Record, decoder: Decoder) -> list[Record]:
    prompt = {"system_prompt": text} if (text := at(record, "options.promptPrefix")) else {}
    waiting = objects(at(record, "messagesTree", "messages") or [], "messages")[::-1]
    messages = []
    while waiting:
        message = waiting.pop()
        messages += librechat_message(message, decoder)
        waiting += objects(message.get("children") or [], "children")[::-1]
    return [
        {
            "conversation_id": at(record, "conversationId"),
            "title": at(record, "title"),
            **prompt,
            "messages": messages,
        }
    ]


def librechat_message(record: Record, decoder: Decoder) -> list[Record]:
    """Its sender is the name that the app shows for the model."""
    is_users = str(value_at(record, "isCreatedByUser")).lower() in ("true", "1")
    parts = at(record, "content")
    if isinstance(parts, list) and any(isinstance(part, Mapping) and part.get("type") == "error" for part in parts):
        parts = [{"type": "text", "text": first_at(record, ["text", "content[?error].error | [0]"]) or ""}]
    said = {"role": USER if is_users else ASSISTANT, "content": parts or value_at(record, "text") or ""}
    names = {"id": "messageId", "parent_id": "parentMessageId", "conversation_id": "conversationId"}
    names |= {"model": "model", "created_at": "createdAt", "finish_reason": "finish_reason"}
    return [said | {name: first_at(record, [key]) for name, key in names.items()}]


def telegram(record: Record, decoder: Decoder) -> list[Record]:
    """A chat has its bot's id. A text with bold words or links is a list of pieces."""
    messages, is_bots = [], value_at(record, "type") == "bot_chat" and not decoder.assistant_roles
    name = as_name(value_at(record, "id"), "id")
    for message in objects(at(record, "messages") or [], "messages"):
        pieces = text if isinstance(text := from_cell(message.get("text")), list) else [message.get("text")]
        words = "".join(str((piece.get("text") if isinstance(piece, Mapping) else piece) or "") for piece in pieces)
        if message.get("type") == "message" and words.strip():
            role = ASSISTANT if str(message.get("from_id")).removeprefix("user") == name else USER
            said = {"role": role if is_bots else message.get("from"), "content": words}
            messages.append(said | {"id": message.get("id"), "date": message.get("date")})
    return [{"conversation_id": name, "title": value_at(record, "name"), "messages": messages}]


def telegram_chats(record: Record, decoder: Decoder) -> list[Record]:
    chats = objects(at(record, "chats.list"), "chats.list")
    return [chat for chat in chats if chat.get("type") == "bot_chat" or decoder.assistant_roles]


def activity(record: Record, decoder: Decoder) -> list[Record]:
    """Of the Bot Framework's activities, only messages with text are turns. Some channels give only one side a role."""
    if value_at(record, "type") != "message" or not is_filled(text := value_at(record, "text")):
        return []
    by_recipient = {"bot": USER, "user": ASSISTANT}.get(str(value_at(record, "recipient.role")))
    name = first_at(record, ["from.name", "from.id"])
    role = name if decoder.assistant_roles else first_at(record, ["from.role"]) or by_recipient or name
    said = {"role": ASSISTANT if role == "skill" else role, "content": text, "id": value_at(record, "id")}
    return [said | {"conversation_id": value_at(record, "conversation.id"), "timestamp": value_at(record, "timestamp")}]


def rasa_tracker(record: Record, decoder: Decoder) -> list[Record]:
    rows = [row for event in objects(at(record, "events") or [], "events") for row in _rasa_rows(event)]
    sessions = restarted(as_name(at(record, "sender_id"), "sender_id"), rows, lambda row: RESTART in row)
    rest = without(record, "events", "sender_id")
    return [{**rest, "conversation_id": name, "messages": messages} for name, messages in sessions]


def rasa_event(record: Record, decoder: Decoder) -> list[Record]:
    return [{"conversation_id": value_at(record, "sender_id"), **row} for row in _rasa_rows(record)]


def _rasa_rows(record: Record) -> list[Record]:
    event, text, time = (value_at(record, name) for name in ("event", "text", "timestamp"))
    if event in ("restart", "session_started"):
        return [{"role": "tool_call", "content": "", "timestamp": time, RESTART: True}]
    if event not in ("user", "bot") or not is_filled(text) or text in ("/restart", "/session_start"):
        return []
    return [{"role": event, "content": text, "timestamp": time}]


def restarted(name: str, items: Sequence[T], is_restart: Callable[[T], bool]) -> list[tuple[str, list[T]]]:
    """The conversations between restarts, each with a name of its own."""
    runs = [list(run) for restarts, run in groupby(items, is_restart) if not restarts] or [[]]
    return [(f"{name}#{number}" if name and number > 1 else name, run) for number, run in enumerate(runs, start=1)]


def is_parlai(record: Record) -> bool:
    return isinstance(value_at(record, "dialog[0][0]"), Mapping)


def parlai(record: Record, decoder: Decoder) -> list[Record]:
    """Each parley is the acts of two agents, and the model is the second."""
    parleys = [objects(acts, "a parley") for acts in at(record, "dialog")]
    models = [acts[1].get("id") for acts in parleys if len(acts) > 1]
    messages, persona = [], []
    for acts in parleys:
        for place, act in enumerate(acts):
            text = as_text(act.get("text"), "text")
            if place == 1 or (len(acts) == 1 and act.get("id") in models):
                gold = (acts[0].get("eval_labels") or acts[0].get("labels")) if place else None
                message = {"role": ASSISTANT, "content": text, "model": act.get("id"), "references": gold}
            else:
                persona += [line for whose, line in _PERSONA_LINE.findall(text) if whose == "your"]
                message = {"role": USER, "content": _PERSONA_LINE.sub("", text)}
            messages.append(message | ({"role": act.get("id")} if decoder.assistant_roles else {}))
    return [{**without(record, "dialog", "context", "metadata_path"), "persona": persona, "messages": messages}]


def schema_guided(record: Record, decoder: Decoder) -> list[Record]:
    turns = objects(at(record, "turns"), "turns")
    if not decoder.assistant_roles:
        turns = [{**turn, "speaker": ASSISTANT} if turn.get("speaker") == "SYSTEM" else turn for turn in turns]
    turns = [{**turn, "sources": sources} if (sources := _service_calls(turn)) else turn for turn in turns]
    return [{**without(record, "turns"), "turns": turns}]


def _service_calls(turn: Record) -> list[Source]:
    sources = []
    for frame in objects(turn.get("frames") or [], "frames"):
        if isinstance(call := frame.get("service_call"), Mapping):
            failed = bool(value_at(frame, "actions[?act == 'NOTIFY_FAILURE']"))
            sources.append(source("call", call.get("parameters") or {}, call.get("method")))
            sources.append(source("result", frame.get("service_results") or [], call.get("method"), failed=failed))
    return sources
