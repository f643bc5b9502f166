"""Conversations, as lists or trees of messages: an example for each assistant turn, after its path from the root."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dialogentail.dialogue import Example, Generation
from dialogentail.errors import InputError
from dialogentail.logs.cells import from_cell
from dialogentail.logs.columns import Record
from dialogentail.logs.context import Context, Message, spoken_turns
from dialogentail.logs.credentials import brief
from dialogentail.logs.fields import Details, Reading, Unanswered, read_details, with_prompt_named
from dialogentail.logs.generation import PLAIN, merged
from dialogentail.logs.layouts import Layout
from dialogentail.logs.messages import ASSISTANT, SYSTEM, USER, check_turn_count, fingerprint
from dialogentail.logs.values import as_name, is_list, unpack

NO_REPLY, UNANSWERED = "unanswered conversation", "unanswered last turn"

_NO_DETAILS = Details()
_CHILDREN = ("replies", "children")
_IN_ORDER = "To read the messages in the order in which they stand, pass --columns parent="
_UNLINK = f"Mend the links. {_IN_ORDER}"


class Node(NamedTuple):
    """A message of a conversation. `after` is its parent's place, or -1."""

    message: Message
    details: Details
    after: int = -1

    @property
    def role(self) -> str | None:
        return self.message.turn.role if self.message.turn else None


def checked(message: Message) -> Message:
    """`message`, if it is known whose it is."""
    if (turn := message.turn) is None or turn.role in (USER, ASSISTANT, SYSTEM):
        return message
    if turn.role is None:
        raise InputError(f"the turn {brief(turn.content)} has no role", remedy="Say who spoke it")
    cause = f"the role {brief(turn.role)} could be the user or the assistant"
    raise InputError(cause, remedy="Name the speakers to score with --assistant_roles")


def conversation_examples(
    record: Record, layout: Layout, reading: Reading, number: int, line: int
) -> Iterator[Example]:
    """The examples of the file's record `number`, which holds a whole conversation. Faults are raised at once."""
    decoder = reading.decoder
    record = with_prompt_named(record, layout, reading)
    columns = reading.layouts.columns(layout, tuple(record))
    documents = decoder.documents(record, columns)
    whole = read_details(record, columns, decoder, documents)
    if whole.id is not None and whole.conversation_id:
        whole = whole._replace(extra={"record_id": whole.id, **whole.extra})
    elif whole.id is not None:
        whole = whole._replace(conversation_id=str(whole.id))
    nodes = linked(_messages(columns.value(record, "messages"), reading, is_export=bool(layout.paths)))
    if "response" in columns:
        last = len(nodes) - 1
        for messages in decoder.replies(from_cell(columns.value(record, "response"))):
            for place, message in enumerate(messages):
                nodes.append(Node(message, _NO_DETAILS, len(nodes) - 1 if place else last))
    if documents and (end := _last_reply(nodes)) is not None:
        message = nodes[end].message
        nodes[end] = nodes[end]._replace(message=message._replace(sources=[*documents, *message.sources]))
    return assistant_examples(nodes, whole, reading, number, line)


def _messages(value: Any, reading: Reading, *, is_export: bool) -> list[Node]:
    decoder = reading.decoder
    if isinstance(value, str):
        if (messages := decoder.transcript(value.strip())) is not None:
            return [Node(message, _NO_DETAILS) for message in messages]
        value = from_cell(unpack(value, decoder.notation))
    if isinstance(value, Mapping):
        by_id = len(value) > 1 and all(isinstance(message, Mapping | None) for message in value.values())
        value = [{"id": key, **message} for key, message in value.items() if message] if by_id else [value]
    items = list(value) if is_list(value) else [] if is_export and not value else None
    if items and all(isinstance(item, str) for item in items):
        if (messages := decoder.history(items)) and messages[0].turn and messages[0].turn.role:
            return [Node(message, _NO_DETAILS) for message in messages]
        items = None
    if items is None:
        cause = f"the conversation {brief(value)} is not a list of messages with roles"
        raise InputError(cause, remedy='Write each turn as {"role": "user", "content": "..."}')
    if any(type(item) is dict and _children(item) for item in items):
        items = _flattened(items)
    nodes = []
    for message in decoder.messages(items):
        details = _NO_DETAILS
        if (record := message.record) is not None and len(record) > 2:
            columns = reading.layouts.message_columns(tuple(record))
            details = read_details(record, columns, decoder, message.sources)
        nodes.append(Node(checked(message), details))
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
    return as_tree(nodes) or [Node(message, details, place - 1) for place, (message, details, _) in enumerate(nodes)]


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
        if parent in outside and (len(outside) > 1 or (place and node.role == ASSISTANT)):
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


class _State(NamedTuple):
    """A conversation after one of its messages. `previous` is the place of its last turn."""

    context: Context
    turns: int = 0
    previous: int = -1


def assistant_examples(
    nodes: Sequence[Node], whole: Details, reading: Reading, number: int, line: int
) -> Iterator[Example]:
    """An example for each assistant turn. The conversation's own rating, references and ending go to the last one."""
    turns = spoken_turns([node.message for node in nodes])
    # Only the user's side counts, so that two systems that were given the same script can be paired.
    script = [turn.content for turn in turns if turn.role == USER] or [turn.content for turn in turns]
    conversation_id = whole.conversation_id or fingerprint(script)
    last = _last_reply(nodes)
    asked = Generation(response_format=form) if (form := whole.generation.response_format) else PLAIN
    root, states = _State(Context(system_prompt=whole.system_prompt or None)), list[_State]()
    waiting: dict[int, tuple[int, str, bool]] = {}  # the user's turns that no turn follows, as `Unanswered` has them
    system, branch = whole.system, ""
    for place, (message, own, after) in enumerate(nodes):
        context, index, previous = states[after] if after >= 0 else root
        if after != place - 1:  # another branch, whose turns have the same numbers
            branch = f".{place}"
            if after < 0:
                reading.note(
                    "roots", f"the conversation at line {line} starts anew at each message with no parent. {_IN_ORDER}"
                )
        if (turn := message.turn) is None or turn.role == SYSTEM:
            if previous in waiting and any(one.kind != "document" for one in (*message.sources, *message.calls)):
                waiting[previous] = (*waiting[previous][:2], True)
            states.append(_State(context.then([message]), index, previous))
            continue
        waiting.pop(previous, None)
        if message.sources:
            context, message = context.knowing(message.sources), message._replace(sources=())
        if turn.role == ASSISTANT:
            system = own.system or whole.system
            told = merged(own.generation, whole.generation if place == last else asked)
            yield Example(
                history=context.history,
                response=turn.content,
                id=f"{whole.conversation_id or number}:{index}{branch}" if own.id is None else own.id,
                system=system,
                conversation_id=conversation_id,
                references=own.references or (whole.references if place == last else ()),
                persona=own.persona or whole.persona,
                ratings=own.ratings or (whole.ratings if place == last else ()),
                extra={"turn": index, **whole.extra, **_filled(own.extra)},
                system_prompt=context.system_prompt or own.system_prompt or None,
                sources=context.sources,
                generation=merged(message.generation, told),
            )
        elif turn.content:
            waiting[place] = index, turn.content, False
        if place + 1 < len(nodes):
            states.append(_State(context.then([message]), index + 1, place))
    if waiting:
        reading.tally.left_out[NO_REPLY if last is None else UNANSWERED] += 1
        if reading.lists_unanswered:
            index, words, in_call = max(waiting.values())
            reading.tally.unanswered.append(
                Unanswered(system, conversation_id, index, line, last is None, words, in_call)
            )


def _last_reply(nodes: Sequence[Node]) -> int | None:
    return next((place for place in reversed(range(len(nodes))) if nodes[place].role == ASSISTANT), None)


def _filled(extra: Mapping[str, object]) -> dict[str, object]:
    # Parquet, and SDKs that dump their objects, give every message every key.
    return {name: value for name, value in extra.items() if value is not None and not _is_own_link(name, value)}


def _is_own_link(name: str, value: object) -> bool:
    """Whether `_flattened` added this field."""
    return name in ("uuid", "parent_message_id") and isinstance(value, str) and value.startswith("#")
