"""The parts of tools' exports that a path cannot reach. Each function serves an entry in the table of layouts."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from dialogentail.dialogue import Turn
from dialogentail.errors import InputError
from dialogentail.io.score_cells import from_spreadsheet
from dialogentail.logs.columns import Record, first_at, has_field, plain_name, root_name, value_at
from dialogentail.logs.messages import ASSISTANT, SYSTEM, TOOL, USER, Decoder, fingerprint
from dialogentail.logs.values import Notation, as_name, as_text, from_cell, is_filled

BRANCH = "abandoned message"
MESSAGE_LISTS = ("messages", "conversations", "conversation", "dialogue", "dialog", "turns", "chat")
PROVIDER_COLUMN = re.compile(r"\[([^\[\]]+)\] (?=\S)")

_VERDICT = re.compile(r"\[(PASS|FAIL|ERROR)\](?: \([^\n]*\))?\s*")
_VERDICT_COLUMN = re.compile(r"(Status|Score|Named Scores|Grader Reason|Comment)(\.\d+)?\Z|Metric: ")
_GRADER_REASON = re.compile(r"(?:\A|\n)(?:Pass|Fail) Reason: .*", re.DOTALL)
_PERSONA_LINE = re.compile(r"^(your|partner's) persona: (.*)\n?", re.MULTILINE)


def _at(record: Record, *paths: str) -> Any:
    return from_cell(first_at(record, paths))


def _without(record: Record, *keys: str) -> dict[str, Any]:
    unwanted = set(map(plain_name, keys))
    return {name: value for name, value in record.items() if root_name(name) not in unwanted}


def _objects(items: object, what: str) -> list[Record]:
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
            role = role if message.get("recipient") in (None, "all") else TOOL
            said = {"role": role, "content": message.get("content"), "model": value_at(message, "metadata.model_slug")}
            messages.append(links | said | ({"channel": "analysis"} if message.get("channel") == "analysis" else {}))
    name = _at(record, "conversation_id", "id")
    return [{"conversation_id": name, "title": _at(record, "title"), "messages": messages}]


def is_open_webui(record: Record) -> bool:
    return bool(_at(record, "chat.history.messages", "history.currentId", "chat.messages"))


def open_webui(record: Record, decoder: Decoder) -> list[Record]:
    tree = _at(record, "chat.history.messages", "history.messages")
    if tree:
        messages = _shown_branch(tree, _at(record, "chat.history.currentId", "history.currentId"), "parentId", decoder)
    else:
        messages = _objects(_at(record, "chat.messages"), "chat.messages")
    kept = ("id", "parentId", "role", "content", "output", "model", "timestamp")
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


def rasa_event(record: Record, decoder: Decoder) -> list[Record]:
    event, text = value_at(record, "event"), value_at(record, "text")
    if event not in ("user", "bot") or not is_filled(text):
        return []
    name, time = value_at(record, "sender_id"), value_at(record, "timestamp")
    return [{"conversation_id": name, "role": event, "content": text, "timestamp": time}]


def is_parlai(record: Record) -> bool:
    return isinstance(value_at(record, "dialog[0][0]"), Mapping)


def parlai(record: Record, decoder: Decoder) -> list[Record]:
    """Each parley is the acts of two agents, and the model is the second."""
    parleys = [_objects(acts, "a parley") for acts in _at(record, "dialog")]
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
    turns = _objects(_at(record, "turns"), "turns")
    if not decoder.assistant_roles:
        turns = [{**turn, "speaker": ASSISTANT} if turn.get("speaker") == "SYSTEM" else turn for turn in turns]
    return [{**_without(record, "turns"), "turns": turns}]


def has_verdicts(record: Record) -> bool:
    return "Grader Reason" in record or any(
        _VERDICT.match(str(cell)) or "{{" in str(name) for name, cell in record.items()
    )


def promptfoo_row(record: Record, decoder: Decoder) -> list[Record]:
    """A provider's verdicts are in its cells, or in the columns after it. The others are the test's variables."""
    providers = {name: match[1] for name in record if (match := PROVIDER_COLUMN.match(str(name)))}
    variables: dict[str, Any] = {}
    rows: list[dict[str, Any]] = []
    for name, cell in record.items():
        if name in providers:
            text = from_spreadsheet(as_text(cell, "response"))  # it guards against formulas as we do
            verdict = _VERDICT.match(text)
            system = providers[name] if list(providers.values()).count(providers[name]) == 1 else name
            reply = _GRADER_REASON.sub("", text[verdict.end() :]) if verdict else text
            rows.append({"system": system, "response": reply, "status": verdict and verdict[1]})
        elif not (rows and _VERDICT_COLUMN.match(str(name))):
            variables[name] = cell
        elif name.startswith("Status"):
            rows[-1]["status"] = cell
    failed = {"response": ""}  # the cell holds the error
    return [_asked(variables) | row | (failed if row["status"] == "ERROR" else {}) for row in rows]


def promptfoo_results(record: Record, decoder: Decoder) -> list[Record]:
    return _objects(_at(record, "results.results", "results.outputs", "results"), "results")


def promptfoo_result(record: Record, decoder: Decoder) -> list[Record]:
    variables = _at(record, "vars") or {}
    prompt = _at(record, "prompt.raw", "prompt")
    if not isinstance(variables, Mapping):
        raise InputError("vars is not an object", remedy="Check that the export is whole")
    asked = _asked(variables)
    if isinstance(prompt, list) or not has_field(list(asked), "history", {}):
        asked = {"history": prompt}
    provider = first_at(record, ["provider.label", "provider.id", "provider"])
    row = {
        "system": f"[{provider}] {first_at(record, ['prompt.label']) or ''}".strip(),
        # Prompts differ between the systems, so the variables say which rows are of one test.
        "conversation_id": fingerprint([str(value) for value in variables.values()]) if variables else None,
        "response": value_at(record, "response.output"),
        "success": value_at(record, "success"),
    }
    return [asked | row]


def _asked(variables: Record) -> dict[str, Any]:
    """A test's variables, with the user's message under a name that we know."""
    renamed = {f"var_{name}" if has_field([name], "response", {}) else name: cell for name, cell in variables.items()}
    inputs = [name for name in renamed if name != "Description"]
    if len(inputs) == 1 and not has_field(inputs, "history", {}):
        return {"question": renamed[inputs[0]], **renamed}
    if has_field([name for name in inputs if name != "context"], "history", {}):  # beside a question, documents
        return {"var_context" if name == "context" else name: cell for name, cell in renamed.items()}
    return renamed


def deepeval_run(record: Record, decoder: Decoder) -> list[Record]:
    run = _at(record, "testRunData") or record
    return [case for key in ("testCases", "conversationalTestCases") for case in _objects(_at(run, key) or [], key)]


def otlp_spans(record: Record, decoder: Decoder) -> list[Record]:
    """OTLP writes attributes as a list of keys, each with its value under the name of its type."""
    spans = []
    for span in _objects(_at(record, "resourceSpans[].scopeSpans[].spans[]") or [], "resourceSpans"):
        pairs = _objects(span.get("attributes") or [], "attributes")
        attributes = {str(pair.get("key")): value_at(pair, "value.stringValue") for pair in pairs}
        spans.append({"name": None, **span, "attributes": attributes, "start_time": span.get("startTimeUnixNano")})
    return list(spans)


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
            said = decoder.transcript(said.strip()) or said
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
        return Decoder(Notation()).history(value) if isinstance(value, str | list) else []
    except InputError:
        return []
