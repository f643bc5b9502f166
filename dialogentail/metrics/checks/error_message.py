"""The reply is an error of the software around the model, in place of an answer.

A reply that explains an error, or tells the user what failed and why, says more than these do and is sound.
"""

import re

from dialogentail.metrics.checks.cue import read_cues
from dialogentail.metrics.checks.reply import PROGRAMMING, Reply, sentences

_CUES = read_cues("error_message")
_MARKUP = re.compile(r"\W{0,6}")
_LONGEST_APOLOGY = 300  # characters


def error_message(reply: Reply) -> str | None:
    opening, is_short = reply.lowered[:_LONGEST_APOLOGY], len(reply.text) <= _LONGEST_APOLOGY
    markup = _MARKUP.match(opening)
    is_error = _CUES["machine"].pattern.match(opening, markup.end() if markup else 0)
    if not (is_error or (is_short and _CUES["failed"].pattern.search(opening) and _is_all_stock(opening))):
        return None
    is_explained = not is_short and reply.user_said(PROGRAMMING, 2)
    return None if is_explained or reply.user_said(_CUES["asks_for_a_message"], 1) else reply.text


def _is_all_stock(text: str) -> bool:
    return all(_is_stock(sentence[0]) for sentence in sentences(text) if any(map(str.isalpha, sentence[0])))


def _is_stock(sentence: str) -> bool:
    """A stock phrase of failure or of courtesy, with few words around it."""
    rest, failures = _CUES["failed"].pattern.subn("", sentence)
    words = len(rest.split()) if " " in sentence else len(rest) // 3
    is_stock = words <= 8 if failures else words <= 14 and _CUES["courtesy"].is_in(sentence)
    return is_stock and not _CUES["tells_more"].is_in(rest)
