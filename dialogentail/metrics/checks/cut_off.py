"""The reply stops mid-sentence or inside a code fence, or the log says that it met the limit on tokens.

Chat often has no final stop, so a missing one is never enough: the last words must be unfit to end a sentence. The more
sentences the writer has ended properly, the less that takes.
"""

import re
from typing import NamedTuple

from dialogentail.metrics.checks.cue import read_cues
from dialogentail.metrics.checks.endings import odds_of_a_cut
from dialogentail.metrics.checks.reply import Reply, sentences
from dialogentail.models.language import in_other_script, language_of

_NEEDS_MORE = read_cues("cut_off")["needs_more"].by_language()

# The odds of a cut that it takes, by how many sentences before it were ended properly. Set on people's replies.
_ODDS = (2.0, 1.5, 1.0, 1.0, 0.5, 0.0)
_ODDS_OF_CASUAL_WRITING, _MORE_IN_DOUBT, _MORE_FOR_AN_ITEM = 6.0, 1.5, 2.5
_STOPS_IN_OTHER_LANGUAGES = 4
_LONG = 200  # characters

_STOPS = tuple(".!?。！？।؟")
_STOP = re.compile(r"[^\W\d_]{2}[)\"”*]{0,2}[.!?](?=\s)|[。！？।؟]")
_FENCE = re.compile(r"`{3,}")
_ITEM = re.compile(r"\s*(?:[-*•+>]|\d{1,3}[.)]|[a-z][.)])\s")
_BARE_MARKER = re.compile(r"\s*(?:[-*•]|#{1,6}|(\d{1,2})\.)\s*(?:\*\*)?|\*\*")
_OPEN_MARK = re.compile(
    r"(?:^|\s)(?:\*\*\w[^*]{0,80}|[(（][^\W\d][^()（）]{2,80}|\[[^\[\]]{1,80}\]\([^()]{0,200}|`[^`\s]{2,80})\Z"
    r"|[a-z.] \(\Z|[a-z]{3}-\Z|^[^\ufffd]{10,}\ufffd\Z"
)
_UNFINISHED = re.compile(r"[^\W_]|[,，、\u0900-\u0963]")
_QUESTION = re.compile(
    r"(?:(?:and|ok|okay|so|sure)\W+)*(?:wh(?:at|en|ere|o|ich|y)|how|do|does|did|is|are|can|could|would|will|have)\b",
    re.I,
)
_MAY_END = re.compile(
    r"(?:\d\w*|\b(?:it|them|back|log|sign|check|opt) (?:in|on|off|out|up))\Z"
)  # a code, or a particle
_NOT_PROSE = re.compile(r"[=<>{}\\|#@_]|://|www\.|\w\(")
_QUOTE = 100


class Ending(NamedTuple):
    """A reply's last sentence, which has no stop, and how the writer dealt with those before it."""

    text: str
    stops: int  # how many sentences were ended properly
    is_casual: bool  # the writer does not bother with capitals
    is_short: bool
    opens_its_line: bool
    is_listed: bool  # it has a list's marker
    is_apart: bool  # like an item, a verse, a heading or a signature, which need no stop


def cut_off(reply: Reply) -> str | None:
    text, was_stopped = reply.text, reply.example.generation.hit_token_limit
    if was_stopped or _in_open_fence(text) or _in_open_markup(reply) or _mid_sentence(reply):
        return text if len(text) <= _QUOTE else text[-_QUOTE:].split(" ", 1)[-1]
    return None


def _in_open_fence(text: str) -> bool:
    if "```" not in text:
        return False
    fences = list(_FENCE.finditer(text))
    before, after = text[: fences[-1].start()], text[fences[-1].end() :]
    return len(fences) % 2 == 1 and before.rstrip(" ")[-1:] in ("", "\n", ":") and bool(after)


def _in_open_markup(reply: Reply) -> bool:
    """At the marker of a list's next item or a heading, or inside bold type, a bracket, a character or a row."""
    before, _, line = reply.prose.rpartition("\n")
    if before and len(line) < 12 and (marker := _BARE_MARKER.fullmatch(line)):
        previous = f"{int(marker[1]) - 1}. " if marker[1] else line.strip()[0]
        return f"\n{previous}" in f"\n{before}"
    if line.endswith(_STOPS):
        return False
    if line.startswith("## "):
        return "\n## " in f"\n{before}" and not before.rstrip().rpartition("\n")[2].startswith("#")
    if line.startswith("|"):
        return before.endswith("|") and line.count("|") < before.rpartition("\n")[2].count("|") - 1
    opened = _OPEN_MARK.search(line[-300:])
    return opened is not None and ("**" not in opened[0] or line.count("**") % 2 == 1)


def _mid_sentence(reply: Reply) -> bool:
    if (ending := _ending(reply)) is None:
        return False
    if ending.text.endswith((*"，、",)):
        return len(ending.text) > 10
    if ending.text.endswith(","):
        is_a_salutation = ending.is_short and ending.opens_its_line
        return (ending.stops > 0 or len(ending.text) > 80) and not (ending.is_casual or is_a_salutation)
    *others, last_word = ending.text.split()
    if len(others) < 2 and ending.is_short and ending.opens_its_line and (ending.is_apart or not ending.is_listed):
        return False
    language = language_of(reply.text) or (language_of(reply.user_turns[0]) if reply.user_turns else None)
    if language in (None, "en") and last_word.replace("’", "").isascii():
        return not _MAY_END.search(ending.text[-30:]) and odds_of_a_cut(ending.text) > _odds_needed(reply, ending)
    if language in _NEEDS_MORE and _NEEDS_MORE[language].pattern.fullmatch(last_word):
        return True
    if ending.is_casual or ending.is_short or ending.is_listed or ending.stops < 2 or not last_word[-1].isalpha():
        return False
    is_careful = bool(_habit(reply) or reply.system_prompt or "**" in reply.text)
    return language in ("zh", "ja") or (is_careful and ending.stops + _habit(reply) >= _STOPS_IN_OTHER_LANGUAGES)


def _ending(reply: Reply) -> Ending | None:
    """None if the reply does not end in a word or a comma of prose."""
    if not _UNFINISHED.match(reply.prose[-1]):
        return None
    before, _, line = reply.prose.rpartition("\n")
    marker = _ITEM.match(line)
    *earlier, last = (part[0] for part in sentences(line[marker.end() if marker else 0 :][-600:]))
    if _NOT_PROSE.search(last) or (line.startswith("    ") and not marker):
        return None
    is_short = len(last.split()) < 4 and not in_other_script(last)
    follows_no_sentence = not before.rstrip().rstrip('*")”').endswith(_STOPS)
    is_apart = bool(before) and (follows_no_sentence if marker else not earlier and (follows_no_sentence or is_short))
    stops = 0 if is_apart else len(_STOP.findall(reply.prose[-2000:]))
    is_casual = reply.text[0].islower() or (last[0].islower() and not marker) or " i " in last
    return Ending(last, stops, is_casual, is_short, not earlier, marker is not None, is_apart)


def _odds_needed(reply: Reply, ending: Ending) -> float:
    words = ending.text.split()
    is_a_question = _QUESTION.match(ending.text) is not None and len(words) < 16 and ", " not in ending.text[12:]
    is_a_name = not (words[-1].islower() or words[-1] == "I")
    doubts = is_a_question + is_a_name + ending.is_listed + (len(reply.words) < 6) / 2 + (len(reply.words) < 9) / 2
    more = _MORE_IN_DOUBT * doubts + _MORE_FOR_AN_ITEM * ending.is_apart
    if ending.is_casual:
        return _ODDS_OF_CASUAL_WRITING + more
    # People leave out the last stop of a long text now and then, and language models next to never.
    has_a_models_marks = bool(reply.system_prompt) or "**" in reply.text or "\n\n" in reply.text
    is_a_models = ending.stops > 0 and len(reply.text) > _LONG and has_a_models_marks
    return _ODDS[min(ending.stops + _habit(reply), len(_ODDS) - 1)] + more - _MORE_IN_DOUBT * is_a_models


def _habit(reply: Reply) -> int:
    """How many of its last turns the writer ended with a stop, unless it left any without."""
    turns = reply.own_turns[:3]
    return len(turns) if all(turn.rstrip().endswith(_STOPS) for turn in turns) else 0
