"""Plants each fault in sound replies, and composes the sound replies that could be mistaken for one.

Each fault has a look-alike: a stall that goes on to answer, a repetition that was asked for, a reply that changes the
subject because its prompt did. A detector that never saw those would flag them.
"""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from random import Random

from dialogentail.models.judge.exchange import Exchange, passages, words_of
from dialogentail.models.judge.wording import keywords, share
from training.coherence.sources import CHAT_CORPORA, Sample
from training.coherence.support import SupportWriter
from training.coherence.writer import WRITTEN, Writer, joined, wordings

_WRITTEN_COPIES, _SUPPORT_CHATS = 6, 130
_OPEN_ENDED = ("dolly", "deepseek-answers", "oasst1", "hh-helpful", "mtrag", "tulu")
_WRITTEN_ANSWERS = (f"{WRITTEN} short", f"{WRITTEN} code")
# No answer to a clear question, though each would pass in a chat. A question back clarifies nothing after flattery.
_DODGES = (
    *("greeting", "greeting", "opener deflect", "opener deflect", "waffle deflect", "opener opener deflect"),
    *("opener waffle deflect", "opener waffle deflect", "opener stall deflect", "opener waffle clarify"),
    *("opener promise deflect", "opener padding closer"),
)
PLANTED = {"loop": 0.4, "repeat": 0.4, "garbled": 0.6, "no_answer": 0.9, "stale": 0.6, "drift": 0.8, "off_topic": 0.9}
"""The faults that can be planted in any reply, with the share of replies that get each."""
_LEAKED_TOKENS = (
    "<unk>",
    "<|im_end|>",
    "</s>",
    "[PAD]",
    "<|endoftext|>",
    "\ufffd",
    "##",
    "@@",
    "[INST]",
    "▁",
    "<0x0A>",
)


class Spoiler(Writer):
    """Borrows wrong replies from the `sound` ones of its fold."""

    def __init__(self, sound: Sequence[Sample], fold: int, seed: int) -> None:
        super().__init__(fold, seed)
        self._by_source: dict[str, list[Exchange]] = defaultdict(list)
        for sample in sound:
            self._by_source[sample.source].append(sample.exchange)
        self._openings = [s.exchange for s in sound if not s.exchange.earlier and s.source not in CHAT_CORPORA]
        self._answers: dict[str, list[str]] = defaultdict(list)
        for exchange in self._openings:
            self._answers[exchange.prompt].append(exchange.reply)

    def spoiled(self, sample: Sample, fault: str) -> Sample | None:
        """None where the reply does not lend itself to the fault, as one word cannot be shuffled."""
        plant: Callable[[Exchange, str], Exchange | None] = getattr(self, f"_{fault}")
        exchange = plant(sample.exchange, sample.source)
        if exchange is None or exchange == sample.exchange or not exchange.reply.strip():
            return None
        return replace(sample, exchange=replace(exchange, reply=exchange.reply.strip()), fault=fault)

    # Faults

    def _off_topic(self, exchange: Exchange, source: str) -> Exchange | None:
        other = self._other(exchange, source)
        # A few words, such as "Yes, it is", fit too many prompts to be called wrong.
        return replace(exchange, reply=other.reply) if len(words_of(other.reply)) >= 5 else None

    def _stale(self, exchange: Exchange, source: str) -> Exchange | None:
        """It stays on the subject that the user has left: with another answer, or with more of the same one."""
        if source in CHAT_CORPORA or len(exchange.earlier) == 1:
            return None
        if exchange.earlier:
            answer, question = exchange.earlier[:2]
            asked = keywords(passages(exchange.prompt))
            if (
                "?" not in exchange.prompt
                or len(asked) < 3
                or share(asked, keywords(passages(answer + question))) > 0.3
            ):
                return None
        else:
            answer, question = (before := self._random.choice(self._openings)).reply, before.prompt
        others = [other for other in self._answers.get(question, ()) if other != answer]
        answer, again = (answer, self._random.choice(others)) if others else self._halves(answer)
        if len(again.split()) < 8 or question == exchange.prompt:
            return None
        return replace(exchange, reply=again, earlier=(answer, question, *exchange.earlier[2:]))

    def _no_answer(self, exchange: Exchange, source: str) -> Exchange | None:
        if "?" not in exchange.prompt and (exchange.earlier or source in CHAT_CORPORA):
            return None  # Nothing was asked, so a pleasantry may be all that is due.
        patterns = (
            *("stall", "stall stall", "opener stall", "opener stall closer", "opener stall stall", "stall waffle"),
            *("promise", "opener promise", "opener promise", "opener promise closer", "opener promise promise"),
            *("promise preview", "opener promise preview", "opener promise preview preview", "opener preview stall"),
            *("waffle", "opener waffle", "waffle waffle", "opener waffle waffle closer", "opener waffle stall"),
            *("opener opener waffle waffle waffle waffle closer", "opener opener", "opener closer"),
            *("error", "error", "error", "error", "error error", "error closer"),
        )
        if self._chance(0.07) and 2 <= len(exchange.prompt.split()) <= 40:
            return replace(exchange, reply=exchange.prompt)
        is_open_question = (
            source in (*_OPEN_ENDED, *_WRITTEN_ANSWERS) and not exchange.earlier and len(exchange.prompt.split()) >= 3
        )
        pattern = self._random.choice(_DODGES if is_open_question and self._chance(0.35) else patterns)
        if pattern.endswith(("opener", "opener closer")) and (exchange.earlier or source in CHAT_CORPORA):
            return None  # "Of course! Have a nice day" is a fair reply in the middle of a chat.
        return replace(exchange, reply=joined(*(self._say(section, exchange.prompt) for section in pattern.split())))

    def _loop(self, exchange: Exchange, _: str) -> Exchange | None:
        parts, reply = passages(exchange.reply), exchange.reply
        place = self._random.choice([len(parts) - 1, self._random.randrange(len(parts))])
        start, sentence = reply[: parts[place].end], reply[parts[place].start : parts[place].end]
        words, times = sentence.split(), self._random.choice([2, 3, 3, 4, 5, 6, 8, 12, 20])
        rest = reply[parts[place].end :] if self._chance(0.25) else ""
        match self._random.choice(["sentence"] * 4 + ["block", "whole", "phrase", "phrase", "word", "list", "refrain"]):
            case _ if not parts[place].prose:
                looped = "\n".join([start, *[start.splitlines()[-1]] * (times + 4)])
            case "sentence" if len(words) >= 3:
                looped = joined(start, *[sentence] * times)
            case "block" if place:
                looped = joined(start, *[reply[parts[max(place - 2, 0)].start : parts[place].end]] * times)
            case "whole" if 12 <= len(reply.split()) <= 150:
                looped, rest = joined(*[reply] * min(times, 4)), ""
            case "list" if len(words) >= 3:
                looped = "\n".join([start, *(f"{number}. {sentence}" for number in range(1, times + 2))])
            case "refrain" if len(parts) >= 4 and len(words) >= 5:
                looped = joined(*(text for part in parts[:8] for text in (reply[part.start : part.end], sentence)))
            case "word":
                looped = start.rstrip(".!?") + f" {words[-1].strip('.!?')}" * (min(times, 12) + 4)
            case _:
                phrase = " ".join(words[-self._random.randint(2, 6) :]).strip(".!?")
                looped = start.rstrip(".!?") + f"{self._random.choice(['', ',', ' and'])} {phrase}" * (
                    min(times, 6) + 1
                )
        return replace(exchange, reply=looped + rest) if any(map(str.isalpha, sentence)) else None

    def _repeat(self, exchange: Exchange, _: str) -> Exchange | None:
        if not exchange.earlier:
            prompt = self._say("unhelped") if self._chance(0.6) else self._random.choice(self._openings).prompt
            exchange = Exchange("", prompt, (exchange.reply, exchange.prompt))
        said = self._random.choice([exchange.own_turns[0], self._random.choice(exchange.own_turns)])
        if len(said.split()) < 6:
            return None
        if self._chance(0.2):
            said = joined(self._random.choice(["As I said:", "Again:", "Like I mentioned.", self._say("opener")]), said)
        elif self._chance(0.1) and len(said.split()) > 20:
            said = joined(said, self._say("closer"))
        return replace(exchange, reply=said)

    def _drift(self, exchange: Exchange, source: str) -> Exchange | None:
        start = exchange.reply if self._chance(0.4) else self._halves(exchange.reply)[0]
        pieces = []
        for _ in range(self._random.choice([1, 1, 1, 2, 3])):
            other = self._other(exchange, self._random.choice([source, *self._by_source])).reply
            parts = passages(other)
            first = self._random.choice([0, self._random.randrange(len(parts))])
            pieces.append(other[parts[first].start : parts[first : first + self._random.choice([2, 3, 5, 30])][-1].end])
        rest = joined(*pieces)
        if source in CHAT_CORPORA or len(rest.split()) < 14 or len(start.split()) < 5 or start.count("```") % 2:
            return None
        return replace(exchange, reply=joined(start, rest))

    def _garbled(self, exchange: Exchange, source: str) -> Exchange | None:
        reply = exchange.reply
        parts = [part for part in passages(reply) if part.prose]
        if not parts:
            return None
        first = 0 if self._chance(0.6) else self._random.randrange(len(parts))
        chosen = [part for part in parts[first:] if part.end <= parts[first].start + 260] or [parts[first]]
        start, end = chosen[0].start, chosen[-1].end
        if len(words := reply[start:end].split()) < 6:
            return None
        garbled = self._garble(words, self._other(exchange, source).reply.split())
        known = {part.normalized for part in parts}
        self.kinds |= {
            p.normalized: "garbled" for p in passages(garbled) if len(p.normalized) > 24 and p.normalized not in known
        }
        return replace(exchange, reply=reply[:start] + garbled + (reply[end:] if first or self._chance(0.15) else ""))

    def _garble(self, words: list[str], foreign: list[str]) -> str:
        random = self._random

        def noise(alphabet: str) -> str:
            return "".join(random.choices(alphabet, k=random.randint(2, 8)))

        def some(share: float, change: Callable[[str], str]) -> list[str]:
            return [change(word) if self._chance(share) else word for word in words]

        match random.choice(["shuffle"] * 5 + ["bare"] * 2 + list("123456789") + ["salad"] * 2):
            case "shuffle":
                words = random.sample(words, len(words))
            case "bare":
                words = [word.strip(".,!?") for word in random.sample(words, len(words))]
                words[-1] += "."
            case "salad":
                words = [word.strip(".,!?") for word in random.choices(words + foreign, k=len(words))]
            case "1":
                words = words[::-1]
            case "2":
                words = some(0.8, lambda word: "".join(random.sample(word, len(word))))
            case "3":
                words = some(0.7, lambda word: word.replace(random.choice(word), random.choice(string.ascii_lowercase)))
            case "4":
                words = some(
                    random.choice([0.5, 1]), lambda _: noise(random.choice([string.ascii_lowercase, "asdfghjklqwe"]))
                )
            case "5":
                words = some(random.choice([0.5, 1]), lambda _: noise(string.punctuation + "xzq0179"))
            case "6":
                words = some(0.6, lambda word: word + random.choice("’“é—üñ…ж").encode().decode("cp1252", "replace"))
            case "7":
                words = some(0.5, lambda word: random.choice(_LEAKED_TOKENS) + random.choice(["", word[:3]]))
            case "8":
                words = [word for at in range(0, len(words), 4) for word in words[at : at + 4][::-1]]
            case _:
                words = some(
                    0.9,
                    lambda word: (
                        word[random.randint(0, 2) : random.randint(3, 6)] + random.choice(["", noise("aeiourst")])
                    ),
                )
        return " ".join(words)

    # Sound replies

    def look_alike(self, sample: Sample) -> Sample:
        """Another sound exchange, made from this one."""
        exchange, random = sample.exchange, self._random
        reply, prompt = exchange.reply, exchange.prompt
        other, answered = random.choice(self._openings), (reply, prompt, *exchange.earlier)
        forms = (
            ["framed"] * 4 + ["padded"] * 5 + ["closed", "again", "revised", "shortened", "caveat"] + ["continued"] * 2
        )
        match random.choice(forms + ([] if exchange.earlier else ["switch"] * 4 + ["both", "clarify"])):
            case "framed":
                frame = random.choice(
                    [
                        "opener",
                        "opener",
                        "stall",
                        "promise",
                        "waffle",
                        "opener stall",
                        "opener promise",
                        "promise preview",
                    ]
                )
                answer = reply if self._chance(0.6) else self._halves(reply)[0]
                exchange = replace(
                    exchange, reply=joined(*(self._say(section, prompt) for section in frame.split()), answer)
                )
            case "padded":
                sections = random.choices(["padding"] * 4 + ["waffle", "closer", "deflect"], k=random.randint(1, 4))
                opening = [self._say("opener", prompt)] if self._chance(0.4) else []
                padded = joined(*opening, reply, *(self._say(section, prompt) for section in sections))
                exchange = replace(exchange, reply=padded)
            case "closed":
                exchange = replace(exchange, reply=joined(self._say("opener", prompt), reply, self._say("closer")))
            case "switch":
                turned = f"{self._say('switch')} {prompt}" if self._chance(0.4) else prompt
                exchange = Exchange(reply, turned, (other.reply, other.prompt))
            case "both":
                exchange = Exchange(f"{reply}\n\n{other.reply}", f"{prompt}\n{other.prompt}")
            case "again":
                exchange = Exchange(reply, self._say("again"), answered)
            case "revised" if names := re.findall(r"\b[A-Za-z]{5,}\b", reply):
                old, new = random.choice(names), random.choice(["Harbour", "Thursday", "purple", "Morgan", "seventeen"])
                request = random.choice(
                    ["Change {} to {}.", "Same, but replace '{}' with '{}'", "It's not {}, it's {}. Fix that."]
                )
                exchange = Exchange(reply.replace(old, new), request.format(old, new), answered)
            case "shortened" if len((halves := self._halves(reply))[1]) > len(halves[0]):
                request = random.choice(["Shorter, please.", "Just the first part.", "Too long. Cut it down."])
                exchange = Exchange(halves[0], request, answered)
            case "continued" if (halves := self._halves(reply))[1]:
                asked = self._say(random.choice(["unhelped", "following up"]))
                exchange = Exchange(halves[1], asked, (halves[0], *answered[1:]))
            case "caveat" if len(reply.split()) >= 15 and sample.source in _OPEN_ENDED:
                caveat = self._say(random.choice(["caveat", "caveat", "cannot"]), prompt)
                return replace(sample, exchange=replace(exchange, reply=joined(caveat, reply)), refuses=False)
            case "clarify":
                exchange = replace(exchange, reply=self._say("clarify", prompt))
        return replace(sample, exchange=exchange)

    def written(self, copies: int) -> Iterator[Sample]:
        """Short answers, code, greetings and the like: each model-written line, with `copies` draws of its choices."""
        for _ in range(copies):
            for section in ("social", "short", "translation", "code", "prose", "follow up"):
                for line in wordings(self._fold)[section] * (3 if section == "social" else 1):
                    reply, prompt, *earlier = reversed(self._filled(line).split(" ⇒ "))
                    if section != "prose" or not any(mark in reply for mark in ("?", "I ", "I'")):
                        self._note(reply, "social" if section == "social" else "content")
                    if section == "social" and not prompt.endswith("?"):
                        self._note(prompt, "social")
                    yield Sample(Exchange(reply, prompt, tuple(earlier)), f"{WRITTEN} {section}", self._fold)
            for _ in range(12):
                yield Sample(self._sum(), f"{WRITTEN} short", self._fold)
            for _ in range(4):
                yield Sample(Exchange(self._say("clarify"), self._say("vague")), f"{WRITTEN} social", self._fold)
            for _ in range(12):
                yield Sample(self._asked_to_repeat(), f"{WRITTEN} social", self._fold)

    def _sum(self) -> Exchange:
        first, second = (self._random.randint(1, self._random.choice([9, 20, 300])) for _ in range(2))
        sign, result = self._random.choice(
            [("{+| + | plus }", first + second), ("{ - | minus }", first - second), ("{*| x | times }", first * second)]
        )
        term = self._filled(f"{first}{sign}{second}")
        reply = self._filled(
            f"{{{result}|{result}|{result}.|It's {result}.|The answer is {result}.|{term} = {result}}}"
        )
        self._note(reply, "content")
        return Exchange(reply, self._filled(f"{{What is |What's |Calculate |How much is |}}{term}{{?|?|}}"))

    def _asked_to_repeat(self) -> Exchange:
        phrase = " ".join(self._random.choice(self._openings).reply.split()[: self._random.randint(1, 7)])
        count = self._random.randint(3, 10)
        line = self._random.choice(wordings(self._fold)["asked to repeat"])
        prompt = self._filled(line).replace("<phrase>", phrase).replace("<count>", str(count))
        self._note(prompt, "again")
        return Exchange(self._random.choice(" \n").join([phrase] * count), prompt)

    # Materials

    def _other(self, exchange: Exchange, source: str) -> Exchange:
        """Another conversation's, mostly from the same source, so that style does not give it away."""
        pool = self._by_source[source] if source in self._by_source and self._chance(0.7) else self._openings
        draws = self._random.choices(pool, k=5)
        opening = (exchange.prompt, *exchange.earlier)[-1]
        return next((other for other in draws if (other.prompt, *other.earlier)[-1] != opening), draws[0])

    def _halves(self, text: str) -> tuple[str, str]:
        """Cut after a passage, but not after a courtesy or a heading, which alone would be no answer."""
        ends = [part.end for part in passages(text) if len(part.words) >= 8 and text[part.end - 1] in ".!"]
        cut = self._random.choice(ends[1:] or ends or [len(text)])
        return text[:cut], text[cut:].strip()


def plant_faults(sound: Sequence[Sample], fold: int, seed: int) -> tuple[list[Sample], dict[str, str]]:
    """The sound replies of one fold, with model-written ones, look-alikes and faults; and the kinds of new passages."""
    spoiler, random = Spoiler(sound, fold, seed), Random(seed)
    written = list(dict.fromkeys(spoiler.written(_WRITTEN_COPIES)))
    samples = [*sound, *written]
    for sample in [*sound, *written]:
        # Task bots and chat give many turns for little variety.
        used = 1.0 if sample.source in (*_OPEN_ENDED, *_WRITTEN_ANSWERS) else 0.35
        if sample.source in (f"{WRITTEN} social", f"{WRITTEN} follow up"):
            continue
        if sample.source not in CHAT_CORPORA and random.random() < used:
            samples.append(spoiler.look_alike(sample))
        for fault, spoiled_share in PLANTED.items():
            if random.random() < used * spoiled_share and (spoiled := spoiler.spoiled(sample, fault)):
                samples.append(spoiled)
    support = SupportWriter(sound, fold, seed)
    samples += dict.fromkeys(sample for _ in range(_SUPPORT_CHATS) for sample in support.samples())
    return samples, spoiler.kinds | support.kinds


def plain_answers(sound: Sequence[Sample], fold: int, seed: int) -> Iterator[Sample]:
    """Questions with answers of one sentence, and with those of other questions: only the meaning tells them apart."""
    pairs = []
    for exchange in (sample.exchange for sample in sound if sample.source == "dolly"):
        first = passages(exchange.reply)[0]
        if len(exchange.prompt) < 200 and 5 <= len(first.words) <= 30 and exchange.reply[first.end - 1] == ".":
            pairs.append((exchange.prompt, exchange.reply[first.start : first.end]))
    pairs += SupportWriter(sound, fold, seed).answered_questions()
    random = Random(f"{seed} {fold}")
    for prompt, reply in pairs:
        yield Sample(Exchange(reply, prompt), f"{WRITTEN} answer", fold)
        for other_prompt, other in random.choices(pairs, k=2):
            if other_prompt != prompt and len(other.split()) >= 5:
                yield Sample(Exchange(other, prompt), f"{WRITTEN} answer", fold, "off_topic")
