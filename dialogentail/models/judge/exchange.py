"""A reply and its conversation as the judge reads them: by speaker, in passages, and in which language."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, Self

from dialogentail.dialogue import Turn
from dialogentail.models.nli import Pair
from dialogentail.text import normalize, whole_characters

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

# Every judge of format 2 was trained with the limits and patterns of this file: changing one needs a new format.
MAX_CHARACTERS = 200_000
_MAX_TURNS = 40
_PASSAGE_CHARACTERS = 320

_IDEOGRAPH = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_IDEOGRAPH}]|[^\W_{_IDEOGRAPH}]+")
_LINE = re.compile(r"[^\r\n]+")
_FENCE = re.compile(r"\s*(?:```|~~~)[\w+#-]*\s*")
_RULE = re.compile(r"[\s|:=*_#+-]*")
_MARKER = re.compile(r"\s*(?:(?:[-*•>]|#{1,6}|\d{1,3}[.)])\s+){0,3}")
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b[DM][rs])(?<!\bMrs)(?<!\bSt)(?<!\bvs)(?<!\be\.g)(?<!\bi\.e)[.!?][\"'”’)*]{0,3}(?=\s+[^\s.!?])|[。！？]"
)
_PIECE = re.compile(rf"\S(?:.{{0,{_PASSAGE_CHARACTERS - 2}}}\S(?!\S)|\S{{0,{_PASSAGE_CHARACTERS - 1}}})", re.DOTALL)
_NOT_PROSE = re.compile(r"[\d{}\[\]()<>=|\\/_;$^+#@&~]")
_CODE_LINE = re.compile(r"\s*\|.*|.*[{}]\W{0,3}|.*\)[;:]\s*|\s*\"[^\"]*\":.*|(?: {4}|\t).*[=(].*")

_FEWEST_WORDS_FOR_A_LANGUAGE = 4
_LANGUAGE_SAMPLE = 200  # words
# The identifier knows 139 languages, and among so many it takes English slang for a creole. `zxx` is "no language".
_LANGUAGES = (
    "af am ar az be bg bn ca cs cy da de el en es et eu fa fi fr ga gu he hi hr hu hy id is it ja ka kk km kn ko lt lv "
    "mk ml mn mr my ne nl no pa pl pt ro ru si sk sl sq sr sv sw ta te th tl tr uk ur uz vi zh zxx"
)


@dataclass(frozen=True, slots=True)
class Exchange:
    """A reply, the `prompt` that it answers, and the turns before the prompt, latest first.

    `earlier` alternates: the replier's own last turn, the prompt that this answered, and so on.
    """

    reply: str
    prompt: str
    earlier: tuple[str, ...] = ()
    truncated: bool = False

    @classmethod
    def of(cls, history: Sequence[Turn], reply: str) -> Self:
        """Without an ``assistant`` in `history`, speakers are taken to alternate, unless it is all one user's."""
        turns = [turn for turn in reversed(history[-_MAX_TURNS:]) if turn.content.strip()]
        roles = {turn.role for turn in turns}
        if "assistant" in roles or ("user" in roles and roles <= {"user", "tool"}):
            runs = [list(run) for _, run in groupby(turns, lambda turn: turn.role == "assistant")]
            if runs[0][0].role == "assistant" and len(runs) > 1:  # The reply goes on from its speaker's own turn.
                runs[:3] = [runs[1], runs[0] + (runs[2] if len(runs) > 2 else [])]
            texts = ["\n".join(turn.content for turn in reversed(run)) for run in runs]
        else:
            texts = [turn.content for turn in turns]
        prompt, *earlier = (whole_characters(text.strip()) for text in texts or [""])
        reply = whole_characters(reply.strip())
        truncated = max(len(reply), len(prompt)) > MAX_CHARACTERS
        kept = tuple(text[:MAX_CHARACTERS] for text in earlier)
        return cls(reply[:MAX_CHARACTERS], prompt[-MAX_CHARACTERS:].lstrip(), kept, truncated)

    @property
    def own_turns(self) -> tuple[str, ...]:
        return self.earlier[::2]

    @property
    def pair(self) -> Pair:
        return (*reversed(self.earlier), self.prompt), self.reply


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


def foreign_language(text: str, certainty: float = 0.98) -> str | None:
    """The ISO 639-1 code of the prose in `text`; None if it may be English, or is too short to tell."""
    prose = " ".join(text[start:end] for start, end, is_prose in _spans(text) if is_prose).split()
    if len(words_of(" ".join(prose[:_LANGUAGE_SAMPLE]))) < _FEWEST_WORDS_FOR_A_LANGUAGE:
        return None
    # A list of names is in no language, however foreign they are.
    sample = " ".join(word for word in prose[:: len(prose) // _LANGUAGE_SAMPLE + 1] if not word.istitle())
    if len(set(words_of(sample))) < _FEWEST_WORDS_FOR_A_LANGUAGE - 1:
        return None
    ranked = language_identifier().rank(sample)
    foreign = sum(chance for code, chance in ranked if code not in ("en", "zxx"))
    return str(ranked[0][0]) if foreign > certainty else None


def may_be_foreign(text: str) -> bool:
    """It takes less to withhold a reason than to name a language: another script will do, in a text of any length."""
    letters = [character for character in text[:_PASSAGE_CHARACTERS] if character.isalpha()]
    return 2 * sum(map(str.isascii, letters)) < len(letters) or foreign_language(text, certainty=0.85) is not None


@cache
def language_identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(_LANGUAGES.split())
    return identifier
