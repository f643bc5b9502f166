"""Records that each hold one question and its answer, with the earlier ones of their session or thread put first."""

import pickle
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.logs.context import Context, Message, spoken_turns
from dialogentail.logs.fields import Place, Reading
from dialogentail.logs.messages import MAX_TURNS
from dialogentail.logs.responses import Answer, as_users, examples_of

Answers = Sequence[Answer]  # of one record

_THREADS_IN_MEMORY = 1_000


def stand_alone(records: Sequence[Answers]) -> bool:
    """Whether a session's records have all their history already: as samples for one question, or in their prompts."""
    questions = list(map(_question, records))
    if len(set(questions)) < 2 or any(len(question) > 1 for question in questions):
        return True
    question, reply, later = "".join(questions[0]), records[0][0].text, "".join(questions[1])
    return bool(question and reply and later.startswith(question) and reply in later)


def continued(records: Sequence[Answers], conversation_id: str = "") -> list[tuple[int, list[Example]]]:
    """The examples of each record, after those above it in its lane; and the number of that lane."""
    contexts: dict[int, Context] = {}
    examples = []
    for lane, answers in zip([0] * len(records) if conversation_id else _lanes(records), records, strict=True):
        own, contexts[lane] = _after(contexts.get(lane) or Context(), answers, conversation_id, with_turn=True)
        examples.append((lane, own))
    return examples


def _lanes(records: Sequence[Answers]) -> list[int]:
    """Systems that start from one question go on side by side, and so do samples if every question has as many."""
    openings = {answers[0].details.system: answers for answers in reversed(records)}
    if len(openings) > 1 and len(set(map(_question, openings.values()))) == 1:
        systems = list(dict.fromkeys(answers[0].details.system for answers in records))
        return [systems.index(answers[0].details.system) for answers in records]
    if len(records) > 3 and len(runs := {len(list(run)) for _, run in groupby(records, _question)}) == 1:
        samples = runs.pop()
        return [place % samples for place in range(len(records))]
    return [0] * len(records)


def _question(answers: Answers) -> tuple[str, ...]:
    return tuple([turn.content for turn in spoken_turns(answers[0].before)])


def _after(
    earlier: Context, answers: Answers, conversation_id: str, *, with_turn: bool = False
) -> tuple[list[Example], Context]:
    """A record's examples, and the conversation as it goes on: from its first choice, or an agent's last step."""
    examples, after, furthest = [], earlier, -1
    for before, reply, details, number in answers:
        if conversation_id:
            details = details._replace(conversation_id=conversation_id)
        answer = Answer(as_users(before), reply, details, number)
        context = answer.context(earlier)
        if reply.turn:
            examples.append(answer.example(context, with_turn=with_turn))
        if len(before) > furthest:
            after, furthest = context.then([Message(reply.turn, (), reply.calls)]), len(before)
    return examples, after


class Threads:
    """Calls that name the response they follow, whose history the server kept. All but the latest wait on disk."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._latest: dict[int | None, tuple[Context, str]] = {}
        self._early: dict[str, list[tuple[Answers, str, Place]]] = {}  # by the response that is yet to come
        self._spool = sqlite3.connect(":memory:" * reading.in_memory, check_same_thread=False)
        self._spool.execute("CREATE TABLE calls (id TEXT, previous INTEGER, answers BLOB)")
        self._spool.execute("CREATE INDEX by_id ON calls (id)")

    def continued(self, answers: Answers, name: str, previous: str, place: Place) -> Iterator[Example]:
        """The examples of a call, and of those that waited for it."""
        found = (
            self._spool.execute("SELECT MAX(rowid) FROM calls WHERE id = ?", [previous]).fetchone()[0]
            if previous
            else None
        )
        if previous and found is None:
            self._early.setdefault(previous, []).append((answers, name, place))
            return
        ready = [(answers, name, place, found)]
        while ready:
            answers, name, place, found = ready.pop()
            if found:
                earlier, conversation_id = self._latest.pop(found) if found in self._latest else self._replayed(found)
            else:
                earlier, conversation_id = Context(), _conversation_id(answers)
            examples, after = _after(earlier, answers, conversation_id)
            if len(after.history) > MAX_TURNS + 1:
                self._reading.report_too_long(place)
                continue
            row = self._spool.execute(
                "INSERT INTO calls VALUES (?, ?, ?)", [name, found, pickle.dumps(answers)]
            ).lastrowid
            self._latest[row] = after, conversation_id
            if len(self._latest) > _THREADS_IN_MEMORY:
                del self._latest[next(iter(self._latest))]
            ready += [(*call, row) for call in reversed(self._early.pop(name, []))]
            yield from examples if found else examples_of(answers)

    def report_orphans(self) -> None:
        """At the end of the log, those that still wait have lost their history."""
        names = {name for calls in self._early.values() for _, name, _ in calls}
        for previous in sorted(self._early, key=names.__contains__):
            for _, _, place in self._early[previous]:
                cause = f"the response follows {previous!r}, whose history is not in the log"
                self._reading.report(InputError(cause, remedy="Add the earlier calls"), place)

    def close(self) -> None:
        self._spool.close()

    def _replayed(self, row: int | None) -> tuple[Context, str]:
        calls = []
        while row:
            row, answers = self._spool.execute("SELECT previous, answers FROM calls WHERE rowid = ?", [row]).fetchone()
            calls.append(pickle.loads(answers))
        context, conversation_id = Context(), _conversation_id(calls[-1])
        for answers in reversed(calls):
            context = _after(context, answers, conversation_id)[1]
        return context, conversation_id


def _conversation_id(answers: Answers) -> str:
    return answers[0].example(answers[0].context()).conversation_id if answers else ""
