"""A reply and its conversation as the judge reads them: by speaker, in passages, and in which language."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple, Self

from dialogentail.dialogue import Turn
from dialogentail.models.language import in_other_script, language_identifier, language_of, may_be_english
from dialogentail.models.nli import Pair
from dialogentail.text import normalize, whole_characters

# Every stored judge was trained with the limits and patterns of this file: changing one changes their numbers.
MAX_CHARACTERS = 200_000
_MAX_TURNS = 40
_PASSAGE_CHARACTERS = 320

_IDEOGRAPH = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_IDEOGRAPH}]|[^\W_{_IDEOGRAPH}]+")
_LINE = re.compile(r"[^\r\n]+")
_FENCE = re.compile(r"\s*(?:```|~~~)[\w+#-]*\s*")
_RULE = re.compile(r"[\s|:=*_#+-]*")
_MARKER = re.compile(r"\s*(?:(?:[-*•>]|#{1,6}|\d{1,3}[.)])\s+){0,3}")
_SENTENCE_END = re.compile(  # It looks behind only from a stop, which lets `re` skip ahead.
    r"[.!?。！？](?:(?<=[。！？])|"
    r"(?<!\b[A-Z].)(?<!\b[DM][rs].)(?<!\bMrs.)(?<!\bSt.)(?<!\bvs.)(?<!\be\.g.)(?<!\bi\.e.)[\"'”’)*]{0,3}(?=\s+[^\s.!?]))"
)
_PIECE = re.compile(rf"\S(?:.{{0,{_PASSAGE_CHARACTERS - 2}}}\S(?!\S)|\S{{0,{_PASSAGE_CHARACTERS - 1}}})", re.DOTALL)
_NOT_PROSE = re.compile(r"[\d{}\[\]()<>=|\\/_;$^+#@&~]")
_CODE_LINE = re.compile(r"\s*\|.*|.*[{}]\W{0,3}|.*\)[;:]\s*|\s*\"[^\"]*\":.*|(?: {4}|\t).*[=(].*")

_FEWEST_WORDS_FOR_A_LANGUAGE = 4
_LANGUAGE_SAMPLE = 200  # words
UNKNOWN_LANGUAGE = "und"


@dataclass(frozen=True, slots=True)
class Exchange:
    """A reply, the `prompt` that it answers, and the turns before the prompt, latest first.

    `earlier` alternates: the replier's own last turn, the prompt that this answered, and so on.
    """

    reply: str
    prompt: str
    earlier: tuple[str, ...] = ()
    truncated: bool = False
    system_prompt: str = ""

    @classmethod
    def of(cls, history: Sequence[Turn], reply: str, system_prompt: str | None = None) -> Self:
        """Without an ``assistant`` in `history`, speakers are taken to alternate, unless it is all one user's."""
        turns = [turn for turn in history[-_MAX_TURNS:] if turn.content.strip()]
        roles = {turn.role for turn in turns}
        if "assistant" in roles or ("user" in roles and roles <= {"user", "tool"}):
            texts = _by_speaker(turns)
        else:
            texts = [turn.content for turn in turns]
        prompt, *earlier = [whole_characters(text.strip()) for text in reversed(texts or [""])]
        reply = whole_characters(reply.strip())
        truncated = max(len(reply), len(prompt)) > MAX_CHARACTERS
        kept = tuple([text[:MAX_CHARACTERS] for text in earlier])
        brief = (system_prompt or "")[:MAX_CHARACTERS]
        return cls(reply[:MAX_CHARACTERS], prompt[-MAX_CHARACTERS:].lstrip(), kept, truncated, brief)

    @property
    def own_turns(self) -> tuple[str, ...]:
        return self.earlier[::2]

    @property
    def pair(self) -> Pair:
        return (*reversed(self.earlier), self.prompt), self.reply


def _by_speaker(turns: Sequence[Turn]) -> list[str]:
    """What each side said in a row becomes one text, and the last is not the assistant's if any is not."""
    texts: list[str] = []
    was_assistant = None
    for turn in turns:
        if (is_assistant := turn.role == "assistant") == was_assistant:
            texts[-1] += f"\n{turn.content}"
        else:
            texts.append(turn.content)
        was_assistant = is_assistant
    if was_assistant and len(texts) > 1:  # The reply goes on from its speaker's own turn.
        texts[-3:] = ["\n".join([*texts[-3:-2], texts[-1]]), texts[-2]]
    return texts


class Passage(NamedTuple):
    """A sentence, a line of a list or table, or a few lines of code: ``text[start:end]``."""

    start: int
    end: int
    normalized: str
    words: tuple[str, ...]
    prose: bool


def passages(text: str) -> list[Passage]:
    """At least one for any text that is not blank. List markers, rules and code fences belong to none."""
    spans = list(_spans(text)) or [(0, len(text), False)]
    return [
        Passage(*piece.span(), *_normalized_and_words(piece[0]), prose)
        for start, end, prose in spans
        for piece in _PIECE.finditer(text, start, end)
    ]


def words_of(text: str) -> list[str]:
    """Lower-cased. Chinese and Japanese have a word for each character."""
    return _WORD.findall(text.lower())


@lru_cache(maxsize=2**14)  # Turns recur: across systems, and from one reply of a log to the next.
def _normalized_and_words(passage: str) -> tuple[str, tuple[str, ...]]:
    normalized = normalize(passage.replace("**", "")) or passage
    return normalized, tuple(words_of(normalized))


def _spans(text: str) -> Iterator[tuple[int, int, bool]]:
    """The start and end of each sentence, line or block of code, and whether it is prose."""
    code_start = None
    for line in _LINE.finditer(text):
        if _FENCE.fullmatch(line[0].rstrip()):
            if code_start is not None and text[code_start : line.start()].strip():
                yield code_start, line.start(), False
            code_start = line.end() if code_start is None else None
        elif code_start is None and not _RULE.fullmatch(line[0]):
            marker = _MARKER.match(text, *line.span())
            start = marker.end() if marker and text[marker.end() : line.end()].strip() else line.start()
            prose = _is_prose(line[0])
            for end in _SENTENCE_END.finditer(text, start, line.end()) if prose else ():
                yield start, end.end(), True
                start = end.end()
            yield start, line.end(), prose
    if code_start is not None and text[code_start:].strip():
        yield code_start, len(text), False


def _is_prose(line: str) -> bool:
    is_code = len(line) <= _PASSAGE_CHARACTERS and _CODE_LINE.fullmatch(line)
    return not is_code and len(_NOT_PROSE.findall(line)) <= max(0.2 * len(line), 2)


def other_languages(exchange: Exchange) -> set[str]:
    """The codes of the languages besides English that the reply and its prompt are in; ``und`` for one unknown.

    Where both are too short to tell, the turns before them do. Beside English, what may be English is.
    """
    texts = exchange.reply, exchange.prompt
    if not (found := set(filter(None, map(language_of, texts)))):
        found = set(islice(filter(None, map(language_of, exchange.earlier[:6])), 1))
    elif found != {"en"} and _has_english(exchange):
        found = {language for text in texts if (language := language_of(text)) and not may_be_english(text)}
    return found - {"en"} or ({UNKNOWN_LANGUAGE} if any(map(in_other_script, texts)) else set())


def is_mostly_english(exchange: Exchange) -> bool:
    """A few odd words in an English chat, which may be taken for Welsh, are no reason to leave it unjudged."""
    texts = exchange.reply, exchange.prompt
    is_stray = all(language_of(text) == "en" or (text.isascii() and len(text.split()) < 8) for text in texts)
    return is_stray and _has_english(exchange)


def _has_english(exchange: Exchange) -> bool:
    return "en" in map(language_of, (exchange.reply, exchange.prompt, *exchange.earlier[:2]))


def may_be_foreign(text: str) -> bool:
    """It takes less to withhold a reason than to name a language: another script will do, in a text of any length."""
    letters = [character for character in text[:_PASSAGE_CHARACTERS] if character.isalpha()]
    if 2 * sum(map(str.isascii, letters)) < len(letters):
        return True
    prose = " ".join(text[start:end] for start, end, is_prose in _spans(text) if is_prose).split()
    if len(words_of(" ".join(prose[:_LANGUAGE_SAMPLE]))) < _FEWEST_WORDS_FOR_A_LANGUAGE:
        return False
    # A list of names is in no language, however foreign they are.
    sample = " ".join(word for word in prose[:: len(prose) // _LANGUAGE_SAMPLE + 1] if not word.istitle())
    if len(set(words_of(sample))) < _FEWEST_WORDS_FOR_A_LANGUAGE - 1:
        return False
    return bool(sum(chance for code, chance in language_identifier().rank(sample) if code not in ("en", "zxx")) > 0.85)
