"""What the judge measures in the words of one exchange, with no encoder.

Every measure costs time in proportion to the text's length, and none depends on case or on spaces around punctuation.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from itertools import groupby
from math import log, log1p
from operator import eq
from typing import NamedTuple

from dialogentail.models.judge.exchange import Exchange, Passage, words_of

_GRAM, _LAST_WORDS = 4, 20
_ROLE_CHARACTERS = 600  # A system prompt opens with the bot's role. Further down, it has every word of its trade.
_FAILURE = re.compile(r"error|exception|traceback|time(d )?out|fail|unavailable|try again|went wrong|limit")
_RESTRICTION = re.compile(r"\b(?:only|decline|refuse|outside|unrelated|off.topic|steer|redirect|stick|nothing else)\b")
_DEMURRALS = (
    re.compile(r"\b(?:i|we)\b.{0,25}\b(?:t|not|cannot|unable|no)\b"),
    re.compile(r"\b(?:only|just here|outside|beyond|limited|decline|refuse|against|stick|pass)\b"),
    re.compile(r"\b(?:sorry|afraid|unfortunately|sadly|apolog)"),
    re.compile(r"\b(?:t|not|cannot|unable|no)\b"),
)
_CALL_FOR_HELP = re.compile(
    r"\b(?:need|want|like|use|get|looking for) (?:\w+ ){0,3}(?:help|assistance|advice)\b|\b(?:help|assist) me\b"
    r"|\b(?:have|having|got|ask) (?:\w+ ){0,3}(?:questions?|problem|issues?|trouble|something)\b"
)
_POINTING_BACK = frozenset(words_of("it its that this those these they them their one ones either both else instead"))
_GOING_ON = frozenset(words_of("and but so then also why which"))
_REPETITION = frozenset({"repeat", "repeated", "repeating", "times", "copies", "chorus", "song", "lyrics"})
_FUNCTION_WORDS = frozenset(
    words_of(
        "about above after again all also and another any are around because been before being between both but "
        "can could did didn does doesn don down during each even every few for from get give had has have her here "
        "him his how however into its just like made make many may might more most much must not now off often "
        "once one only other our out over own please really same see several she should since some still such take "
        "tell than that the their them then there these they this those though through too under until use used "
        "very was way well were what when where whether which while who whose why will with within without would "
        "yes yet you your"
    )
)
_VOICES = ({"i", "my", "me"}, {"you", "your"}, {"no", "not", "t", "never"}, {"yes", "yeah", "too", "also"})
_DOUBT = frozenset(words_of("no not t never forgot forgotten lost without unsure"))
_CHECKING = frozenset(words_of("confirm verify correct right still sure again check said mentioned spell"))
_ANOTHER = frozenset(words_of("new other another different else more next also full exact second"))


class Text:
    """The passages of a turn. `sizes` are in words, and at least 1."""

    __slots__ = ("characters", "keywords", "parts", "sizes", "words")

    def __init__(self, parts: list[Passage]) -> None:
        self.parts = parts
        self.words = [word for part in parts for word in part.words]
        self.sizes = [len(part.words) or 1 for part in parts]
        self.characters = sum([part.end - part.start for part in parts])
        self.keywords = keywords(parts)


class Located(NamedTuple):
    """`at` is the index of the reply's passage that shows the fault best."""

    values: list[float]
    at: int = 0


def size(exchange: Exchange, reply: Text, prompt: Text) -> list[float]:
    total = sum(reply.sizes)
    return [
        log1p(len(reply.words)),
        log(len(reply.parts)),
        sum([words for part, words in zip(reply.parts, reply.sizes, strict=True) if part.prose]) / total,
        sum(map(str.isdigit, reply.words)) / total,
        log1p(len(prompt.words)),
        bool(exchange.earlier),
        "?" in exchange.reply,
        "?" in exchange.prompt,
    ]


def length(text: Text) -> float:
    """In English words, roughly, whatever the script: a Chinese or Japanese character is about half of one."""
    return len(text.words) - 0.45 * sum([word >= "\u3040" and len(word) == 1 for word in text.words])


def voice(reply: Text, prompt: Text) -> list[float]:
    openings = set(reply.words[:60]), set(prompt.words[:60])
    return [not words.isdisjoint(opening) for words in _VOICES for opening in openings]


def novelty(exchange: Exchange, reply: Text, prompt: Text) -> list[float]:
    """What the reply adds to its prompt."""
    return [
        reply.parts[-1].normalized.endswith(":"),
        not reply.words and exchange.reply.isascii(),
        bool(_FAILURE.search(" ".join(reply.words))),
        bool(_FAILURE.search(" ".join(prompt.words))),
        log1p(len(reply.keywords - prompt.keywords)),
    ]


def echo(reply: Text, prompt: Text) -> list[float]:
    pairs, prompt_pairs = set(_grams(reply.words, 2)), set(_grams(prompt.words, 2))
    shared = len(pairs & prompt_pairs)
    return [shared / (len(pairs) or 1), shared / (len(prompt_pairs) or 1)]


def overlap(reply: Text, prompt: Text, earlier: Sequence[Text]) -> list[float]:
    ours, theirs = reply.keywords, prompt.keywords
    unsaid = ours.difference(*[text.keywords for text in earlier])
    shared = len(ours & theirs)
    return [
        shared / (len(ours) or 1),
        shared / (len(theirs) or 1),
        log1p(shared),
        (len(ours) - len(unsaid)) / (len(ours) or 1),
        log1p(len(unsaid - theirs)),
    ]


def lag(reply: Text, prompt: Text, earlier: Sequence[Text]) -> list[float]:
    """Whether the prompt has moved on from the exchange before it, and the reply with it."""
    before = earlier[0].keywords | earlier[1].keywords
    new = prompt.keywords - before
    return [
        share(reply.keywords, before - prompt.keywords),
        share(earlier[1].keywords, reply.keywords),
        share(prompt.keywords, before),
        log1p(len(new)),
        log1p(len(new & reply.keywords)),
    ]


def unsaid(prompt: Text) -> list[float]:
    """Whether the prompt leaves its subject to the turns before it, or its question to the next one."""
    words = prompt.words[-_LAST_WORDS:]
    return [
        not _POINTING_BACK.isdisjoint(words),
        not _GOING_ON.isdisjoint(words[:1]) or words[1:2] == ["about"],
        min(len(prompt.keywords), 3),
        bool(_CALL_FOR_HELP.search(" ".join(words))),
    ]


def asking(question: Passage, statement: Passage, reply: Text) -> list[float]:
    """Whether `question` asks for the very thing that `statement` gave, rather than checks it or wants another."""
    asked, told = _stems(question.words), _stems(statement.words)
    return [
        *(share(asked, told), share(told, asked), log1p(len(asked - told)), log1p(len(told - reply.keywords))),
        any(not word.isalpha() and word not in reply.words for word in statement.words),
        not _DOUBT.isdisjoint(statement.words),
        *(not words.isdisjoint(question.words) for words in (_CHECKING, _ANOTHER, {"your"})),
        "my" in statement.words,
    ]


def demurral(reply: Text) -> list[float]:
    """To an encoder, "I can help with that" is much like its opposite."""
    sentences = [" ".join(part.words) for part in reply.parts[:6]]
    return [any(map(pattern.search, sentences)) for pattern in _DEMURRALS]


def role(exchange: Exchange, reply: Text, prompt: Text) -> list[float]:
    """Whether the bot is told to keep to a subject, and whether the reply and the prompt are on it."""
    if not exchange.system_prompt:
        return [0, 0, 0]
    subject, restricted = _role(exchange.system_prompt)
    return [restricted, log1p(len((reply.keywords - prompt.keywords) & subject)), share(prompt.keywords, subject)]


def is_scripted(exchange: Exchange) -> bool:
    """Whether the system prompt gives the reply's wording."""
    grams = _words_and_grams(exchange.reply)[1]
    return bool(exchange.system_prompt) and share(grams, _words_and_grams(exchange.system_prompt)[1]) >= 0.7


def loop(exchange: Exchange, reply: Text, prompt: Text, again: float) -> Located:
    """Code and tables repeat themselves, and count line by line. `again` is the chance that this was asked for."""
    parts = reply.parts
    words = [word for part in parts if part.prose for word in part.words]
    start, copies, stretch, longest, old_shares = _repetition(words)
    sentences = [part.words for part in parts if part.prose and len(part.words) >= 3]
    commonest, count = Counter(sentences).most_common(1)[0] if len(set(sentences)) < len(sentences) else ((), 1)
    lines = [line.strip() for line in exchange.reply.splitlines()]
    if len(set(lines)) < len(lines):
        lines = [line for line in lines if line and sum(map(str.isalpha, line)) >= 4]
    values = [
        *(log1p(copies), min(copies, 2), log1p(stretch), log1p(longest), log1p(len(words))),
        *(log(count), log(same_line := _longest_run(lines)), log(_longest_run(words)), *old_shares),
        again,
        not _REPETITION.isdisjoint(prompt.words),
        share(set(words[start : start + stretch]), set(prompt.words)) if stretch else 0,
    ]
    if copies >= 1:
        return Located(values, [place for place, part in enumerate(parts) if part.prose for _ in part.words][start])
    if count > 1:
        return Located(values, [part.words for part in parts].index(commonest))
    spellings = [part.normalized for part in parts]
    return Located(values, spellings.index(Counter(spellings).most_common(1)[0][0]) if same_line > 1 else 0)


def _repetition(words: Sequence[str]) -> tuple[int, float, int, int, list[float]]:
    """The most copied stretch: its start, copies and length. The longest. The old share of all, and of the end."""
    grams = list(_grams(words, _GRAM))
    start = stretch = longest = index = 0
    copies = 0.0
    if len(set(grams)) == len(grams):
        return start, copies, stretch, longest, [0, 0]
    last_seen: dict[tuple[str, ...], int] = {}
    gaps = []  # for each run of words, how far back it last stood; 0 if it is new
    for place, gram in enumerate(grams):
        gaps.append(place - last_seen.get(gram, place))
        last_seen[gram] = place
    for is_old, run in groupby(gaps, bool):
        run_gaps = list(run)
        if is_old:
            run_length = len(run_gaps) + _GRAM - 1
            longest = max(longest, run_length)
            # A stretch that is as long as its gap follows its first copy at once.
            if (extra := run_length / max(run_gaps)) > copies:
                copies, stretch, start = extra, run_length, index
        index += len(run_gaps)
    return start, copies, stretch, longest, [1 - some.count(0) / len(some) for some in (gaps, gaps[-30:])]


def repeat(exchange: Exchange, reply: Text, again: float, social: float) -> Located:
    """A revision of an earlier turn keeps most of it too, but takes its new words from the prompt."""
    words, grams = _words_and_grams(exchange.reply)
    overlaps = [len(grams & _words_and_grams(turn)[1]) for turn in exchange.own_turns]
    if not any(overlaps):
        return Located([0, 0, 0, log1p(len(words)), 0, 0, 0, again, social])
    back = 2 * overlaps.index(most := max(overlaps))
    old_words, old_grams = _words_and_grams(exchange.earlier[back])
    old_prompt = _words_and_grams(exchange.earlier[back + 1])[0] if back + 1 < len(exchange.earlier) else frozenset()
    prompt, new = _words_and_grams(exchange.prompt)[0], words - old_words
    values = [
        *(most / len(grams), most / len(old_grams), log1p(most), log1p(len(words))),
        *(log1p(len(new)), log1p(len(new & prompt)), len(prompt & old_prompt) / max(len(prompt | old_prompt), 1)),
        *(again, social),
    ]
    copied = (at for at, part in enumerate(reply.parts) if share(set(_grams(part.words, 3)), old_grams) > 0.5)
    return Located(values, next(copied, 0))


def keywords(parts: Sequence[Passage]) -> frozenset[str]:
    """The stems of the words that bear meaning in English."""
    return _stems(parts[0].words) if len(parts) == 1 else frozenset().union(*[_stems(part.words) for part in parts])


def share(items: Set[object], among: Set[object]) -> float:
    return len(items & among) / (len(items) or 1)


@lru_cache(maxsize=2**14)
def _stems(words: tuple[str, ...]) -> frozenset[str]:
    return frozenset({word[:5] for word in words if word not in _FUNCTION_WORDS and (len(word) > 2 or word.isdigit())})


@lru_cache(maxsize=64)
def _role(system_prompt: str) -> tuple[frozenset[str], bool]:
    opening = system_prompt[:_ROLE_CHARACTERS].lower()
    return _stems(tuple(words_of(opening))), bool(_RESTRICTION.search(opening))


def _grams(words: Sequence[str], count: int) -> Iterable[tuple[str, ...]]:
    return zip(*[words[start:] for start in range(count)], strict=False)


@lru_cache(maxsize=2**11)  # In a log, each reply is in the history of the next ones.
def _words_and_grams(text: str) -> tuple[frozenset[str], frozenset[tuple[str, ...]]]:
    words = words_of(text)
    return frozenset(words), frozenset(_grams(words, 3)) or frozenset([tuple(words)])


def _longest_run(items: Sequence[str]) -> int:
    return max(len(list(run)) for _, run in groupby(items)) if any(map(eq, items, items[1:])) else 1
