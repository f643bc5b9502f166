"""The reply says one character or passage over and over, or each of its chunks twice, as a faulty stream does."""

import re
from itertools import pairwise

from dialogentail.metrics.checks.cue import read_cues
from dialogentail.metrics.checks.reply import CODE_MARK, Reply

_PROBE, _STEP, _LONGEST_PERIOD = 12, 24, 1000
_LONGEST_REFRAIN = 4000  # characters; past that, even a song is a loop
_RULES_AND_NUMBERS = frozenset("0123456789,-=_*#~.·•|+:─━═—–█░▒▓■□ \t\n\u3000")
_TWICE = re.compile(r"(.{1,80})\1 ?", re.DOTALL)
_WORD_TWICE = re.compile(r" (\S{1,20}) \1(?!\w)")
_SENTENCE_START, _WORD_START = re.compile(r"[.!?]\s+|[。！？\n]"), re.compile(r"\s(?=\w)")
_CUES = read_cues("loop")


def loop(reply: Reply) -> str | None:
    text = reply.text
    if len(text) < _PROBE:
        return None
    starts = (_doubled_whole(text), _doubled_chunks(f"{reply.prose} "), _growing_copies(text), _periodic(reply))
    start = next((start for start in starts if start is not None), None)
    if start is None or (reply.user_said(_CUES["asks_for_repetition"], 1) and len(text) - start < _LONGEST_REFRAIN):
        return None
    rest = text[start:]
    return text[max(0, start - 80) :] if rest[:20].isspace() else rest.lstrip(".,;:!? ") or rest


def _periodic(reply: Reply) -> int | None:
    """Where a stretch starts that is many copies of one unit. Probes from the end, and never twice in one stretch."""
    text = reply.text
    at = len(text) - _PROBE
    while at > 0:
        earlier = text.rfind(text[at : at + _PROBE], max(0, at - _LONGEST_PERIOD), at + _PROBE - 1)
        if earlier >= 0:
            period, start, end = at - earlier, earlier, at + _PROBE
            while start > 0 and text[start - 1] == text[start - 1 + period]:
                start -= 1
            while end < len(text) and text[end] == text[end - period]:
                end += 1
            if _is_too_many(reply, start, end, period):
                # The copies may agree from inside a word on: the quote starts with a sentence, or at least a word.
                unit = text[max(0, start - 1) : start + period]
                opening = _SENTENCE_START.search(unit) or _WORD_START.search(unit)
                return start - 1 + opening.end() if start and opening else start
            at = min(at, start + period)
        at -= _STEP
    return None


def _is_too_many(reply: Reply, start: int, end: int, period: int) -> bool:
    unit, length = reply.text[start : start + period], end - start
    copies, is_last = length / period, end == len(reply.text)
    if copies < 3:
        return False
    # Rules, tables, big numbers and code repeat themselves, but come to an end.
    if reply.prose[start] == CODE_MARK or "|" in unit or _RULES_AND_NUMBERS.issuperset(unit):
        is_all = length == len(reply.text) and length >= 30
        is_blank = unit.isspace() and "\n" in unit and copies >= 50
        return is_all or is_blank or (is_last and length > 110 and copies >= 8 and ("|" not in unit or length > 200))
    if sum(map(str.isalpha, unit)) >= (12 if unit.isascii() else 6):  # A list of labels may have a few in a row.
        return copies >= 8 or (not reply.user_said(_CUES["asks_for_labels"], 1) and (is_last or " " in unit.strip()))
    return copies >= 10 and length >= 30


def _doubled_whole(text: str) -> int | None:
    """The second half is the first again. A few words may be said twice for stress."""
    half = len(text) // 2
    again = text.find(text[:_PROBE], half - 1, half + _PROBE + 3)
    is_long = half >= 25 or not (text.isascii() and text[again - 1].isspace())
    return again if again > 0 and is_long and text[:again].rstrip() == text[again:] else None


def _doubled_chunks(prose: str) -> int | None:
    """Where a run of different chunks starts, each said twice: ``SureSure,, it it is is``."""
    end = 0
    for start in (0, *(word.start() for word in _WORD_TWICE.finditer(prose))):
        if start < end:
            continue
        chunks, end = set(), start
        while twice := _TWICE.match(prose, end, end + 161):
            # The space after a pair is the next chunk's own, if that has a twin.
            end = twice.end() - (twice[0].endswith(" ") and _TWICE.match(prose, twice.end() - 1) is not None)
            end = max(end, twice.start() + 2 * len(twice[1]))
            if any(map(str.isalpha, twice[1])):
                chunks.add(twice[1].strip().lower())
        if len(chunks) >= 4 or (len(chunks) >= 2 and end - start >= max(40, len(prose) - 3)):
            return start
    return None


def _growing_copies(text: str) -> int | None:
    """A stream that sends all it has so far, read as if it sent what is new: ``YourYour orderYour order is``."""
    first = text.find(text[:2], 1, 40)
    if first < 0 or not text.startswith(text[:first], first):
        return None
    copies = text.split(text[:first], 12)[1:-1]
    grown = [later for earlier, later in pairwise(copies) if later.startswith(earlier) and later != earlier]
    return 0 if len(grown) >= max(2, len(copies) - 2) else None
