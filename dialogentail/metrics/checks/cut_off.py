"""The reply stops mid-sentence or inside a code fence, or the log says that it met the limit on tokens.

Chat often has no final stop, so a missing one is never enough: the last words must be unable to end a sentence, or the
writer must have ended every other one.
"""

import re

from dialogentail.metrics.checks.reply import Cue, Reply, sentences
from dialogentail.models.language import language_of

_NEEDS_MORE = {
    "en": "the a an and or but because your my our their its than whether although unless whereas into onto per via "
    "including such very every if which whose i'm i'll i've i'd we'll we're you'll you're they're it's",
    "es": "el la los las un una unos unas y o pero porque de del al en con por para sin su sus tu tus mi mis que muy a",
    "pt": "o os um uma e ou mas porque de do da dos das no na em com por para sem seu sua seus suas que ao pelo pela",
    "fr": "le la les un une des du de et ou mais à au aux dans en sur par pour votre vos notre nos que qui dont ce cette",
    "it": "il lo la gli le un una e o ma di del della dei delle al alla nel nella con per da in che tuo tua",
    "de": "der die den dem des eine einen einem einer und oder dass weil wenn ob für von vom zum zur im am beim ihre "
    "ihren ihrem ihrer deine sowie sondern",
    "nl": "de het een en of maar omdat dat uw van naar",
    "pl": "i w z na do że oraz lub ale dla od po przez aby który która które",
    "ru": "и в во на с со к по из от для о об у за при или но а чтобы который которая которые если через ваш ваша",
    "uk": "і й та в у на з із до для про або але щоб який яка які якщо через",
    "tr": "ve veya ama çünkü bir",
    "id": "dan atau yang untuk dengan di ke dari karena",
    "ar": "و في من على إلى عن أن أو مع التي الذي",
    "hi": "और या के की का में से को लेकिन",
}
_OPEN_WORDS = {language: frozenset(words.split()) for language, words in _NEEDS_MORE.items()}
_ANY_OPEN_WORD = frozenset().union(*_OPEN_WORDS.values())
_OPEN_IDEOGRAPHS = re.compile(r"(?:[和与或及并把被从将]|以及|或者|因为|但是|如果|包括|例如|[をがにはの]|そして|また)\Z")
_STRANDED = frozenset({"to", "of", "for", "with", "from", "at", "in", "on", "by", "as", "about", "is", "are", "be"})
_MAY_STRAND = Cue(r"wh(?:at|ich|o|ere)\b how\b something anything")

_FENCE = re.compile(r"`{3,}")
_ITEM = re.compile(r"\s*(?:[-*•+>|#]|\d{1,3}[.)]|[a-z][.)] )")
_BARE_MARKER = re.compile(r"(?:[-*•]|#{1,6}|\d{1,2}\.)?\s*(?:\*\*)?")
_STOPS = tuple(".!?。！？।؟")
_QUOTE = 100


def cut_off(reply: Reply) -> str | None:
    text = reply.text
    if reply.example.generation.hit_token_limit or _in_open_fence(text) or _stops_midway(reply):
        ending = text[-_QUOTE:]
        return ending if len(text) <= _QUOTE else ending.split(" ", 1)[-1]
    return None


def _in_open_fence(text: str) -> bool:
    if "```" not in text:
        return False
    fences = list(_FENCE.finditer(text))
    last = fences[-1]
    return (
        len(fences) % 2 == 1 and text[last.start() - 1 : last.start()] in ("", "\n", " ") and "\n" in text[last.end() :]
    )


def _stops_midway(reply: Reply) -> bool:
    before, _, line = reply.prose.rpartition("\n")
    if line.endswith(_STOPS):
        return False
    words = line[-400:].split()
    if len(words) < 3 and line.isascii():
        return False
    if line.count("**") % 2 and re.search(r"(?:^|\s)\*\*\w[^*]{0,80}\Z", line[-100:]):
        return True
    last = words[-1].replace("’", "'")
    if last in _ANY_OPEN_WORD and last in _OPEN_WORDS.get(language_of(reply.text) or "en", ()):
        return True
    if last in _STRANDED and line[0].isupper():
        return not _MAY_STRAND.is_in([*sentences(line[-400:])][-1][0])
    return False
