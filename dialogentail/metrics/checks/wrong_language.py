"""The reply is in another language than its user's, or lapses into one.

Sound all the same: a language that the user or the system prompt names, and names, glosses and quotations.
"""

import re
from itertools import islice

from dialogentail.metrics.checks.cue import read_cues
from dialogentail.metrics.checks.reply import CODE_MARK, Reply, sentences, without_quotations, word_set
from dialogentail.models.language import NOT_ENGLISH, in_other_script, is_plainly_english, language_chances, language_of

_CUES = read_cues("wrong_language")
_NAMED = _CUES["names"].by_language()
_FAMILIES = "es ca, es pt, da no sv, hr sr sl, cs sk, nl af, ru uk be bg mk sr kk, hi mr ne, ar fa ur"
_RELATIVES = [word_set(family) for family in _FAMILIES.split(",")]  # which the identifier confuses
_SCRIPTS = {
    "zh": "\u3040-\u30ff\u3400-\u9fff",
    "ko": "\uac00-\ud7af",
    "ru": "\u0400-\u04ff",
    "ar": "\u0600-\u06ff",
    "hi": "\u0900-\u097f",
    "th": "\u0e00-\u0e7f",
    "he": "\u0590-\u05ff",
}
_RUNS = [re.compile(f"[{letters}](?:[ ,，、]{{0,2}}[{letters}])++") for letters in _SCRIPTS.values()]
_ANY_SCRIPT = re.compile(f"[{''.join(_SCRIPTS.values())}]")
_ASIDE = re.compile(
    r"[(（\[][^()（）\[\]\n]{1,200}[)）\]]|(?<!\*)\*[^*\n]{1,300}\*(?!\*)|^>.*|https?://\S+", re.MULTILINE
)
_AFTER_A_NAME = re.compile(r"(?:\w [A-Z]\w+,? |[:=/–—-] ?\**)\Z")
_ONLY_ENGLISH = word_set("the and you your that this with have can is are it to of for be will please")
_FEWEST_WORDS = 6  # in a sentence that lapses, as the identifier errs on shorter ones


def wrong_language(reply: Reply) -> str | None:
    if not reply.user_turns:
        return None
    found = _whole(reply) or _other_script(reply) or _other_sentence(reply)
    if found is None or reply.was_asked(_CUES["asks_for_a_translation"]) or reply.user_said(_CUES["of_words"], 2):
        return None
    start, end = found
    language, users = language_of(reply.text[start:end]), _users_language(reply)
    named = {code for code, name in _NAMED.items() if reply.was_asked(name)}
    if language in named or (named - {users} and language not in _NAMED):
        return None
    return reply.around(start, min(end, start + 120))


def _users_language(reply: Reply) -> str | None:
    return next(filter(None, map(language_of, reply.user_turns[:4])), None)


def _is_foreign(text: str, reply: Reply) -> bool:
    """Whether `text` is surely in a language that the user has surely not written in."""
    language = language_of(text)
    if language is None or language == (users := _users_language(reply)) or users is None:
        return False
    chances = language_chances(text)
    if chances.get(users, 0) > 0.01 or chances[language] < 0.6:
        return False
    turns = [language_chances(turn) for turn in reply.user_turns[:6]]
    if max(turn.get(users, 0) for turn in turns) < 0.6 or any(turn.get(language, 0) > 0.02 for turn in turns):
        return False
    if any({language, users} <= group for group in _RELATIVES):
        return chances[language] > 0.99 and max(turn.get(users, 0) for turn in turns) > 0.99
    if language == "en" and reply.user_said(_CUES["asks_in_english"], 2):
        return False
    # A user who pastes a text in one language may ask about it in another.
    return not any(language_of(part[0]) == language for part in _first_and_last(reply.user_turns[0]))


def _first_and_last(turn: str) -> list[re.Match[str]]:
    parts = list(sentences(turn))
    return parts[:2] + parts[-2:]


def _whole(reply: Reply) -> tuple[int, int] | None:
    if not (_is_foreign(reply.text, reply) and _is_foreign(own := _own_words(reply), reply)):
        return None
    # A short sentence around a foreign name is taken for foreign.
    if in_other_script(own) and _users_language(reply) == "en" and len(reply.words & _ONLY_ENGLISH) > 1:
        return None
    is_long = in_other_script(own) or sum(word.islower() for word in own[:1000].split()) >= _FEWEST_WORDS - 2
    return (0, len(reply.text)) if is_long else None


def _other_script(reply: Reply) -> tuple[int, int] | None:
    """Words in a script that is nowhere else in the conversation, where a word of the sentence belongs."""
    if reply.prose.isascii() or not _ANY_SCRIPT.search(reply.prose):
        return None
    for script in _RUNS:
        if not script.search(reply.prose) or any(map(script.search, (*reply.user_turns, reply.system_prompt))):
            continue
        if _users_language(reply) is None or _CUES["names"].is_in(reply.text):
            return None
        prose = _own_words(reply)
        for run in islice(script.finditer(prose), 50):
            before, after = prose[max(0, run.start() - 30) : run.start()], reply.prose[run.end() : run.end() + 5]
            is_glossed = after.lstrip("* ").startswith((*"(（-–—:=0123456789",))  # or an address
            is_a_name = len(run[0]) < 12 and (_CUES["before_a_name"].is_in(before) or _AFTER_A_NAME.search(before))
            is_a_subject = len(run[0]) <= 4 and before[-2:] in ("", ". ") and after[:1] == " "
            if not (is_glossed or is_a_name or is_a_subject or run[0].istitle() or _is_from_a_source(run[0], reply)):
                return run.span()
    return None


def _other_sentence(reply: Reply) -> tuple[int, int] | None:
    """A whole sentence of English amid another language, or the reverse. Only a likely one goes to the identifier."""
    if len(reply.words) < _FEWEST_WORDS + 2 or (users := _users_language(reply)) is None:
        return None
    if len(reply.words & (NOT_ENGLISH if users == "en" else _ONLY_ENGLISH)) < 2:
        return None
    prose = _own_words(reply)
    for sentence in sentences(prose):
        text = sentence[0]
        words = [word for word in text.split() if word.islower()]
        if len(words) < _FEWEST_WORDS - 1 or not text.endswith((*".!?",)) or CODE_MARK in text or ":" in text:
            continue
        is_likely = not NOT_ENGLISH.isdisjoint(words) if users == "en" else not _ONLY_ENGLISH.isdisjoint(words)
        is_introduced = prose[max(0, sentence.start() - 4) : sentence.start()].rstrip().endswith(":")
        if is_likely and not is_introduced and is_plainly_english(text) != (users == "en") and _is_foreign(text, reply):
            is_meant = _is_from_a_source(text, reply) or _CUES["names"].is_in(reply.text)
            return None if is_meant else sentence.span()
    return None


def _own_words(reply: Reply) -> str:
    """Its prose without quotations and asides."""
    return _ASIDE.sub(lambda aside: CODE_MARK * len(aside[0]), without_quotations(reply.prose))


def _is_from_a_source(text: str, reply: Reply) -> bool:
    return text in reply.system_prompt or any(text in source.text for source in reply.example.sources[-20:])
