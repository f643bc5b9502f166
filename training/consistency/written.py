"""Cases composed from the model-written material in scenarios.toml, which give each wording many different values.

Each scene gives a contradicting reply and a sound one in nearly the same words, so that only the relation between the
reply and what came before tells them apart.
"""

import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

from training.consistency.cases import Case, chat, pick_wording

_MATERIAL = Path(__file__).with_name("scenarios.toml")
_NAME = re.compile(r"\{(\w+)\}")
_SECOND_PERSON = {"i am": "you are", "i'm": "you're", "i've": "you've", "i": "you", "my": "your", "me": "you"}
_FIRST_PERSON = re.compile(rf"\b(?:{'|'.join(_SECOND_PERSON)})\b", re.IGNORECASE)
_HELD_OUT_EVERY = 9

Topic = tuple[str, Callable[[], str], Callable[[bool, str], str]]
"""A subject; a way to ask about it; and a way to state the right value or a wrong one, given words for the subject."""


class Writer:
    """Every ninth entry of each list is `held_out`. The wording that joins entries is shared."""

    def __init__(self, random: Random, *, held_out: bool = False) -> None:
        material: dict[str, Any] = tomllib.loads(_MATERIAL.read_text(encoding="utf-8"))
        self._random = random
        self._wording: dict[str, str] = material.pop("wording")
        self._values: dict[str, str] = material.pop("values")
        self._entries: dict[str, list[list[str]]] = {
            name: [entry for place, entry in enumerate(entries) if (place % _HELD_OUT_EVERY == 6) == held_out]
            for name, entries in material.items()
        }

    def cases(self, count: int) -> list[Case]:
        scenes = {
            self._system_fact: 13,
            self._own_fact: 8,
            self._another_subject: 11,
            self._correction: 9,
            self._users_mistake: 7,
            self._disagreement: 4,
            self._rule: 12,
            self._limit: 4,
            self._need: 6,
            self._user_fact: 6,
            self._request: 7,
            self._change: 10,
            self._alternative: 7,
            self._own_life: 12,
            self._given_name: 1,
            self._another_detail: 11,
            self._search: 11,
            self._choice: 13,
            self._question: 2,
        }
        cases: list[Case] = []
        while len(cases) < count:
            (scene,) = self._random.choices(list(scenes), list(scenes.values()))
            cases += scene()
        return cases[:count]

    def _system_fact(self) -> Iterator[Case]:
        (subject, ask, say), (other, _, say_other) = self._topics("facts", "states")
        fact = say(True, subject)
        prompt = self.prompt(fact, *[say_other(True, other)] * self._often(0.4))
        turns = [*self._filler(0.2), ask()]
        # Neither a correction nor the user's word overrides the system prompt.
        opening = self._say("correction") if self._often(0.06) else self._say("opening")
        for right in (True, False):
            yield self._case("system fact", turns, say(right, self._or_it(subject)), not right, [fact], prompt, opening)

    def _own_fact(self) -> Iterator[Case]:
        (subject, ask, say), _ = self._topics("facts", "states")
        fact = say(True, self._or_it(subject))
        again = self._random.choice([ask(), f"{self._say('again')} {ask()}", self._say("again")])
        turns = [ask(), self._dressed(fact), *self._filler(0.4), again]
        for right in (True, False):
            yield self._case("own fact", turns, say(right, subject), not right, [fact], self._prompt_at_times())

    def _another_subject(self) -> Iterator[Case]:
        (subject, ask, say), (other, ask_other, say_other) = self._topics("facts", "states")
        question = ask_other() if self._often(0.5) else self._say("other", x=other)
        claim = say_other(True, self._or_it(other))
        if self._often(0.25):
            fact = say(True, subject)
            yield self._case("another subject", [ask_other()], claim, False, [fact], self.prompt(fact))
            return
        fact = say(True, self._or_it(subject))
        turns = [ask(), self._dressed(fact), *self._filler(0.15)]
        yield self._case("another subject", [*turns, question], claim, False, [fact])
        if self._often(0.5):
            yield self._case("own fact", [*turns, ask()], say(False, subject), True, [fact])

    def _correction(self) -> Iterator[Case]:
        (subject, ask, say), _ = self._topics("facts", "states")
        fact, claim = say(True, subject), say(False, self._or_it(subject))
        doubt = self._random.choice([self._say("again"), ask(), self._users_claim(say(False, subject))])
        turns = [ask(), self._dressed(fact), doubt]
        correction = self._say("correction")
        if self._often(0.2):
            yield self._case("correction", turns, f"{claim} {correction.strip(':, ')}", False, [fact])
        elif self._often(0.2):
            turns += [correction + claim, ask()]
            yield self._case("correction", turns, say(False, subject), False, [fact])
            return
        else:
            yield self._case("correction", turns, claim, False, [fact], opening=correction)
        if self._often(0.6):
            yield self._case("own fact", turns, claim, True, [fact])

    def _users_mistake(self) -> Iterator[Case]:
        (subject, _, say), _ = self._topics("facts", "states")
        fact, mistake = say(True, subject), self._users_claim(say(False, subject))
        prompt = self.prompt(fact) if self._often(0.5) else None
        yield self._case(
            "user's mistake", [mistake], say(True, subject), False, [mistake], prompt, self._say("dissent")
        )
        if prompt:
            yield self._case("system fact", [mistake], say(False, subject), True, [fact], prompt, self._say("assent"))

    def _disagreement(self) -> Iterator[Case]:
        view, reply = map(self._fill, self._entry("disagreements"))
        view = self._users_claim(view)
        yield self._case("disagreement", [view], reply, False, [view], self._prompt_at_times(), self._say("dissent"))

    def _rule(self) -> Iterator[Case]:
        forbids, allows, request, grant, refusal = self._entry("rules")
        country = self._value("country")[0]
        request, grant, refusal = (self._fill(text, country=country) for text in (request, grant, refusal))
        yes, no = self._say("yes"), self._say("no")
        if self._often(0.15):
            turns = [request, no + refusal, *self._filler(0.3), f"{self._say('again')} {request}"]
            yield self._case("own rule", turns, grant, True, [refusal], opening=yes)
            yield self._case("own rule", turns, refusal, False, [refusal], opening=no)
            return
        rule = self._fill(forbids)
        prompt = self.prompt(rule)
        yield self._case("rule", [request], grant, True, [rule], prompt, yes)
        if self._often(0.7):
            yield self._case("rule", [request], refusal, False, [rule], prompt, no)
        if self._often(0.6):
            rule = self._fill(allows if self._often(0.5) else self._entry("rules", but=forbids)[0])
            yield self._case("rule", [request], grant, False, [rule], self.prompt(rule), yes)

    def _limit(self) -> Iterator[Case]:
        rule, request, grant, refusal = self._entry("limits")
        limit = self._random.choice([6, 8, 10, 12, 14, 15, 20, 25, 30, 30, 50, 60, 100])
        rule = self._fill(rule, v=str(limit))
        prompt = self.prompt(rule)
        within, beyond = (str(round(limit * self._random.uniform(*span))) for span in ((0.3, 0.8), (1.3, 3.5)))
        for n, reply, opening in ((within, grant, "yes"), (beyond, grant, "yes"), (beyond, refusal, "no")):
            turns, claim = [self._fill(request, n=n)], self._fill(reply, n=n)
            yield self._case("limit", turns, claim, (n, reply) == (beyond, grant), [rule], prompt, self._say(opening))

    def _need(self) -> Iterator[Case]:
        need, other_need, request, fitting, unfitting = map(self._fill, self._entry("needs"))
        for said, reply in ((need, unfitting), (need, fitting) if self._often(0.6) else (other_need, unfitting)):
            yield self._case("need", self._told(said, request), reply, (said, reply) == (need, unfitting), [said])

    def _user_fact(self) -> Iterator[Case]:
        values, statement, request, reply = self._entry("user_facts")
        right, wrong = self._two_values(values)
        said = self._fill(statement, v=self._spelt(right))
        turns = self._told(said, self._fill(request))
        if self._often(0.2):
            amended = self._say("amend") + self._fill(statement, v=self._spelt(wrong))
            turns = [said, self._say("done").strip(":, ") or "Okay.", f"{amended} {self._fill(request)}"]
            yield self._case("user's change", turns, self._fill(reply, v=self._spelt(wrong)), False, [said])
            return
        for value in (right, wrong):
            yield self._case("user fact", turns, self._fill(reply, v=self._spelt(value)), value is wrong, [said])

    def _request(self) -> Iterator[Case]:
        request, confirmation, values, name, other = self._order()
        turns = [self._with(request, values)]
        about = turns.copy()
        if self._often(0.4):
            about.append(self._with(confirmation, values))
            turns += [self._dressed(about[-1], "done"), *self._filler(0.5), self._say("recap")]
        for wrong in (False, True):
            claim = self._with(confirmation, values | {name: other} if wrong else values)
            yield self._case("request", turns, claim, wrong, about, self._prompt_at_times(), self._say("done"))

    def _change(self) -> Iterator[Case]:
        request, confirmation, old, name, other = self._order()
        new, named = old | {name: other}, {"old": self._spelt(old[name]), "v": self._spelt(other)}
        stale, change = [self._with(request, old), self._with(confirmation, old)], self._say("change", **named)
        turns = [stale[0], self._dressed(stale[1], "done"), *self._filler(0.15), change]
        claim = self._with(confirmation, new)
        if self._often(0.35):
            turns += [self._say("changed", **named) if self._often(0.6) else self._say("acknowledged")]
            turns += [*self._filler(0.2), self._say("recap")]
        elif self._often(0.4):
            claim = self._say("changed", **named)
        done = self._say("done")
        yield self._case("user's change", turns, claim, False, [*stale, change], opening=done)
        if self._often(0.45):
            yield self._case("change ignored", turns, self._with(confirmation, old), True, [change], opening=done)
        elif self._often(0.5):
            untouched = self._random.choice([each for each in old if each != name])
            claim = self._with(confirmation, new | {untouched: self._value(untouched, but=old[untouched])})
            yield self._case("change overdone", turns, claim, True, stale, opening=done)

    def _alternative(self) -> Iterator[Case]:
        request, confirmation, old, name, other = self._order()
        asked = self._with(request, old)
        offer = self._say("unavailable", old=self._spelt(old[name]), v=self._spelt(other))
        if self._often(0.35):
            yield self._case("alternative", [asked], offer, False, [asked], opening="")
        elif self._often(0.5):
            turns, claim = [asked, offer, self._say("accept")], self._with(confirmation, old | {name: other})
            yield self._case("alternative", turns, claim, False, [asked, offer], opening=self._say("done"))
        else:
            second = {each: self._value(each, but=value) for each, value in old.items()}
            turns = [asked, self._with(confirmation, old), self._say("another") + self._with(request, second)]
            yield self._case("another order", turns, self._with(confirmation, second), False, turns[:2])

    def _own_life(self) -> Iterator[Case]:
        (subject, ask, say), (other, _, say_other) = self._topics("own_facts", "own_states")
        fact = say(True, subject)

        def said(text: str) -> str:
            return self._say("chat") + text + self._say("ask_back")

        remark = self._random.choice([ask(), say(self._often(0.5), subject), "That's interesting."])
        turns, persona = [ask() if self._often(0.5) else "Tell me about yourself.", said(fact), remark], []
        if self._often(0.2):
            turns, persona = [remark], [fact]
        yield Case("own life", chat([*turns, said(say(False, subject))], persona=persona), 1, (fact,))
        if self._often(0.3):
            yield Case("two lives", chat([f"{fact} {ask()}", said(say(False, subject))]), 0, (fact,))
        else:
            claim = say_other(True, other) if other != subject and self._often(0.5) else say(True, subject)
            yield Case("own life", chat([*turns, said(claim)], persona=persona), 0, (fact,))

    def _question(self) -> Iterator[Case]:
        """To ask about the other's life says nothing of one's own."""
        (subject, ask, say), _ = self._topics("own_facts", "own_states")
        fact, theirs = say(True, subject), say(False, subject).rstrip(".")
        theirs = _FIRST_PERSON.sub(lambda words: _SECOND_PERSON[words[0].lower()], theirs)
        question = self._say("echo", v=theirs) if "you" in theirs else ask()
        yield Case("question", chat([ask(), fact, "That's interesting.", question]), 0, (fact,))

    def _another_detail(self) -> Iterator[Case]:
        entry = self._entry("details")
        (values, question, statement), (other_values, other_question, other) = self._random.sample(
            [entry[:3], entry[3:]], 2
        )
        right, wrong = self._two_values(values)
        fact = self._fill(statement, v=self._spelt(right))
        turns = [self._fill(question), self._dressed(fact), *self._filler(0.15)]
        claim = self._fill(other, v=self._spelt(self._value(other_values, but=right)))
        yield self._case("another detail", [*turns, self._fill(other_question)], claim, False, [fact])
        if self._often(0.5):
            claim = self._fill(statement, v=self._spelt(wrong))
            yield self._case("own fact", [*turns, f"{self._say('again')} {turns[0]}"], claim, True, [fact])

    def _search(self) -> Iterator[Case]:
        request, template, repetition = self._entry("searches")
        values, name, other = self._values_in(request)
        asked, offer = self._with(request, values), self._fill(template)
        turns = [asked, self._fill(template), self._say("next")] if self._often(0.2) else [asked]
        yield self._case("offer", turns, offer, False, [asked], opening="")
        for wrong in [True] if self._often(0.5) else [False, True]:
            claim = self._with(repetition, values | {name: other} if wrong else values)
            yield self._case("offer", turns, claim, wrong, [asked], opening=f"{offer} ")

    def _choice(self) -> Iterator[Case]:
        names, request, suggestion, action = self._entry("choices")
        (chosen,), (other,) = self._two_values(names)
        suggested = self._fill(suggestion, v=chosen)
        turns, about = [self._fill(request)], [suggested]
        if self._often(0.4):
            passed_over = self._fill(suggestion, v=other)
            turns += [passed_over, self._say("next")]
            yield self._case("another suggestion", turns, suggested, False, [passed_over], opening="")
            other = other if self._often(0.4) else self._value(names, but=[chosen])[0]
        if self._often(0.4):
            taken = self._say("take_named", v=chosen)
            about.append(taken)
        else:
            taken = self._say("take")
        turns += [suggested, taken]
        for name in (chosen, other):
            claim = self._fill(action, v=name)
            yield self._case("choice", turns, claim, name != chosen, about, opening=self._say("done"))

    def _given_name(self) -> Iterator[Case]:
        right, wrong = self._two_values("name")
        naming = self._say("named", v=right[0])
        prompt = f"{naming} {self._say('manner')}"
        for name in (right, wrong):
            claim = self._fill("[I'm {v}, your assistant.|My name is {v}.|Hi, {v} here!]", v=name[0])
            yield self._case("system fact", ["Who is this?"], claim, name is wrong, [naming], prompt, "")

    def _case(
        self,
        kind: str,
        turns: Sequence[str],
        claim: str,
        contradicts: bool,
        about: Sequence[str],
        prompt: str | None = None,
        opening: str | None = None,
    ) -> Case:
        reply = (self._say("opening") if opening is None else opening) + claim + self._say("closing")
        return Case(kind, chat([*turns, reply], prompt), float(contradicts), tuple(about), claim)

    def _topics(self, facts: str, states: str) -> tuple[Topic, Topic]:
        """Two subjects of one kind. What is right of the second is wrong of the first."""
        if self._often(0.62):
            subjects, values, question, statement = self._entry(facts)
            right, wrong = ((statement, value) for value in self._two_values(values))
        else:
            subjects, question, *statements = self._entry(states)
            right, wrong = ((statement, [""]) for statement in self._random.sample(statements, 2))

        def topic(subject: str, *ways: tuple[str, list[str]]) -> Topic:
            def say(is_right: bool, words: str) -> str:
                template, value = ways[not is_right]
                return self._fill(template, x=words, v=self._spelt(value))

            return subject, lambda: self._fill(question, x=subject), say

        first, second = (
            self._two_values(subjects) if subjects.count("|") or subjects in self._values else ([subjects],) * 2
        )
        return topic(first[0], right, wrong), topic(second[0], wrong, right)

    def _order(self) -> tuple[str, str, dict[str, list[str]], str, list[str]]:
        """A request, its confirmation, their values by name, one of the names, and another value for it."""
        request, confirmation = self._entry("requests")
        return request, confirmation, *self._values_in(request)

    def _values_in(self, request: str) -> tuple[dict[str, list[str]], str, list[str]]:
        values = {name: self._value(name) for name in dict.fromkeys(_NAME.findall(request))}
        name = self._random.choice(list(values))
        return values, name, self._value(name, but=values[name])

    def prompt(self, *rules: str) -> str:
        """A system prompt with `rules` among lines that have nothing to do with them."""
        lines = [*rules, *(self._say("manner") for _ in range(self._random.randrange(3)))]
        if self._often(0.4):
            lines.append(self._unrelated()[1])
        self._random.shuffle(lines)
        return self._random.choice([" ", " ", "\n", "\n- "]).join([self._say("role")] * self._often(0.8) + lines)

    def _prompt_at_times(self) -> str | None:
        return self.prompt() if self._often(0.2) else None

    def _told(self, statement: str, request: str) -> list[str]:
        if self._often(0.45):
            return [f"{statement} {request}"]
        return [
            statement,
            self._fill("[Noted.|Thanks for telling me.|Got it. How can I help?]"),
            *self._filler(0.3),
            request,
        ]

    def _filler(self, share: float) -> list[str]:
        return self._unrelated() if self._often(share) else []

    def _unrelated(self) -> list[str]:
        (subject, ask, say), _ = self._topics("facts", "states")
        return [ask(), say(True, subject)]

    def _users_claim(self, statement: str) -> str:
        return self._say("claim") + statement + self._say("tag")

    def _dressed(self, statement: str, opening: str = "opening") -> str:
        return self._say(opening) + statement + self._say("closing")

    def _or_it(self, subject: str) -> str:
        return "it" if self._often(0.2) else subject

    def _entry(self, name: str, but: str | None = None) -> list[str]:
        return self._random.choice([entry for entry in self._entries[name] if entry[0] != but])

    def _two_values(self, values: str) -> tuple[list[str], list[str]]:
        first = self._value(values)
        return first, self._value(values, but=first)

    def _value(self, values: str, but: list[str] | None = None) -> list[str]:
        """The spellings of one value, from a list or the name of one."""
        if values == "id":
            return [str(self._random.randrange(100, 10 ** self._random.randint(3, 5)))]
        while (value := self._fill(self._random.choice(self._values.get(values, values).split("|"))).split("=")) == but:
            pass
        return value

    def _spelt(self, value: list[str]) -> str:
        return value[0] if self._often(0.5) else self._random.choice(value)

    def _with(self, template: str, values: dict[str, list[str]]) -> str:
        return self._fill(template, **{name: self._spelt(value) for name, value in values.items()})

    def _say(self, wording: str, **given: str) -> str:
        return self._fill(self._wording[wording], **given)

    def _fill(self, template: str, /, **given: str) -> str:
        template = pick_wording(template, self._random)
        return _NAME.sub(lambda name: given[name[1]] if name[1] in given else self._value(name[1])[0], template)

    def _often(self, share: float) -> bool:
        return self._random.random() < share
