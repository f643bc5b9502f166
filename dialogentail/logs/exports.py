"""The parts of tools' exports that a path cannot reach. Each function serves an entry in the table of layouts."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, TypeVar

from dialogentail.dialogue import Source, Turn
from dialogentail.errors import InputError
from dialogentail.io.score_cells import from_spreadsheet
from dialogentail.logs import markup
from dialogentail.logs.cells import from_cell
from dialogentail.logs.columns import Record, first_at, has_field, plain_name, root_name, value_at
from dialogentail.logs.messages import ASSISTANT, SYSTEM, TOOL, USER, Decoder, fingerprint
from dialogentail.logs.sources import source
from dialogentail.logs.values import Notation, as_name, as_text, is_filled

T = TypeVar("T")

RESTART = "dialogentail_restart"  # marks a row at which its conversation starts anew
BRANCH = "abandoned message"
MESSAGE_LISTS = ("messages", "conversations", "conversation", "dialogue", "dialog", "turns", "chat")
PROVIDER_COLUMN = re.compile(r"\[([^\[\]]+)\] (?=\S)")

_VERDICT = re.compile(r"\[(PASS|FAIL|ERROR)\](?: \([^\n]*\))?\s*")
_VERDICT_COLUMN = re.compile(r"(Status|Score|Named Scores|Grader Reason|Comment)(\.\d+)?\Z|Metric: ")
_GRADER_REASON = re.compile(r"(?:\A|\n)(?:Pass|Fail) Reason: .*", re.DOTALL)
_SLOT = re.compile(r"\{\{ ?(\w+) ?\}\}")
_PROMPT_FILE = re.compile(r"\A\S+\.\w{2,5}: ")
_ENDS_OF_THINKING = [re.compile(r"\nSignature: \S*\s*"), re.compile(r"\n\n\n"), re.compile(r"\n\n")]
_PERSONA_LINE = re.compile(r"^(your|partner's) persona: (.*)\n?", re.MULTILINE)


def _at(record: Record, *paths: str) -> Any:
    return from_cell(first_at(record, paths))


def _without(record: Record, *keys: str) -> dict[str, Any]:
    unwanted = set(map(plain_name, keys))
    return {name: value for name, value in record.items() if root_name(name) not in unwanted}


def objects(items: object, what: str) -> list[Record]:
    if not isinstance(items, list) or not all(isinstance(item, Mapping) for item in items):
        raise InputError(f"{what} is not a list of objects", remedy="Check that the export is whole")
    return items


def chatgpt(record: Record, decoder: Decoder) -> list[Record]:
    messages = []
    for node in _shown_branch(_at(record, "mapping"), _at(record, "current_node"), "parent", decoder):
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
    name = _at(record, "conversation_id", "id")
    return [{"conversation_id": name, "title": _at(record, "title"), "messages": messages}]


def _chatgpt_tool(message: Record, role: str) -> dict[str, Any]:
    """The export leaves out what most tools were asked, and what a search found."""
    words = first_at(message, ["content.text", "content.result", "content.parts[?type(@) == 'string'] | [0]"])
    if role == TOOL and words:
        return {"role": TOOL, "name": value_at(message, "author.name"), "content": words}
    return {"role": "tool_call", "content": ""}


def is_open_webui(record: Record) -> bool:
    return bool(_at(record, "chat.history.messages", "history.currentId", "chat.messages"))


def open_webui(record: Record, decoder: Decoder) -> list[Record]:
    tree = _at(record, "chat.history.messages", "history.messages")
    if tree:
        messages = _shown_branch(tree, _at(record, "chat.history.currentId", "history.currentId"), "parentId", decoder)
    else:
        messages = objects(_at(record, "chat.messages"), "chat.messages")
    kept = ("id", "parentId", "role", "content", "output", "model", "timestamp", "sources")
    slim = [{key: message[key] for key in kept if key in message} for message in messages]
    prompt = {"system_prompt": text} if (text := _at(record, "chat.params.system", "params.system")) else {}
    return [{**_without(record, "chat", "history"), **prompt, "messages": slim}]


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
    prompt = {"system_prompt": text} if (text := _at(record, "options.promptPrefix")) else {}
    waiting = objects(_at(record, "messagesTree", "messages") or [], "messages")[::-1]
    messages = []
    while waiting:
        message = waiting.pop()
        messages += librechat_message(message, decoder)
        waiting += objects(message.get("children") or [], "children")[::-1]
    return [
        {
            "conversation_id": _at(record, "conversationId"),
            "title": _at(record, "title"),
            **prompt,
            "messages": messages,
        }
    ]


def librechat_message(record: Record, decoder: Decoder) -> list[Record]:
    """Its sender is the name that the app shows for the model."""
    is_users = str(value_at(record, "isCreatedByUser")).lower() in ("true", "1")
    parts = _at(record, "content")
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
    for message in objects(_at(record, "messages") or [], "messages"):
        pieces = text if isinstance(text := from_cell(message.get("text")), list) else [message.get("text")]
        words = "".join(str((piece.get("text") if isinstance(piece, Mapping) else piece) or "") for piece in pieces)
        if message.get("type") == "message" and words.strip():
            role = ASSISTANT if str(message.get("from_id")).removeprefix("user") == name else USER
            said = {"role": role if is_bots else message.get("from"), "content": words}
            messages.append(said | {"id": message.get("id"), "date": message.get("date")})
    return [{"conversation_id": name, "title": value_at(record, "name"), "messages": messages}]


def telegram_chats(record: Record, decoder: Decoder) -> list[Record]:
    chats = objects(_at(record, "chats.list"), "chats.list")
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
    rows = [row for event in objects(_at(record, "events") or [], "events") for row in _rasa_rows(event)]
    sessions = restarted(as_name(_at(record, "sender_id"), "sender_id"), rows, lambda row: RESTART in row)
    rest = _without(record, "events", "sender_id")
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
    parleys = [objects(acts, "a parley") for acts in _at(record, "dialog")]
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
    return [{**_without(record, "dialog", "context", "metadata_path"), "persona": persona, "messages": messages}]


def schema_guided(record: Record, decoder: Decoder) -> list[Record]:
    turns = objects(_at(record, "turns"), "turns")
    if not decoder.assistant_roles:
        turns = [{**turn, "speaker": ASSISTANT} if turn.get("speaker") == "SYSTEM" else turn for turn in turns]
    turns = [{**turn, "sources": sources} if (sources := _service_calls(turn)) else turn for turn in turns]
    return [{**_without(record, "turns"), "turns": turns}]


def _service_calls(turn: Record) -> list[Source]:
    sources = []
    for frame in objects(turn.get("frames") or [], "frames"):
        if isinstance(call := frame.get("service_call"), Mapping):
            failed = bool(value_at(frame, "actions[?act == 'NOTIFY_FAILURE']"))
            sources.append(source("call", call.get("parameters") or {}, call.get("method")))
            sources.append(source("result", frame.get("service_results") or [], call.get("method"), failed=failed))
    return sources


def has_verdicts(record: Record) -> bool:
    return "Grader Reason" in record or any(
        _VERDICT.match(str(cell)) or "{{" in str(name) for name, cell in record.items()
    )


def promptfoo_row(record: Record, decoder: Decoder) -> list[Record]:
    """A provider's verdicts are in its cells, or in the columns after it. The others are the test's variables."""
    providers = {name: match[1] for name in record if (match := PROVIDER_COLUMN.match(str(name)))}
    variables: dict[str, Any] = {}
    rows: list[dict[str, Any]] = []
    templates = []
    for name, cell in record.items():
        if name in providers:
            text = from_spreadsheet(as_text(cell, "response"))  # it guards against formulas as we do
            verdict = _VERDICT.match(text)
            system = providers[name] if list(providers.values()).count(providers[name]) == 1 else name
            reply = _GRADER_REASON.sub("", text[verdict.end() :]) if verdict else text
            rows.append(
                {"system": system, "response": _without_thinking(reply, decoder), "status": verdict and verdict[1]}
            )
            templates.append(str(name)[len(providers[name]) + 3 :])
        elif not (rows and _VERDICT_COLUMN.match(str(name))):
            variables[name] = cell
        elif name.startswith("Status"):
            rows[-1]["status"] = cell
    failed = {"response": ""}  # the cell holds the error
    return [
        _asked(variables, _rendered(template, variables)) | row | (failed if row["status"] == "ERROR" else {})
        for row, template in zip(rows, templates, strict=True)
    ]


def _rendered(template: str, variables: Record) -> str | None:
    """The prompt, if a column's name holds its template rather than a label or the name of a file."""
    template = _PROMPT_FILE.sub("", template)
    slots = _SLOT.findall(template)
    if not slots or not set(slots) <= variables.keys():
        return None
    return _SLOT.sub(lambda slot: as_text(variables[slot[1]], "variable"), template)


def _without_thinking(output: object, decoder: Decoder) -> object:
    """promptfoo puts a model's reasoning before its reply. Only a signature or a wider gap marks the end for sure."""
    if decoder.keep_markup or not (isinstance(output, str) and output.startswith("Thinking: ")):
        return output
    decoder.left_out[markup.REASONING] += 1
    end = next(filter(None, (ending.search(output) for ending in _ENDS_OF_THINKING)), None)
    return output[end.end() :] if end else ""


def promptfoo_results(record: Record, decoder: Decoder) -> list[Record]:
    return objects(_at(record, "results.results", "results.outputs", "results"), "results")


def promptfoo_result(record: Record, decoder: Decoder) -> list[Record]:
    variables = _at(record, "vars") or {}
    prompt = _at(record, "prompt.raw", "prompt")
    if not isinstance(variables, Mapping):
        raise InputError("vars is not an object", remedy="Check that the export is whole")
    asked = _asked(variables, prompt)
    if isinstance(prompt, list):
        asked = {"history": prompt, **{name: asked[name] for name in asked if has_field([name], "sources", {})}}
    provider = first_at(record, ["provider.label", "provider.id", "provider"])
    row = {
        "system": f"[{provider}] {first_at(record, ['prompt.label']) or ''}".strip(),
        # Prompts differ between the systems, so the variables say which rows are of one test.
        "conversation_id": fingerprint([str(value) for value in variables.values()]) if variables else None,
        "response": _without_thinking(value_at(record, "response.output"), decoder),
        "finish_reason": value_at(record, "response.finishReason"),
        "success": value_at(record, "success"),
    }
    return [asked | row]


def _asked(variables: Record, prompt: object) -> dict[str, Any]:
    """A test's variables, with the user's message: the variable that is named as one, or else the whole prompt."""
    renamed = {f"var_{name}" if has_field([name], "response", {}) else name: cell for name, cell in variables.items()}
    inputs = [name for name in renamed if name != "Description"]
    if has_field([name for name in inputs if name != "context"], "history", {}):
        return {"contexts" if name == "context" else name: cell for name, cell in renamed.items()}
    if prompt is not None:
        return {
            "history": prompt,
            **{"contexts" if name == "context" else f"var_{name}": cell for name, cell in renamed.items()},
        }
    return {"question": renamed[inputs[0]], **renamed} if len(inputs) == 1 and inputs != ["context"] else renamed


def deepeval_run(record: Record, decoder: Decoder) -> list[Record]:
    run = _at(record, "testRunData") or record
    return [case for key in ("testCases", "conversationalTestCases") for case in objects(_at(run, key) or [], key)]


def inspect_samples(record: Record, decoder: Decoder) -> list[Record]:
    model = _at(record, "eval.model")
    return [{"model": model, **sample} for sample in objects(_at(record, "samples") or [], "samples")]


def inspect_sample(record: Record, decoder: Decoder) -> list[Record]:
    """The messages hold the output too, unless the call failed or came from a solver that keeps it apart."""
    messages = objects(_at(record, "messages"), "messages")
    if messages and messages[-1].get("role") == USER:
        messages = [*messages, _at(record, "output.choices[0].message") or {"role": ASSISTANT, "content": ""}]
    epoch = as_name(value_at(record, "epoch"), "epoch")
    kept = {"references": _at(record, "target"), "stop_reason": _at(record, "output.choices[0].stop_reason")}
    return [
        {
            "conversation_id": as_name(_at(record, "id"), "id") + f"#{epoch}" * (epoch not in ("", "1")),
            "model": _at(record, "model", "output.model"),
            "messages": [{key: value for key, value in message.items() if key != "model"} for message in messages],
            **kept,
        }
    ]


def context_holds_turns(record: Record) -> bool:
    """Whether a "context" beside a question is the earlier turns, rather than documents."""
    context = _at(record, "context")
    turns = _turns(context)
    if isinstance(context, str):
        return len(turns) > 1 or any(turn.role for turn in turns)
    return any(turn.role in (USER, ASSISTANT) for turn in turns)


def has_two_replies(record: Record) -> bool:
    """Columns called "chosen" and "rejected" may also say whether a row was."""
    return not all(str(_at(record, name)).lower() in ("true", "false", "0", "1") for name in ("chosen", "rejected"))


def preference_pair(record: Record, decoder: Decoder) -> list[Record]:
    sides = {name: first_at(record, [name, f"{name}_response"]) for name in ("chosen", "rejected")}
    shared = _without(record, *sides, "chosen_response", "rejected_response")
    return _side_by_side(shared, "response", list(sides.items()), decoder)


def battle(record: Record, decoder: Decoder) -> list[Record]:
    keys = {
        side: (f"conversation_{side}", f"response_{side}", f"answer_{side}", f"response_{number}")
        for number, side in enumerate("ab", start=1)
    }
    models = [as_name(first_at(record, [f"model_{side}"]), "model") for side in keys]
    if not all(models) or models[0] == models[1]:
        models = [f"{model} ({side})" if model else side for model, side in zip(models, keys, strict=True)]
    shared = _without(record, *keys["a"], *keys["b"], "turn")
    if not has_field(list(shared), "conversation_id", {}) and (name := first_at(record, ["question_id"])) is not None:
        shared["conversation_id"] = name
    field = "messages" if "conversationa" in map(root_name, record) else "response"
    sides = [(model, first_at(record, keys[side])) for model, side in zip(models, keys, strict=True)]
    return _side_by_side(shared, field, sides, decoder)


def _side_by_side(shared: Record, field: str, sides: Sequence[tuple[str, Any]], decoder: Decoder) -> list[Record]:
    """A record for each system. A side may be a reply, or the whole conversation that ends in it."""
    shared = {"system_prompt" if name == "system" else name: value for name, value in shared.items()}
    records: list[Record] = []
    for system, said in sides:
        said = listed if isinstance(listed := from_cell(said), list) else said
        is_whole = field == "response" and any(turn.role == USER for turn in _turns(said))
        if is_whole and isinstance(said, str):
            said = [turn for turn, *_ in decoder.transcript(said.strip()) or () if turn] or said
        records.append({**({"history": []} if is_whole else {}), **shared, "system": system, field: said})
    return records


def names_the_user(record: Record) -> bool:
    """Whether "user" holds a name or an id, rather than what the user said."""
    user = str(value_at(record, "user"))
    return len(user.split()) <= 3 and not user.endswith(("?", "!", ".", "？", "。"))


def messages_say_more(record: Record) -> bool:
    """Whether a list of messages holds more than the question and the response that stand beside it."""
    beside = {value.strip() for value in record.values() if isinstance(value, str)}
    return any(
        turn.role in (USER, ASSISTANT) and turn.content not in beside for turn in _turns(_at(record, *MESSAGE_LISTS))
    )


def conversation_column(record: Record) -> str | None:
    """The one column with messages that end in a reply. A question beside them has its reply somewhere else."""
    found = [name for name, cell in record.items() if _is_whole_conversation(_turns(from_cell(cell)))]
    others = [name for name in record if name not in found]
    return found[0] if len(found) == 1 and not has_field(others, "history", {}) else None


def named_conversation(record: Record, decoder: Decoder) -> list[Record]:
    column = conversation_column(record)
    return [{"messages" if name == column else name: value for name, value in record.items()}]


def _is_whole_conversation(turns: Sequence[Turn]) -> bool:
    return any(turn.role == USER for turn in turns) and turns[-1].role == ASSISTANT


def _turns(value: object) -> list[Turn]:
    """The turns in a value that may be anything."""
    try:
        return (
            [turn for turn, *_ in Decoder(Notation()).history(value) if turn] if isinstance(value, str | list) else []
        )
    except InputError:
        return []
