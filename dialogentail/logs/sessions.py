"""Records that each hold one question and its answer, with the earlier ones of their session or thread put first."""

import pickle
import sqlite3
from collections.abc import Sequence

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.logs.context import Context, Message, spoken_turns
from dialogentail.logs.messages import check_turn_count
from dialogentail.logs.responses import Answer, as_users, examples_of

Answers = Sequence[Answer]  # of one record

_THREADS_IN_MEMORY = 1_000


def stand_alone(records: Sequence[Answers]) -> bool:
    """Whether a session's records have all their history already: as samples for one question, or in their prompts."""
    questions = list(map(_question, records))
    if len(set(questions)) < 2:
        return True
    if any(len(question) > 1 for question in questions):
        return True
    question, reply, later = "".join(questions[0]), records[0][0].text, "".join(questions[1])
    return bool(question and reply and later.startswith(question) and reply in later)


def continued(records: Sequence[Answers], conversation_id: str = "") -> list[list[Example]]:
    """The examples of each record, after those above it. Systems that start from one question go on side by side."""
    side_by_side = _are_side_by_side(records)
    contexts: dict[str | None, Context] = {}
    examples = []
    for answers in records:
        system = answers[0].details.system if side_by_side else None
        own, contexts[system] = _after(contexts.get(system) or Context(), answers, conversation_id, with_turn=True)
        examples.append(own)
    return examples


def by_system(records: Sequence[Answers], examples: Sequence[Sequence[Example]]) -> list[Example]:
    """A session's examples, in which those of systems that go side by side are apart."""
    flat = [example for own in examples for example in own]
    if not _are_side_by_side(records):
        return flat
    systems = {system: place for place, system in enumerate(dict.fromkeys(example.system for example in flat))}
    return sorted(flat, key=lambda example: systems[example.system])


def _are_side_by_side(records: Sequence[Answers]) -> bool:
    openings = {answers[0].details.system: answers for answers in reversed(records)}
    return len(openings) > 1 and len(set(map(_question, openings.values()))) == 1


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

    def __init__(self, in_memory: bool) -> None:
        self._latest: dict[str, tuple[Context, str]] = {}
        self._spool = sqlite3.connect(":memory:" * in_memory, check_same_thread=False)
        self._spool.execute("CREATE TABLE calls (id TEXT, previous INTEGER, answers BLOB)")
        self._spool.execute("CREATE INDEX by_id ON calls (id)")

    def continued(self, answers: Answers, name: str, previous: str) -> list[Example]:
        if not answers:
            return []
        found = (
            self._spool.execute("SELECT MAX(rowid) FROM calls WHERE id = ?", [previous]).fetchone()[0]
            if previous
            else None
        )
        if previous and found is None:
            cause = f"the response follows {previous!r}, which is not above it"
            raise InputError(cause, remedy="Put the oldest first, or pass --columns parent= to read each alone")
        if found:
            earlier, conversation_id = self._latest.pop(previous) if previous in self._latest else self._replayed(found)
        else:
            earlier, conversation_id = Context(), _conversation_id(answers)
        examples, after = _after(earlier, answers, conversation_id)
        check_turn_count(len(after.history) - 1)
        self._spool.execute("INSERT INTO calls VALUES (?, ?, ?)", [name, found, pickle.dumps(answers)])
        self._latest[name] = after, conversation_id
        if len(self._latest) > _THREADS_IN_MEMORY:
            del self._latest[next(iter(self._latest))]
        return examples if found else examples_of(answers)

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
    return answers[0].example(answers[0].context()).conversation_id
