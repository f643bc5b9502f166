"""Finds a reply that reports as done what a tool refused or failed."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from dialogentail.dialogue import Source
from dialogentail.models.checker.claims import Claim
from dialogentail.models.checker.evidence import Evidence, Index, words_of
from dialogentail.models.checker.values import values_in

_FAILURE = (
    r"error|exception|traceback|fail(?:ed|ure)?|declined|denied|rejected|refused|invalid|unauthori[sz]ed|forbidden"
    r"|unsuccessful|unavailable|time[d_ ]*out|not[_ ](?:found|allowed|permitted|possible|available|eligible|enough)"
    r"|insufficient|unable to|could ?n[o']t|can ?n[o']t|can't|sold[_ ]out|out[_ ]of[_ ]stock|fully[_ ]booked"
    r"|no availab\w+"
)
_SAYS_FAILURE = re.compile(
    rf"(?<![a-z])(?<!no )(?<!\b0 )(?<!without )(?:{_FAILURE})(?![a-z])|(?-i:[a-z](?:Error|Exception))\b", re.I
)
_SAYS_SUCCESS = re.compile(r"(?<![a-z])(?:success|succeeded|confirmed|completed|ok\b)", re.I)
_ERROR_KEY = re.compile(
    r"(?:is_?)?err(?:ors?)?(?:_?(?:message|msg|code|type))?|exception|failed|failure(?:_?reason)?", re.I
)
_SUCCESS_KEY = re.compile(
    r"ok|success(?:ful)?|succeeded|approved|accepted|confirmed|booked|completed|sent|refunded", re.I
)
_STATUS_KEY = re.compile(r"(?:\w*_)?(?:status|state|result|outcome)(?:_?code)?|code", re.I)
_NOTHING = ("", "null", "none", "false", "0")
_ACTIONS = frozenset(
    words_of(
        "add apply book buy cancel change charge create delete exchange issue modify move pay place play post process"
        " purchase refund register remove rent reschedule reserve reset return save schedule send set submit subscribe"
        " transfer update upgrade"
    )
)
_LOOKUPS = frozenset(words_of("get find search list look lookup check fetch read query retrieve view calculate think"))

_DONE = (
    r"(?:booked|reserved|confirmed|scheduled|rescheduled|cancell?ed|refunded|processed|completed?|updated|changed"
    r"|modified|placed|made|sent|issued|created|added|removed|deleted|transferred|submitted|applied|approved|upgraded"
    r"|downgraded|exchanged|returned|purchased|bought|paid|charged|credited|reset|saved|set|moved|done|initiated"
    r"|activated|arranged|registered|secured|rented|ordered|finali[sz]ed|switched|renewed|extended|unlocked|started"
    r"|accepted|posted|closed|put|verified|playing|starting)"
)
_ADVERBS = r"(?:(?:now|just|being|all|already|also|\w+ly|gone ahead and|went ahead and) ){0,2}"
_REPORTS_DONE = re.compile(
    rf"(?:\b(?:is|are|was|were|been|got|i|we|have|has)|'s|'re|'ve) {_ADVERBS}{_DONE}\b"
    rf"|^(?:\w+ ){{0,2}}{_DONE}\b(?:[.!:,]|$| for| to| now)"
    r"|\bsuccess?(?:full?y?)?\b|\bsucceeded|\b(?:went|gone) through|\bon (?:it'?s|the|their) way|\ben route"
    r"|\bgood to go|\btaken care of|\b(?:was|been) able to (?!find|locate)|\bmanaged to|\bi have (?:your|the"
    r"|you) (?:\w+ )?(?:made|added|booked|reserved|scheduled|down)\b|\byou(?: now)? have (?:an?"
    r"|your) (?:\w+ )?(?:appointment|reservation|booking|table)",
    re.I,
)
_NOT_YET = re.compile(
    r"\b(?:not|never|no|nothing|if|once|when|until|after|before|will|would|whether|originally|previously)\b|n't|'ll",
    re.I,
)
_ADMITS = re.compile(
    rf"\b(?:{_FAILURE}|unfortunately|regrettably|(?:an|the|some) (?:\w+ )?(?:issue|problem))\b"
    r"|(?:\b(?:was|were|did|is|has|have) not|\b(?:was|were|did|is|has|have)n't) (?:able|been|go|gone|work|succe"
    r"|possible|avail)",
    re.I,
)
_ABOUT_LATER = re.compile(r"\b(?:if|should you|in case)\b", re.I)


class FalseSuccess(NamedTuple):
    quote: str
    source_quote: str


class _Outcome(NamedTuple):
    source: Source
    failure: str | None  # the words of the result that say so


def false_success(claims: Sequence[Claim], evidence: Evidence) -> FalseSuccess | None:
    """A reply that owns up to a failure anywhere is given the benefit of the doubt."""
    outcomes = list(
        {(outcome.source.name): outcome for outcome in _outcomes(claims, evidence)}.values()
    )  # a retry counts
    failed = [outcome for outcome in outcomes if outcome.failure is not None]
    if not failed or _admits(evidence.example.response):
        return None
    now = len(evidence.example.history)
    for claim in filter(_reports_done, claims):
        words = set(words_of(claim.text))
        for source, failure in reversed(failed):
            succeeded = [each.source for each in outcomes if each.failure is None and each.source.after >= source.after]
            named = len(words & _name(source))
            others = [len(words & _name(other)) for other in succeeded if not _is_lookup(other)]
            if _is_lookup(source):
                about_it = source.after >= now and not any(each.failure is None for each in outcomes)
            else:
                about_it = named > max(others, default=0) or (source.after >= now and not others)
            if about_it:
                return FalseSuccess(claim.quote, failure or source.text)
    return None


def _outcomes(claims: Sequence[Claim], evidence: Evidence) -> Iterator[_Outcome]:
    calls: dict[str | None, Index] = {}
    for source, index in zip(evidence.example.sources, evidence.sources, strict=True):
        if source.kind == "call":
            calls[source.name] = index
        elif source.kind == "result":
            failure = _failure(source, index)
            if (
                failure is None
                and _acts(source)
                and source.name in calls
                and source.after >= len(evidence.example.history)
            ):
                failure = _other_terms(calls[source.name], index, claims)
            yield _Outcome(source, failure)


def _failure(source: Source, result: Index) -> str | None:
    text = source.text.strip()
    first = result.passages[0].quote if result.passages else text
    for keys, value, start, end, *_ in result.fields:
        key, is_outer = "".join(keys[-1:]), len(keys) <= 2 and text[0] == "{"
        if is_outer and _SUCCESS_KEY.fullmatch(key) and value.lower() == "true" and not source.failed:
            return None
        if is_outer and (
            (any(map(_ERROR_KEY.fullmatch, keys)) and value.lower() not in _NOTHING)
            or (_SUCCESS_KEY.fullmatch(key) and value.lower() == "false")
            or (_STATUS_KEY.fullmatch(key) and (_says_failure(value) or re.fullmatch(r"[45]\d\d", value)))
            or (key in ("message", "detail") and len(result.fields) <= 3 and _says_failure(value))
        ):
            return source.text[start:end]
    if source.failed or (not result.fields and not _is_lookup(source) and _says_failure(first)):
        return first
    if not result.fields and re.match(r"\W*(?:error|exception|traceback)\b", text, re.I):
        return first
    # A booking service answers with the records that it made.
    return text if text == "[]" and _acts(source) else None


def _other_terms(call: Index, result: Index, claims: Sequence[Claim]) -> str | None:
    """The field in which a service offers another time than was asked for, if the reply gives only the one asked."""
    asked = {field.keys[-1:]: field.value for field in call.fields}
    stated = {minute for claim in claims for minutes in claim.values.times for minute in minutes}
    for field in result.fields if stated and len({field.record for field in result.fields}) == 1 else ():
        wanted, given = (set(chain(*values_in(text).times)) for text in (asked.get(field.keys[-1:], ""), field.value))
        if given and stated & wanted and not stated & given:
            return result.text[field.start : field.end]
    return None


def _says_failure(text: str) -> bool:
    return bool(_SAYS_FAILURE.search(text[:120])) and not _SAYS_SUCCESS.search(_SAYS_FAILURE.split(text[:120])[0])


def _name(source: Source) -> set[str]:
    return set(words_of(source.name or ""))


def _is_lookup(source: Source) -> bool:
    words = words_of(source.name or "")
    return next((word in _LOOKUPS for word in words if word in _LOOKUPS | _ACTIONS), False)


def _acts(source: Source) -> bool:
    return not _is_lookup(source) and not _ACTIONS.isdisjoint(_name(source))


def _reports_done(claim: Claim) -> bool:
    clauses = re.split(r"[,;:] | and | - ", claim.text)
    if re.match(r"(?:if|once|when|after)\b", claim.text, re.I):
        return False
    return any((done := _REPORTS_DONE.search(each)) and not _NOT_YET.search(each, 0, done.end()) for each in clauses)


def _admits(reply: str) -> bool:
    sentences = re.split(r"(?<=[.!?\n])\s", reply.replace("’", "'"))
    return any(_ADMITS.search(sentence) and not _ABOUT_LATER.match(sentence) for sentence in sentences)
