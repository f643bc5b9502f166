"""The reply stops mid-sentence or inside a code fence, or the log says that it met the limit on tokens.

Chat often has no final stop, so a missing one is never enough: the last words must be unfit to end a sentence. The more
sentences the writer has ended properly, the less that takes.
"""

import re

from dialogentail.metrics.checks.endings import odds_of_a_cut
from dialogentail.metrics.checks.reply import Reply, sentences
from dialogentail.models.language import in_other_script, language_of

_NEEDS_MORE = {
    "es": "el la los las un una unos unas y o pero porque de del al en con por para sin su sus tu tus mi mis que muy a "
    "se le les como cuando si entre hasta desde sobre nuestro nuestra cada",
    "pt": "o a os as um uma e ou mas porque de do da dos das no na nos nas em com por para sem seu sua seus suas que "
    "ao à pelo pela até se nosso nossa",
    "fr": "le la les un une des du de et ou mais à au aux dans en sur par pour votre vos notre nos que qui dont ce "
    "cette ces son sa ses si sous chez très ne",
    "it": "il lo la gli le i un una e o ma di del dello della dei delle a al alla nel nella con per da dal in su che "
    "se tra",
    "de": "der die den dem des eine einen einem einer und oder dass weil wenn ob für von vom zum zur im am beim in ins "
    "bis ihre ihren ihrem ihrer deine unsere unserer unserem sowie sondern",
    "nl": "de het een en of maar omdat uw onze te",
    "sv": "och eller men att ett till för",
    "pl": "i w z na do że oraz lub ale dla od po przez aby który która które o",
    "ru": "и в во на с со к по из от для о об у за при или но а чтобы который которая которые если через ваш ваша до",
    "uk": "і й та в у на з із до для про або але щоб який яка які якщо через",
    "tr": "ve veya ama çünkü bir",
    "id": "dan atau yang untuk dengan di ke dari karena",
    "vi": "và hoặc của để với các những một",
    "ko": "그리고 및 또는 하지만",
    "ar": "و في من على إلى عن أن أو مع التي الذي",
    "hi": "और या के को लेकिन",
}
_OPEN_WORDS = {language: frozenset(words.split()) for language, words in _NEEDS_MORE.items()}
_OPEN_IDEOGRAPHS = re.compile(
    r"(?:[或并把被从将]|以及|或者|因为|但是|如果|包括|例如|需要在|可以在|[をがには]|そして|また)\Z"
)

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
_NOT_PROSE = re.compile(r"[=<>{}\\|#@_]|://|www\.|\w\(")
_QUOTE = 100


def cut_off(reply: Reply) -> str | None:
    text = reply.text
    if (
        reply.example.generation.hit_token_limit
        or _in_open_fence(text)
        or _in_open_markup(reply)
        or _mid_sentence(reply)
    ):
        return text if len(text) <= _QUOTE else text[-_QUOTE:].split(" ", 1)[-1]
    return None


def _in_open_fence(text: str) -> bool:
    if "```" not in text:
        return False
    fences = list(_FENCE.finditer(text))
    before, after = text[: fences[-1].start()], text[fences[-1].end() :]
    # A writer who only forgot to close it has come to the end of a statement.
    is_finished = after.rstrip("`").rstrip().endswith(("}", "</html>")) and after.count("{") == after.count("}")
    return len(fences) % 2 == 1 and before.rstrip(" ")[-1:] in ("", "\n", ":") and bool(after) and not is_finished


def _in_open_markup(reply: Reply) -> bool:
    """At the marker of a list's next item, inside bold type, a bracket or a character, or within a table's row."""
    before, _, line = reply.prose.rpartition("\n")
    if before and len(line) < 12 and (marker := _BARE_MARKER.fullmatch(line)):
        previous = f"{int(marker[1]) - 1}. " if marker[1] else line.strip()[0]
        return f"\n{previous}" in f"\n{before}"
    if line.endswith(_STOPS):
        return False
    if line.startswith("|"):
        return before.endswith("|") and line.count("|") < before.rpartition("\n")[2].count("|") - 1
    opened = _OPEN_MARK.search(line[-300:])
    return opened is not None and ("**" not in opened[0] or line.count("**") % 2 == 1)


def _mid_sentence(reply: Reply) -> bool:
    before, _, line = reply.prose.rpartition("\n")
    if not _UNFINISHED.match(line[-1]):
        return False
    item = _ITEM.match(line)
    *earlier, last = (part[0] for part in sentences(line[item.end() if item else 0 :][-600:]))
    if _NOT_PROSE.search(last) or (line.startswith("    ") and not item):
        return False
    # A line of its own with no stop is as a rule an item, a verse, a heading or a signature.
    follows_a_sentence = before.rstrip().rstrip('*")”').endswith(_STOPS)
    is_short = len(last.split()) < 4 and not in_other_script(last)
    is_an_item = bool(before) and (
        not follows_a_sentence if item else not earlier and (not follows_a_sentence or is_short)
    )
    stops = 0 if is_an_item else len(_STOP.findall(reply.prose[-2000:]))
    is_casual = reply.text[0].islower() or (last[0].islower() and not item) or " i " in last
    if line.endswith((*"，、",)):
        return len(last) > 10
    if line.endswith(","):
        return (stops > 0 or len(last) > 80) and not is_casual and (not is_short or bool(earlier))
    if len(last.split()) < 3 and is_short and not earlier and not (item and follows_a_sentence):
        return False
    language = language_of(reply.text) or (language_of(reply.user_turns[0]) if reply.user_turns else None)
    if language in (None, "en") and last.split()[-1].replace("’", "").isascii():
        return (
            odds_of_a_cut(last)
            > _odds_needed(reply, last, None if is_casual else stops) + _MORE_FOR_AN_ITEM * is_an_item
        )
    if last.split()[-1] in _OPEN_WORDS.get(language or "", ()) or _OPEN_IDEOGRAPHS.search(last[-4:]):
        return True
    if is_casual or is_short or item or stops < 2 or not last[-1].isalpha():
        return False
    is_careful = bool(_habit(reply) or reply.system_prompt or "**" in reply.text)
    return language in ("zh", "ja") or (is_careful and stops + _habit(reply) >= _STOPS_IN_OTHER_LANGUAGES)


def _odds_needed(reply: Reply, last: str, stops: int | None) -> float:
    """`stops` is how many sentences were ended properly before `last`, or None for a writer who does not bother."""
    words = last.split()
    is_a_question = _QUESTION.match(last) is not None and len(words) < 16 and ", " not in last[12:]
    doubts = is_a_question + (len(reply.words) < 6) + (not words[-1].islower() and words[-1] != "I")
    if stops is None:
        return _ODDS_OF_CASUAL_WRITING + _MORE_IN_DOUBT * doubts
    is_a_models = (
        stops > 0
        and len(reply.text) > _LONG
        and (bool(reply.system_prompt) or "**" in reply.text or "\n\n" in reply.text)
    )
    return _ODDS[min(stops + _habit(reply), len(_ODDS) - 1)] + _MORE_IN_DOUBT * (doubts - is_a_models)


def _habit(reply: Reply) -> int:
    """How many of its last turns the writer ended with a stop, unless it left any without."""
    turns = reply.own_turns[:3]
    return len(turns) if all(turn.rstrip().endswith(_STOPS) for turn in turns) else 0
