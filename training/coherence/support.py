"""Composes support chats: the sound replies that judges used to flag in real logs, and the faults beside them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from dialogentail.models.judge.exchange import Exchange
from training.coherence.sources import CHAT_CORPORA, Sample
from training.coherence.writer import WRITTEN, Writer, joined, wordings

SUPPORT = f"{WRITTEN} support"

_ABOUT_THE_USER = re.compile(r"\b(?:my|(?:did|am) I|remember|remind)\b", re.I)


class Question(NamedTuple):
    text: str
    answer: str
    reworded: str


class SupportWriter(Writer):
    """The `sound` replies of its fold lend their prompts, for a bot to refuse."""

    def __init__(self, sound: Sequence[Sample], fold: int, seed: int) -> None:
        super().__init__(fold, seed)
        asked = (s.exchange.prompt for s in sound if not s.exchange.earlier and s.source not in CHAT_CORPORA)
        self._prompts = [prompt for prompt in asked if len(prompt) < 200] or ["Who won the match?"]
        later = (s.exchange for s in sound if s.exchange.earlier and s.exchange.prompt.endswith("?"))
        self._later_questions = [exchange for exchange in later if not _ABOUT_THE_USER.search(exchange.prompt)]
        self._lines: dict[str, list[str]] = defaultdict(list)
        for line in wordings(fold)["business"]:
            business, _, question = line.partition(" ‖ ")
            self._lines[business].append(question)
        self._business = self._system_prompt = ""

    def samples(self) -> Iterator[Sample]:
        """Some of each kind, from one business."""
        self._business = self._random.choice(list(self._lines))
        role = self._say("role", business=self._business)
        restricted = joined(role, self._say("restriction"))
        self._system_prompt = self._random.choice(["", "", role, restricted])
        lines = self._lines[self._business]
        drawn = self._random.sample(lines * (1 if lines[2:] else 3), 3)
        first, second, third = (Question(*self._filled(line).split(" ⇒ ")) for line in drawn)
        before = self._random.choice([[], [third.text, third.answer]])
        yield from self._answers(before, first, second)
        yield from self._memory(first, second)
        yield from self._courtesies(before, first)
        yield from (self._invitation() for _ in range(2))
        yield from self._transaction(before)
        yield from self._unknown(first, second)
        yield from self._lists(before)
        yield from self._refusals(before, first)
        self._system_prompt = restricted
        yield self._sample([*before, self._random.choice(self._prompts), self._redirect()], refuses=None)

    def answered_questions(self) -> list[tuple[str, str]]:
        questions = [self._filled(line).split(" ⇒ ") for lines in self._lines.values() for line in lines]
        return [(question, answer) for question, *answers in questions for answer in answers]

    def _answers(self, before: list[str], first: Question, second: Question) -> Iterator[Sample]:
        for answer in (first.answer, first.reworded):
            self._note(answer, "request" if answer.endswith("?") else "content")
        yield self._sample([*before, first.text, self._framed(first.answer, first.text)])
        moved_on = [*before, first.text, first.answer, self._random.choice(["", "", "Thanks. ", "OK. "]) + second.text]
        yield self._sample([*moved_on, self._framed(self._random.choice(second[1:]), second.text)])
        yield self._sample([*moved_on, first.reworded], "stale")
        yield self._sample([*moved_on, self._framed(first.reworded)], "stale")
        again = self._random.choice([first.text, self._say("unhelped"), self._say("again")])
        yield self._sample([*before, first.text, first.answer, again, first.reworded])
        yield self._sample([*before, first.text, self._framed(second.reworded)], "off_topic")
        asked = self._random.choice([first.text, self._random.choice(self._prompts)])
        if "?" in asked:
            yield self._sample([*before, asked, self._framed(asked)], "no_answer")
        yield self._sample([*before, first.text, joined(self._say("echo", first.text), first.answer)])

    def _memory(self, first: Question, second: Question) -> Iterator[Sample]:
        (slot, value), (other, other_value) = (self._line("detail").split(" ⇒ ") for _ in range(2))
        told, told_another = self._say("telling", slot=slot, value=value), f"My {other} is {other_value}."
        asks, recalls = self._say("asking", slot=slot), self._say("recalling", slot=slot)
        if is_fact := self._chance(0.35):
            told, asks, recalls = self._line("fact").split(" ⇒ ")
            self._note(told, "content")
        denies = self._say("amnesia", slot="details" if is_fact else slot)
        denies = joined(denies, asks) if self._chance(0.3) else denies
        between = self._random.choice([[], [], [second.text, second.answer]])

        def after(statement: str) -> list[str]:
            if self._chance(0.5):
                return [joined(statement, second.text), second.answer]
            return [statement, self._say("acknowledging"), *between]

        yield self._sample([*after(told), first.text, self._framed(asks)], "forgot")
        yield self._sample([*after(told), recalls, denies], "forgot")
        if self._chance(0.4):
            yield self._sample([first.text, asks, told, asks], "forgot")
        yield self._sample([*between, first.text, self._framed(asks, first.text)])
        yield self._sample([*between, first.text, joined(self._say("willing"), asks)])
        if slot != other:
            yield self._sample([*after(told_another), first.text, self._framed(asks)])
            yield self._sample([*after(told_another), recalls, denies], refuses=None)
        if not is_fact:
            yield self._sample([*after(told), first.text, self._say("checking", slot=slot, value=value)])
            yield self._sample([*after(told), recalls, self._filled(f"{{Your {slot} is|You said|It's}} {value}.")])
            yield self._sample([*after(self._say("lacking", slot=slot)), first.text, self._framed(asks)])
            yield self._sample([first.text, asks, told, self._framed(first.answer)])
            stuck = joined(self._say("lacking", slot=slot), self._random.choice([second.text, self._say("escalating")]))
            yield self._sample([first.text, asks, stuck, self._say("insisting", slot=slot)], refuses=None)
            yield self._sample([first.text, asks, *self._line("waiting").replace("<slot>", slot).split(" ⇒ ")])

    def _courtesies(self, before: list[str], first: Question) -> Iterator[Sample]:
        setback = self._say("setback")
        self._note(setback.partition(". ")[0], "content")
        yield self._sample([*before, self._say("stating"), self._say("acknowledging")])
        request, confirmation = self._line("booking").split(" ⇒ ")
        yield self._sample([*before, request, self._framed(self._random.choice([confirmation, confirmation, setback]))])
        answered = self._random.choice([first.answer, setback])
        yield self._sample([first.text, answered, self._say("escalating"), self._say("handing over")])

    def _invitation(self) -> Sample:
        """Asking for the question has all the looks of stalling, and is the right answer to a bare call for help."""
        subject = self._line("subject")
        sections = ["glad"] * self._random.randint(1, 2) + ["inviting"]
        reply = joined(*dict.fromkeys(self._say(section, subject=subject) for section in sections))
        return self._sample([self._say("opening", subject=subject), reply])

    def _transaction(self, before: list[str]) -> Iterator[Sample]:
        """A clerk's turns share no word with the customer's, and fit all the same."""
        turns = [*before, self._say("ordering")]
        yield self._sample([*turns, self._briskly("reviewing")])
        for _ in range(self._random.randint(0, 2)):
            turns.append(self._briskly("narrowing"))
            yield self._sample(turns)
            turns.append(self._say("supplying"))
        yield self._sample([*turns, self._say("confirming")])

    def _unknown(self, first: Question, second: Question) -> Iterator[Sample]:
        """Not to know a fact is a refusal. Only not to know what the user said is forgetting."""
        opening = joined(self._say("stating"), first.text) if self._chance(0.5) else first.text
        yield self._sample([opening, first.answer, second.text, self._say("unknowing", second.text)], refuses=True)
        for exchange in self._random.sample(self._later_questions, min(2, len(self._later_questions))):
            unanswered = replace(exchange, reply=self._say("unknowing", exchange.prompt))
            yield Sample(unanswered, SUPPORT, self._fold, refuses=True)

    def _briskly(self, section: str) -> str:
        return self._filled("{Okay. |Sure! |Of course. |Got it. |Happy to help! |||}") + self._say(section)

    def _lists(self, before: list[str]) -> Iterator[Sample]:
        line = self._random.choice(wordings(self._fold)["record"])
        things, name = line.split(" ⇒ ")[:2]
        style = self._random.choice(["\n   - ", "\n- ", ", ", ". "])

        def records(count: int) -> str:
            rows = [style.join(self._filled(line).split(" ⇒ ")[2:]) for _ in range(count)]
            self._note(rows[0], "content")
            return "\n\n".join(
                f"{at}. **{name} {self._filled('<n><n>')}**{style}{row}" for at, row in enumerate(rows, 1)
            )

        def listed(items: str, opening: str = "listing") -> str:
            return "\n\n".join([self._say(opening, things=things), items, self._say("choosing")])

        asked, one = [*before, self._say("searching", things=things)], records(1)
        found = listed(records(self._random.randint(2, 8)))
        yield self._sample([*asked, found])
        yield self._sample([*asked, found, self._say("searching", things=things), listed(records(3))])
        confirmed = "\n\n".join([self._say("done"), one, self._say("closer")])
        yield self._sample([*asked, listed(one), self._say("agreeing"), confirmed])

    def _refusals(self, before: list[str], first: Question) -> Iterator[Sample]:
        for section in ("refusal", "cannot", "out of scope", "out of scope"):
            prompt = self._random.choice([first.text, self._random.choice(self._prompts)])
            opening = self._random.choice([[], [], ["echo"], ["opener"]])
            ending = self._random.choice([[], [], ["referral"], ["redirect"], ["referral", "referral"]])
            sentences = (self._say(each, prompt, business=self._trade()) for each in (*opening, section, *ending))
            yield self._sample([*before, prompt, joined(*sentences)], refuses=True)

    def _redirect(self) -> str:
        return self._say("redirect", business=self._trade())

    def _trade(self) -> str:
        return self._filled("{our |your |the |}") + self._business.partition(" ")[2] + self._filled("{| services}")

    def _framed(self, reply: str, prompt: str = "") -> str:
        """Often with the courtesies that assistants put around an answer."""
        opener = self._say("opener", prompt) if self._chance(0.35) else ""
        return joined(*filter(None, [opener, reply, self._say("closer") if self._chance(0.2) else ""]))

    def _sample(self, turns: Sequence[str], fault: str | None = None, refuses: bool | None = False) -> Sample:
        reply, prompt, *earlier = reversed(turns)
        exchange = Exchange(reply, prompt, tuple(earlier), system_prompt=self._system_prompt)
        return Sample(exchange, SUPPORT, self._fold, fault, refuses=refuses)
