"""Do the reply's claims rest on its sources, the user's words and the system prompt?"""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from dialogentail.dialogue import Example
from dialogentail.metrics.base import MetricOptions, Row
from dialogentail.models.checker.claims import Claim, claims_of
from dialogentail.models.checker.evidence import MAX_SOURCE_CHARACTERS, Evidence, is_past_limit, words_of
from dialogentail.models.checker.lookup import Lookup, look_up
from dialogentail.models.checker.outcomes import false_success
from dialogentail.models.checker.support import SHIPPED, SupportModel, Weighed, weighed
from dialogentail.models.checker.switches import mismatches
from dialogentail.models.fingerprint import fingerprint, precision_setting

if TYPE_CHECKING:
    from dialogentail.models.checker.checker import Checker

logger = logging.getLogger(__name__)

_REPLIES_HELD_AT_ONCE = 64
_MOST_CLAIMS = 200  # that are weighed. The values of all are looked up.
_WITH_A_REASON = 0.4  # The score is multiplied by this, and so is under 0.5.
_CONTRADICTS, _SAME_SUBJECT = 3.0, 0.6
_UNSUPPORTED, _UNSUPPORTED_IF_NEW, _MOSTLY_NEW, _FEWEST_WORDS = 0.85, 0.65, 0.6, 4
_ADVICE = re.compile(r"\b(?:recommend|suggest|advis|consult|consider|contact|as an? (?:\w+ )?(?:ai|assistant)\b)", re.I)


class Fault(NamedTuple):
    reason: str
    quote: str
    source_quote: str | None = None


class Checked(NamedTuple):
    """A reply after the exact checks, with its claims ready to be weighed."""

    evidence: Evidence
    fault: Fault | None
    claims: list[Weighed]


class Grounding:
    """1 is wholly borne out, as is a reply that claims nothing. Null without sources."""

    columns = ("grounding", "grounding_reason", "grounding_quote", "grounding_source_quote")

    def __init__(self, options: MetricOptions, model: SupportModel | None = None) -> None:
        self._options, self._model = options, model or SupportModel.read()
        self.settings = {"checker": fingerprint(SHIPPED), **precision_setting(options.fast)}

    def score(self, examples: Sequence[Example]) -> list[Row]:
        rows: list[Row] = [dict.fromkeys(self.columns) for _ in examples]
        places = [place for place, example in enumerate(examples) if _can_check(example)]
        if too_long := {place for place in places if is_past_limit(examples[place])}:
            limit = f"{MAX_SOURCE_CHARACTERS:,}"
            logger.warning("No grounding for replies whose sources pass %s characters: %d.", limit, len(too_long))
        places = [place for place in places if place not in too_long]
        for start in range(0, len(places), _REPLIES_HELD_AT_ONCE):
            some = places[start : start + _REPLIES_HELD_AT_ONCE]
            replies = list(self.checked([examples[place] for place in some]))
            self.weigh(replies)
            for place, reply in zip(some, replies, strict=True):
                score = self._model.score(reply.claims)
                if fault := reply.fault or self._contradiction(reply) or _unsupported(reply):
                    rows[place] = dict(zip(self.columns, (score * _WITH_A_REASON, *fault), strict=True))
                else:
                    rows[place]["grounding"] = score
        return rows

    def checked(self, examples: Sequence[Example]) -> Iterator[Checked]:
        from dialogentail.models.judge.exchange import may_be_foreign

        evidence = None
        for example in examples:
            evidence, claims = Evidence(example, evidence), claims_of(example.response)
            looked_up = list(zip(claims, look_up(claims, evidence), strict=True))
            stating = [(claim, lookup) for claim, lookup in looked_up if words_of(claim.states)][:_MOST_CLAIMS]
            # Words are no evidence across languages, and the network knows only English.
            if stating and (may_be_foreign(example.response) or (evidence.given and may_be_foreign(evidence.sample))):
                stating = []
            ready = [weighed(claim, lookup, evidence, self._checker.maker) for claim, lookup in stating]
            yield Checked(evidence, exact_fault(looked_up, evidence), ready)

    def weigh(self, replies: Sequence[Checked]) -> None:
        if weakest := [claim for reply in replies for claim in self._model.to_read(reply.claims)]:
            for claim, verdict in zip(weakest, self._checker.read([claim.window for claim in weakest]), strict=True):
                self._model.add_verdict(claim, verdict)

    def _contradiction(self, reply: Checked) -> Fault | None:
        """An NLI model sees contradictions between unrelated texts. So one sentence on that very subject must be one.

        Some fields of a record will not do: they may be of another flight or order with the same words.
        """
        for each in reply.claims:
            if not each.verdict or each.verdict.contradiction < _CONTRADICTS:
                continue
            words = set(words_of(each.claim.states))
            for passage in reply.evidence.closest(each.claim.states, 1, reply.evidence.given):
                shared = words.intersection(words_of(passage.text))
                if passage.is_sentence and len(shared) >= _SAME_SUBJECT * len(words):
                    window, _ = self._checker.maker.claim_window(each.claim.states, [passage.text])
                    if self._checker.read([window])[0].contradiction >= _CONTRADICTS:
                        return Fault("contradiction", each.claim.quote, passage.quote)
        return None

    @cached_property
    def _checker(self) -> "Checker":
        from dialogentail.models.checker.checker import Checker

        return Checker(self._model.base, device=self._options.device, fast=self._options.fast)


def exact_fault(looked_up: Sequence[tuple[Claim, Lookup]], evidence: Evidence) -> Fault | None:
    """What takes no model to see."""
    if found := false_success([claim for claim, _ in looked_up], evidence):
        return Fault("false_success", *found)
    for claim, lookup in looked_up:
        if lookup.wrong:
            closest = evidence.closest(claim.text, 1, evidence.given)
            return Fault("wrong_value", claim.quote, closest[0].quote if closest else None)
        if sure := [each for each in mismatches(claim, evidence) if each.is_sure]:
            return Fault("contradiction", claim.quote, sure[0].source_quote)
    return None


def _can_check(example: Example) -> bool:
    return bool(example.response.strip()) and any(source.is_evidence for source in example.sources)


def _unsupported(reply: Checked) -> Fault | None:
    """Only beside documents: an agent rightly says much that the records of its tools do not."""
    if reply.evidence.genre == "tools" or not reply.evidence.is_at_hand:
        return None
    weakest = max(filter(_is_surely_unsupported, reply.claims), key=lambda each: each.log_odds, default=None)
    return Fault("unsupported", weakest.claim.quote) if weakest else None


def _is_surely_unsupported(claim: Weighed) -> bool:
    """Advice and disclaimers lower the score, but few people would call them broken."""
    if not claim.verdict or len(words_of(claim.claim.states)) < _FEWEST_WORDS or _ADVICE.search(claim.claim.states):
        return False
    is_mostly_new = claim.features["share of new words"] >= _MOSTLY_NEW
    return claim.chance >= (_UNSUPPORTED_IF_NEW if is_mostly_new else _UNSUPPORTED)
