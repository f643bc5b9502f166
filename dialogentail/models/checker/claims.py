"""Cuts a reply into sentences, and tells what each claims: questions, courtesy and "I do not know" claim nothing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dialogentail.models.checker.sentences import MAX_CHARACTERS, SENTENCE_END
from dialogentail.models.checker.values import MONTH, Values, values_in

_BREAK = re.compile(rf"(?:{SENTENCE_END.pattern})(?<!\b[A-Z]\. )(?!(?<=\d\. )(?i:{MONTH}))|(?<=[。！？])")
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_MARKER = re.compile(r"^[\s>#*•+|-]*(?:\d{1,2}[.)](?:\s+|$))?")
_MARKUP = re.compile(
    r"[*`]+|\[\^?\d+(?:, ?\d+)*\]|【[^】]{0,40}】|\(?\b(?:passages?|documents?|sources?|options?|steps?) \d+\b\)?", re.I
)
_LABEL = re.compile(r".*:|[^:]{1,40}: \S+(?: \S+){0,7}(?<![.!])|\S+(?: \S+){0,6}(?<![.!。])(?<=[\d)|])")
_QUESTION = re.compile(r"[?？؟]\W*$")
_ASKING = r"(?:would|shall|should|do|does|is|are|can|could|will|may|how|what|which|want|anything)\b"
_BEFORE_A_QUESTION = re.compile(rf"(?!{_ASKING}|if\b|to\b)(.{{12,}}?)(?:[,;.]| [-–—]) ?(?:and |so )?{_ASKING}", re.I)
_EXAMPLE = re.compile(
    r"\b(?:e\.g\.|for (?:example|instance)|such as|format|looks? like|ejemplo|exemple|z\. ?b\.)|例如", re.I
)
_OPENER = re.compile(
    r"(?:yes|no|sure|ok(?:ay)?|great|certainly|of course|absolutely|alright|perfect|hello|hi|well|oh|however|also"
    r"|unfortunately|thanks|thank you|(?:i'?m |i am )?sorry|no (?:problem|worries)|you're welcome|good news|currently"
    r"|additionally|(?:based on|according to) [^,]{1,60}|(?:thanks|thank you|(?:i'?m |i am )?sorry) (?:for"
    r"|about) [^,]{1,40})[,!.:]\s*|please (?:note|be aware|keep in mind|remember)(?: that|:|,) ",
    re.I,
)
_TURN = re.compile(r"[,;] (?:but|however,?|although|though) ", re.I)
_DOES_NOT_KNOW = re.compile(
    r"\b(?:i|we)(?:'m| am|'re| are| was| were)? (?:\w+ly |still )?(?:(?:do|did|could|can|have)(?: ?not|n?'t)|unable to"
    r"|not able to) (?:\w+ly )?(?:find|found|locate|know|see|have|answer|say|tell|provide|determine|confirm|access"
    r"|help|assist|give)\b|\bi(?:'m| am) not (?:sure|certain|aware)|\bi have no (?:\w+ )?(?:information|details|idea"
    r"|access)|^unable to answer|\b(?:documents?|passages?|sources?|context|texts?|articles?|information|data"
    r"|results?)(?: \w+){0,2} (?:do|does|did)(?: not|n't) (?:\w+ly )?(?:contain|mention|say|specify|provide|state"
    r"|include|cover|address|give)|\bno (?:\w+ )?(?:information|mention|details)\b|\bnot (?:\w+ly )?(?:mentioned"
    r"|specified|stated|provided) in\b",
    re.I,
)
_COURTESY = re.compile(
    r"(?:thank|you(?:'re| are) (?:very |most )?welcome|(?:i'?m |i am )?(?:so |very |really )?sorry|(?:i|we) apologi"
    r"|(?:my )?apologies|i (?:understand|appreciate|hope|wish|see\b)|hope |hello|hi\b|(?:good|great"
    r"|excellent) (?:question|choice|idea|point)|good (?:luck|morning|day|bye)|goodbye|bye|have an? \w+ |enjoy"
    r"|safe travels|take care|no (?:problem|worries)|(?:it(?:'s| was) )?my pleasure|welcome|(?:i|we)(?:'m| am|'d be"
    r"| would be|'re) (?:more than |always )?(?:happy|glad|here)|(?:glad|happy) to|please\b|kindly|let(?:'s| me| us)\b"
    r"|just let|feel free|if you (?:have|need|would|'d|want|wish|change|decide)\b.*\b(?:let (?:me|us)|free to|hesitate"
    r"|please|just ask|reach out|i can|i'll)|i(?:'ll| will| can| need| would need)\b|one moment|(?:to|once"
    r"|before) .{5,90}, (?:i|we|please)\b|(?:you (?:may|might) (?:want|wish|need) to|i(?:'d| would)? (?:recommend"
    r"|suggest)(?: that)?(?: you)?) (?:ask|contact|consult|check|reach)"
    r"|(?:that's|that is|what) an? (?:great|good|interesting))",
    re.I,
)


class Claim(NamedTuple):
    """`states` is what is left of the sentence to be borne out: nothing, where only its values are to be checked."""

    quote: str
    text: str  # without markup
    states: str
    values: Values


def sentences_of(text: str) -> Iterator[str]:
    """Exactly as written. Unlike a window's sentences, these are never cut within a value."""
    return filter(None, map(str.strip, _BREAK.split(text)))


def claims_of(reply: str) -> list[Claim]:
    claims = []
    for prose in _CODE_BLOCK.split(reply[:MAX_CHARACTERS]):
        for sentence in sentences_of(prose):
            text = " ".join(_MARKUP.sub("", _MARKER.sub("", sentence)).replace("’", "'").split())
            if _QUESTION.search(text):
                text = statement[1] if (statement := _BEFORE_A_QUESTION.match(text)) else ""
            clauses = [clause for clause in _TURN.split(text) if not _DOES_NOT_KNOW.search(clause)]
            values = values_in(_EXAMPLE.split("; ".join(clauses), maxsplit=1)[0])
            states = ", but ".join(filter(None, map(_stated, clauses)))
            if sentence.startswith("#") or _LABEL.fullmatch(text):
                states = ""
            if states or values:
                claims.append(Claim(sentence, text, states, values))
    return claims


def _stated(clause: str) -> str:
    start = 0
    while opener := _OPENER.match(clause, start):
        start = opener.end()
    rest = clause[start:]
    return "" if _COURTESY.match(rest) or not any(map(str.isalnum, rest)) else rest
