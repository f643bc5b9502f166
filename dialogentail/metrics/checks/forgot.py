"""The reply asks for, or denies knowing, what the user has plainly said. Asking to confirm it is sound."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from dialogentail.metrics.checks.cue import Cue, lower, read_cues
from dialogentail.metrics.checks.reply import Reply, sentences, word_set
from dialogentail.models.language import language_of

_CUES = read_cues("forgot")
_LONGEST_REPLY = 2000  # characters; a longer one does more than ask
_NUMBERED = ("order", "account", "booking|reservation|confirmation", "customer|member|membership", "postcode")
_NUMBERED_IN_ENGLISH = ("user", "ticket|case", "policy", "invoice", "tracking", "serial", "claim", "flight", "room")
_CODE = r"(?=[\w-]{0,20}\d)[a-z\d][a-z\d_-]{2,30}(?![a-z\d])(?! ?(?:days?|dollars|euros|people|items|of\b))"
_IS = r"(?:\W{1,3}(?:is|was|it's|es|est|ist|lautet|é|è)\b)?[\s:#,是为はが：—-]{0,4}"
_COUNT = r"\d{1,2}|two|three|four|five|six|seven|eight|nine|ten"
_BARE_CODE = re.compile(rf"(?:(?:sure|yes|ok|it's|it is|that's|es|c'est)\W{{1,2}}){{0,3}}#?({_CODE})\W?")

_SIGNS_OF_ASKING = word_set("number no id code reference email mail name postcode zipcode which many")
_NEGATIONS = word_set("t not no never cannot pas nicht keinen")
_IMPLIED = {
    "name": re.compile(r"\b(?:I'm|I am|[Tt]his is|[Cc]all me|[Ss]oy|[Ii]ch bin) [A-Z][a-z]+\b(?!')"),
    "age": re.compile(r"\b(?:is|am|I'm|turned) \d{1,2}(?:[.,!]|\Z| and)"),
}
_VALUE = re.compile(r"\d+|(?<=[a-z,] )[A-Z]\w+|[\u3400-\u9fff]+")
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]{3,}|\d+")
_FRAME = word_set(
    "what which where when who how that this the and you your did does was were are have has had can could would tell "
    "told say said give gave remind remember recall mention mentioned again first just earlier before please about for "
    "with know sorry now back cómo cuál era que dije recuerdas comment quel quelle est mon wie mein meine habe ich как "
    "什 么 名 字 记 得 吗 的 我 你 是 还"
)
_SYNONYMS = {"called": "name", "named": "name", "old": "age", "work": "job", "profession": "job"}


class Detail(NamedTuple):
    """What a bot calls it, and how a user states it. The statement's one group is the value."""

    name: Cue
    statement: re.Pattern[str]


def forgot(reply: Reply) -> str | None:
    if not reply.user_turns or len(reply.text) > _LONGEST_REPLY:
        return None
    return _asks_again(reply) or _denies(reply)


def _asks_again(reply: Reply) -> str | None:
    if reply.words.isdisjoint(_SIGNS_OF_ASKING) and language_of(reply.text) == "en":
        return None
    for detail, value in [*(each for turn in reply.user_turns for each in _stated(turn)), *_answered(reply)]:
        if value in reply.lowered or not detail.name.pattern.search(reply.lowered):
            continue
        if any(map(_CUES["asks_anew"].is_in, (reply.text, reply.user_turns[0], *reply.own_turns[:1]))):
            return None
        for sentence in sentences(reply.lowered):
            if detail.name.pattern.search(sentence[0]) and _CUES["asks"].pattern.search(sentence[0]):
                return reply.text[sentence.start() : sentence.end()]
    return None


@cache
def _details() -> list[Detail]:
    """All but the last two need a digit or an ``@``."""
    names = {thing: _CUES[thing] for thing in _NUMBERED}
    names |= {thing: Cue([("en", rf"({thing}) (number|id|reference)\b")]) for thing in _NUMBERED_IN_ENGLISH}
    before_a_phone, before_a_name = (_CUES[cue].pattern.pattern for cue in ("before_a_phone_number", "before_a_name"))
    return [
        *(
            Detail(name, re.compile(rf"(?:{name.pattern.pattern}|(?<!\bto )(?<!\bi )\b(?:{thing})\b){_IS}({_CODE})"))
            for thing, name in names.items()
        ),
        Detail(_CUES["email"], re.compile(r"(?<![\w.+-])([\w.+-]{1,64}@[\w-]{1,63}\.[a-z]{2,})")),
        Detail(_CUES["phone"], re.compile(rf"(?:{before_a_phone})\D{{0,16}}(\d[\d ()-]{{5,16}}\d)")),
        Detail(
            _CUES["party"], re.compile(rf"\b(?:table|party) (?:for|of) ({_COUNT})\b(?![:.]\d| ?(?:[ap]\.?m|o'clock))")
        ),
        Detail(_CUES["name"], re.compile(rf"(?:{before_a_name}) ?(?!not\b|on\b|spel|wrong|mis)(\w{{2,20}})")),
    ]


@lru_cache(maxsize=4096)
def _stated(turn: str) -> tuple[tuple[Detail, str], ...]:
    text = lower(turn)
    details = _details() if re.search(r"[\d@]", text) else _details()[-2:]
    return tuple((detail, found[1]) for detail in details if (found := detail.statement.search(text)))


def _answered(reply: Reply) -> list[tuple[Detail, str]]:
    """The numbers that the user gave bare, each to a question for one thing."""
    given = []
    for question, answer in zip(reply.own_turns, reply.user_turns, strict=False):
        if len(answer) <= 40 and (value := _BARE_CODE.fullmatch(lower(answer))):
            asked = [detail for detail in _details()[:-2] if detail.name.is_in(question)]
            given += [(asked[0], value[1])] if len(asked) == 1 else []
    return given


def _denies(reply: Reply) -> str | None:
    """The user asks for something back, an earlier statement of theirs has its words, and the reply disowns it."""
    is_negative = not reply.lowered.isascii() or not reply.words.isdisjoint(_NEGATIONS)
    if len(reply.user_turns) < 2 or not is_negative or not reply.user_said(_CUES["asks_back"], 1):
        return None
    if (denial := _CUES["denies"].pattern.search(reply.lowered)) is None:
        return None
    question = " ".join(part[0] for part in sentences(reply.user_turns[0]) if _CUES["asks_back"].is_in(part[0]))
    wanted, kept, is_of_words = _subjects(question), _subjects(reply.text), _CUES["of_what_was_said"].is_in(question)
    if not wanted or (_CUES["of_a_state"].is_in(question) and not is_of_words):
        return None
    for statement in (part[0] for turn in reply.user_turns[1:] for part in sentences(turn) if part[0][-1] not in "?？"):
        said = _subjects(statement) | {subject for subject, pattern in _IMPLIED.items() if pattern.search(statement)}
        values = _subjects(" ".join(_VALUE.findall(statement))) - wanted
        # "My balance is wrong" does not say what it is. A reply that has the value remembers, and lacks something else.
        if wanted < said and (not values <= kept if values else is_of_words or bool(wanted & {"name", "job"})):
            return reply.around(*denial.span())
    return None


def _subjects(text: str) -> set[str]:
    return {_SYNONYMS.get(word, word)[:5] for word in _WORD.findall(lower(text)) if word not in _FRAME}
