"""A trace's replies that the user saw, each with the fullest history and all that was looked up for it."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from dialogentail.dialogue import Source
from dialogentail.errors import InputError
from dialogentail.logs.cells import from_cell
from dialogentail.logs.context import Message, spoken_turns
from dialogentail.logs.fields import Place, Reading
from dialogentail.logs.generation import merged
from dialogentail.logs.messages import ASSISTANT
from dialogentail.logs.responses import Answer
from dialogentail.logs.spans import Kind, Span
from dialogentail.logs.turn_order import Position

INNER_SPAN = "inner span"

_MAX_DEPTH, _NEAR = 200, 50


class Session(NamedTuple):
    """The session that a record continues, and when. A server that `keeps` it gave the model all the earlier turns."""

    name: str
    position: Position | None
    is_timed: bool
    keeps: bool = False


class Call(NamedTuple):
    """The answers of a span, or why it has none."""

    place: Place
    number: int
    span: Span
    answers: Sequence[Answer] = ()
    session: Session | None = None
    fault: InputError | None = None

    @property
    def has_reply(self) -> bool:
        return any(answer.text for answer in self.answers)

    @property
    def has_input(self) -> bool:
        return bool(self.answers or self.fault)


def shown_calls(calls: Sequence[Call], reading: Reading) -> list[Call]:
    """The trace's roots, which are the outermost spans that hold a conversation, filled in from the spans below."""
    calls = sorted(calls, key=lambda call: call.span.start or 0) if all(call.span.start for call in calls) else calls
    by_id = {call.span.id: call for call in sorted(calls, key=lambda call: call.has_input) if call.span.id}
    above = {call.number: list(_ancestors(call, by_id)) for call in calls}
    roots = _roots(calls, above)
    owned: dict[int | None, list[Call]] = {root.number: [] for root in roots}
    for call in calls:
        if call.number not in owned:
            owner = next((outer.number for outer in above[call.number] if outer.number in owned), None)
            owned.setdefault(owner, []).append(call)
    strays = owned.get(None, [])
    reading.tally.left_out[INNER_SPAN] += len(calls) - len(roots)
    if sum(root.has_reply and root.span.kind is Kind.MODEL for root in roots) > 1:
        cause = "a trace has several calls of a model and no span that holds the conversation, so each call is scored"
        reading.note("calls", f"{cause}. If users saw only some, export the outer spans with their input and output")
    order = {call.number: place for place, call in enumerate(calls)}
    shown = []
    for root in roots:
        # A trace may be a whole session, and then a reply rests on the spans near it.
        middle = bisect(strays, order[root.number], key=lambda call: order[call.number])
        near = strays if len(roots) == 1 else strays[max(middle - _NEAR, 0) : middle + _NEAR]
        if root.fault:
            reading.report(root.fault, root.place)
        else:
            shown += _filled_in(_with_question(root, above[root.number], calls), owned[root.number], near)
    return shown


def _ancestors(call: Call, by_id: dict[str, Call]) -> Iterator[Call]:
    """Nearest first. Langfuse's outermost spans name no parent, but their trace may be a record too."""
    for _ in range(_MAX_DEPTH):
        outer = by_id.get(call.span.parent or call.span.trace)
        if outer is None or outer is call or outer.span.id == call.span.id:
            return
        yield (call := outer)


def _roots(calls: Sequence[Call], above: dict[int, list[Call]]) -> list[Call]:
    seen = [
        call
        for call in calls
        if call.has_input and all(outer.span.kind.may_be_seen and not outer.has_reply for outer in above[call.number])
    ]
    outermost = [call for call in seen if not any(outer.has_input for outer in above[call.number])]
    agents = [call for call in seen if call.span.kind is Kind.AGENT and call.has_reply]
    steps = [call for call in outermost if call.span.kind is Kind.STEP and call.has_reply]
    if tops := [call for call in (*agents, *steps) if not call.span.parent] or agents:
        return sorted(tops, key=lambda call: (call.span.start or 0, call.number))
    # A step may be a whole exchange under a server's span. Beside a model that it did not call, it only prepares one.
    callers = {outer.number for call in calls if call.span.kind is Kind.MODEL for outer in above[call.number]}
    chosen = {call.number for call in steps if call.number in callers or not callers}
    if any(call.span.kind is Kind.MODEL for call in seen):
        return [call for call in seen if call.span.kind is Kind.MODEL or call.number in chosen & callers]
    return [call for call in steps if call.number in chosen] or outermost


def _with_question(root: Call, above: Sequence[Call], calls: Sequence[Call]) -> Call:
    """A call that was given only a tool's result answers what a span above it, or the call before it, was asked."""
    if not root.has_reply or _asks(root.answers[0]):
        return root
    earlier = takewhile(lambda call: call is not root, calls)
    askers = [*above, *(call for call in reversed(list(earlier)) if call.span.kind is Kind.MODEL)]
    asker = next((call.answers[0] for call in askers if call.answers and _asks(call.answers[0])), None)
    if asker is None:
        return root
    return root._replace(answers=[answer._replace(before=asker.before + answer.before) for answer in root.answers])


def _asks(answer: Answer) -> bool:
    return any(turn.role != ASSISTANT for turn in spoken_turns(answer.before))


def _texts_in(value: object, depth: int = 0) -> Iterator[str]:
    """A function may return its reply inside an object of its own."""
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, dict) and depth < 3:
        for inner in value.values():
            yield from _texts_in(inner, depth + 1)


def _filled_in(root: Call, inner: list[Call], strays: list[Call]) -> list[Call]:
    """Each answer of `root`, as the call of a model that wrote it has it, since that has more of the history."""
    if not (inner or strays):
        return [root]
    writers = {
        answer.text: (call, answer)
        for call in (*strays, *inner)
        if call.span.kind is Kind.MODEL
        for answer in call.answers
    }
    shown: list[Call] = []
    for answer in root.answers:
        texts = [answer.text, *sorted(_texts_in(from_cell(answer.text)), key=len)[-1:]]
        call, written = next((writers[text] for text in texts if text and text in writers), (root, answer))
        is_leaf = call.span.kind is Kind.MODEL and (call is not root or not inner)
        end = call.span.start if is_leaf else None
        earlier = [one for one in (*strays, *inner) if end is None or (one.span.start or 0) <= end]
        if written is not answer:
            answer = _joined(answer, written)
        answer = _with_sources(answer, [source for one in earlier for source in _looked_up(one)])
        # A model that was given the earlier turns needs no session to supply them.
        session = root.session if len(spoken_turns(answer.before)) < 2 else None
        if shown and shown[-1].session == session:
            shown[-1] = shown[-1]._replace(answers=[*shown[-1].answers, answer])
        else:
            shown.append(root._replace(answers=[answer], session=session))
    return shown


def _joined(outer: Answer, inner: Answer) -> Answer:
    """The model's answer, with what only the root knows: its session, its rating, and a question that was lost."""
    before = inner.before
    if len(spoken_turns(before)) < len(spoken_turns(outer.before)) or not _asks(inner):
        before = [*(message for message in inner.before if message.turn and not message.is_spoken), *outer.before]
    own, wider = inner.details, outer.details
    details = own._replace(
        conversation_id=wider.conversation_id or own.conversation_id,
        system=own.system or wider.system,
        references=own.references or wider.references,
        ratings=own.ratings or wider.ratings,
        system_prompt=own.system_prompt or wider.system_prompt,
        generation=merged(own.generation, wider.generation),
    )
    return _with_sources(Answer(before, inner.reply, details, inner.number), _sources(outer.before, outer.reply))


def _looked_up(call: Call) -> list[Source]:
    if call.span.kind is Kind.MODEL:
        return [source for answer in call.answers[-1:] for source in _sources(answer.before, answer.reply)]
    return list(call.span.sources)


def _sources(before: Sequence[Message], reply: Message) -> list[Source]:
    calls = reply.calls if reply.turn is None else ()
    return [*(source for message in before for source in (*message.sources, *message.calls)), *reply.sources, *calls]


def _with_sources(answer: Answer, sources: Sequence[Source]) -> Answer:
    """`answer` with those of `sources` that its messages lack, after its last turn. Only a span may mark a failure."""
    known = {_identity(source): source.failed for source in _sources(answer.before, answer.reply)}
    added = []
    for source in sources:
        if (key := _identity(source)) not in known:
            added.append(source)
        known[key] = known.get(key, False) or source.failed
    end = max((place + 1 for place, message in enumerate(answer.before) if message.turn), default=0)
    before = [*answer.before[:end], Message(None, added), *answer.before[end:]]
    if any(known.values()):
        before = [m._replace(sources=[replace(s, failed=known[_identity(s)]) for s in m.sources]) for m in before]
    return answer._replace(before=before)


def _identity(source: Source) -> tuple[str, str | None, str]:
    """A span and a message may space the same JSON differently."""
    return source.kind, source.name if source.kind == "call" else None, str(from_cell(source.text))
