"""Conversations, as lists or trees of messages: an example for each assistant turn, after its path from the root."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.logs.columns import Record
from dialogentail.logs.fields import (
    Details,
    Reading,
    Unanswered,
    joined_prompts,
    read_details,
    with_prompt_named,
)
from dialogentail.logs.layouts import Layout
from dialogentail.logs.messages import ASSISTANT, SYSTEM, USER, check_turn_count, fingerprint
from dialogentail.logs.values import as_name, from_cell, is_list, unpack

NO_REPLY, UNANSWERED = "unanswered conversation", "unanswered last turn"

_NO_DETAILS = Details()
_CHILDREN = ("replies", "children")
_IN_ORDER = "To read the messages in the order in which they stand, pass --columns parent="
_UNLINK = f"Mend the links. {_IN_ORDER}"


class Node(NamedTuple):
    """A message, whose turn is None if the user saw nothing of it. `after` is its parent's place, or -1."""

    turn: Turn | None
    details: Details
    after: int = -1


def checked(turn: Turn | None) -> Turn | None:
    """`turn`, if it is known whose it is."""
    if turn is None or turn.role in (USER, ASSISTANT, SYSTEM):
        return turn
    if turn.role is None:
        raise InputError(f"the turn {reprlib.repr(turn.content)} has no role", remedy="Say who spoke it")
    cause = f"the role {reprlib.repr(turn.role)} could be the user or the assistant"
    raise InputError(cause, remedy="Name the speakers to score with --assistant_roles")


def conversation_examples(
    record: Record, layout: Layout, reading: Reading, number: int, line: int
) -> Iterator[Example]:
    """The examples of the file's record `number`, which holds a whole conversation. Faults are raised at once."""
    decoder = reading.decoder
    record = with_prompt_named(record, layout, reading)
    columns = reading.layouts.columns(layout, tuple(record))
    whole = read_details(record, columns, decoder)
    if whole.id is not None and whole.conversation_id:
        whole = whole._replace(extra={"record_id": whole.id, **whole.extra})
    elif whole.id is not None:
        whole = whole._replace(conversation_id=str(whole.id))
    nodes = linked(_messages(columns.value(record, "messages"), reading, is_export=bool(layout.paths)))
    if "response" in columns:
        last = len(nodes) - 1
        for turns in decoder.replies(from_cell(columns.value(record, "response"))):
            for place, turn in enumerate(turns):
                nodes.append(Node(turn, _NO_DETAILS, len(nodes) - 1 if place else last))
    return assistant_examples(nodes, whole, reading, number, line)


def _messages(value: Any, reading: Reading, *, is_export: bool) -> list[Node]:
    decoder = reading.decoder
    if isinstance(value, str):
        if (turns := decoder.transcript(value.strip())) is not None:
            return [Node(turn, _NO_DETAILS) for turn in turns]
        value = from_cell(unpack(value, decoder.notation))
    if isinstance(value, Mapping):
        by_id = len(value) > 1 and all(isinstance(message, Mapping | None) for message in value.values())
        value = [{"id": key, **message} for key, message in value.items() if message] if by_id else [value]
    items = list(value) if is_list(value) else [] if is_export and not value else None
    if items and all(isinstance(item, str) for item in items):
        if (turns := decoder.history(items)) and turns[0].role:
            return [Node(turn, _NO_DETAILS) for turn in turns]
        items = None
    if items is None:
        cause = f"the conversation {reprlib.repr(value)} is not a list of messages with roles"
        raise InputError(cause, remedy='Write each turn as {"role": "user", "content": "..."}')
    if any(type(item) is dict and _children(item) for item in items):
        items = _flattened(items)
    nodes = []
    for turn, source in decoder.messages(items):
        details = _NO_DETAILS
        if source is not None and len(source) > 2:
            details = read_details(source, reading.layouts.message_columns(tuple(source)), decoder)
        nodes.append(Node(checked(turn), details))
    return nodes


def _children(message: Record) -> Sequence[Record]:
    for key in _CHILDREN:
        children = message.get(key)
        if type(children) is list and children and all(isinstance(child, Mapping) for child in children):
            return children
    return ()


def _flattened(roots: Sequence[Any]) -> list[Record]:
    """Messages that hold their replies, as a list in which each names its parent."""
    flat: list[Record] = []
    waiting = [(root, "") for root in reversed(roots) if isinstance(root, Mapping)]
    while waiting:
        message, parent = waiting.pop()
        key = f"#{len(flat)}"
        own = {name: value for name, value in message.items() if name not in _CHILDREN}
        flat.append({**own, "uuid": key, "parent_message_id": parent})
        check_turn_count(len(flat))
        waiting += [(child, key) for child in reversed(_children(message))]
    return flat


def linked(nodes: Sequence[Node]) -> list[Node]:
    """`nodes` with their parents, each before its children. Without links, a message follows the one above it."""
    return as_tree(nodes) or [Node(turn, details, place - 1) for place, (turn, details, _) in enumerate(nodes)]


def as_tree(nodes: Sequence[Node], *, above_is_parent: bool = True) -> list[Node] | None:
    """`nodes` depth first, or None if none links to another. A message that has no link may follow the one above."""
    if not any(node.details.parent for node in nodes):
        return None
    places: dict[str, int] = {}
    repeated = set()
    for place, node in enumerate(nodes):
        for key in filter(None, (as_name(node.details.id, "id"), str(node.details.extra.get("uuid") or ""))):
            if places.setdefault(key, place) != place:
                repeated.add(key)
    if not any(node.details.parent in places for node in nodes):
        return None
    children: dict[int, list[int]] = {}
    outside = {node.details.parent for node in nodes if node.details.parent not in places} - {None, ""}
    for place, node in enumerate(nodes):
        parent = node.details.parent
        if parent in repeated:
            raise InputError(f"several messages have the id {parent!r}", remedy=_UNLINK)
        # Some apps give every root one made-up parent.
        if parent in outside and (len(outside) > 1 or (place and node.turn and node.turn.role == ASSISTANT)):
            raise InputError(f"a message follows {parent!r}, which is not in its conversation", remedy=_UNLINK)
        above = place - 1 if parent is None and above_is_parent else places.get(parent or "", -1)
        children.setdefault(above, []).append(place)
    ordered: list[Node] = []
    waiting = [(place, -1) for place in reversed(children.get(-1, []))]
    while waiting:
        place, after = waiting.pop()
        waiting += [(child, len(ordered)) for child in reversed(children.get(place, []))]
        ordered.append(nodes[place]._replace(after=after))
    if len(ordered) < len(nodes):
        raise InputError("the messages' parent links go round in a circle", remedy=_UNLINK)
    return ordered


def assistant_examples(
    nodes: Sequence[Node], whole: Details, reading: Reading, number: int, line: int
) -> Iterator[Example]:
    """An example for each assistant turn. The conversation's own rating and references go to the last one."""
    turns = [turn for turn, _, _ in nodes if turn and turn.role != SYSTEM]
    # Only the user's side counts, so that two systems that were given the same script can be paired.
    script = [turn.content for turn in turns if turn.role == USER] or [turn.content for turn in turns]
    conversation_id = whole.conversation_id or fingerprint(script)
    last = max((place for place, (turn, _, _) in enumerate(nodes) if turn and turn.role == ASSISTANT), default=None)
    history: list[Turn] = []
    # After each node: the history's length, the number of turns, the system prompt, and the last turn's place.
    states: list[tuple[int, int, str | None, int]] = []
    waiting: dict[int, int] = {}  # the user's turns that nothing follows
    system, branch = whole.system, ""
    for place, (turn, own, after) in enumerate(nodes):
        length, index, prompt, previous = states[after] if after >= 0 else (0, 0, whole.system_prompt or None, -1)
        if after != place - 1:  # another branch, whose turns have the same numbers
            del history[length:]
            branch = f".{place}"
            if after < 0:
                reading.note(
                    "roots", f"the conversation at line {line} starts anew at each message with no parent. {_IN_ORDER}"
                )
        if turn is None or turn.role == SYSTEM:
            states.append((length, index, joined_prompts(prompt or "", turn.content) if turn else prompt, previous))
            continue
        waiting.pop(previous, None)
        if turn.role == ASSISTANT:
            system = own.system or whole.system
            yield Example(
                history=tuple(history),
                response=turn.content,
                id=f"{whole.conversation_id or number}:{index}{branch}" if own.id is None else own.id,
                system=system,
                conversation_id=conversation_id,
                references=own.references or (whole.references if place == last else ()),
                persona=own.persona or whole.persona,
                ratings=own.ratings or (whole.ratings if place == last else ()),
                extra={"turn": index, **whole.extra, **_filled(own.extra)},
                system_prompt=prompt or own.system_prompt or None,
            )
        elif turn.content:
            waiting[place] = index
        if turn.content:
            history.append(turn)
        states.append((len(history), index + 1, prompt, place))
    if waiting:
        reading.tally.left_out[NO_REPLY if last is None else UNANSWERED] += 1
        if reading.lists_unanswered:
            reading.tally.unanswered.append(
                Unanswered(system, conversation_id, max(waiting.values()), line, last is None)
            )


def _filled(extra: Mapping[str, object]) -> dict[str, object]:
    # Parquet, and SDKs that dump their objects, give every message every key.
    return {name: value for name, value in extra.items() if value is not None and not _is_own_link(name, value)}


def _is_own_link(name: str, value: object) -> bool:
    """Whether `_flattened` added this field."""
    return name in ("uuid", "parent_message_id") and isinstance(value, str) and value.startswith("#")
