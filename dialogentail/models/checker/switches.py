"""Holds a claim against the fields of JSON that are true, false or null.

"The fare is refundable" has every word of ``"refundable": false``, so the words alone take it as borne out.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from dialogentail.models.checker.claims import Claim
from dialogentail.models.checker.evidence import Evidence, Index, per_index, words_of

_STATES = {"true": True, "yes": True, "false": False, "no": False, "null": None, "none": None}
_NEGATION = re.compile(
    r"\b(?:no|not|never|without|cannot|neither|nor|non|lacks?|lacking|un(?!der|it|i)\w{4,})\b|n't|\b(?:do|does|is"
    r"|are)nt\b",
    re.I,
)
_CONDITION = re.compile(r"\b(?:if|unless|whether|want|would|could|only|required?|need)\b", re.I)
_CLAUSE_END = re.compile(r";|\b(?:but|however|although|though|while|since|because)\b", re.I)
_OFFERED = r"(?:allowed|available|included|offered|permitted)\b"
_AFFIRMS = re.compile(
    rf"\b(?:is|are|has|have|offers?|serves?|includes?|allows?|provides?)(?: [\w-]+){{1,3}}|(?:\w+ ){{1,2}}(?:is"
    rf"|are) {_OFFERED}",
    re.I,
)
_DENIES = re.compile(
    rf"(?:\w+ ){{1,2}}(?:is|are)(?: not|n't) {_OFFERED}|(?:\b(?:no|not|non)|n't)(?:[ -](?!and\b|with\b)\w+){{1,3}}",
    re.I,
)
_FILLER = frozenset(words_of("offers serves allowed enabled available flag good"))


class Mismatch(NamedTuple):
    source_quote: str
    is_sure: bool  # A null says nothing either way, and to name a thing is not to say that it is so.


def mismatches(claim: Claim, evidence: Evidence) -> list[Mismatch]:
    """A key counts as the latest source has it, and only if all its records agree: the claim may be of any."""
    states: dict[frozenset[str], dict[bool | None, str]] = {}
    for index in evidence.given:
        states |= _switches(index)
    found = []
    for clause in _CLAUSE_END.split(claim.states) if states and not _CONDITION.search(claim.states) else ():
        said = set(words_of(clause))
        for words, ((state, quote), *others) in ((words, each.items()) for words, each in states.items()):
            if others or not words <= said:
                continue
            if not _NEGATION.search(clause):
                if not state:
                    found.append(Mismatch(quote, state is False and _says(_AFFIRMS, words, clause)))
            elif state and _says(_DENIES, words, clause):
                found.append(Mismatch(quote, True))
    return found


def _says(pattern: re.Pattern[str], words: frozenset[str], clause: str) -> bool:
    """Whether `pattern` is said of these very words, and not of something else in their clause."""
    return any(words <= set(words_of(match[0])) for match in pattern.finditer(clause))


@per_index
def _switches(index: Index) -> dict[frozenset[str], dict[bool | None, str]]:
    """By the words of each key, the states that it has, each with a quote."""
    states: dict[frozenset[str], dict[bool | None, str]] = defaultdict(dict)
    for field in index.fields:
        key, value = "".join(field.keys[-1:]).replace("_", " "), field.value.lower()
        if value in _STATES and (words := frozenset(words_of(key)) - _FILLER) and not _NEGATION.search(key):
            states[words][_STATES[value]] = index.text[field.start : field.end]
    return states
