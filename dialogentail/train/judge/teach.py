"""Teaches a judge from the labels of a report's page, and counts by cross-validation the errors that this removes.

It explains each error in the narrowest way that works: by a word or a sentence that the bot always uses, then by a
precedent for replies that mean the same. What is left tunes the quality head.
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dialogentail.datasets.rated import RatedSet
from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.logs.labels import Label, read_labels
from dialogentail.metrics import METRICS
from dialogentail.metrics.checks.reply import sentences
from dialogentail.metrics.corrections import Corrections, Precedents, phrase_of
from dialogentail.models.judge.judge import Evidence
from dialogentail.train.judge.adapt import FOLDS, split
from dialogentail.train.judge.learner import Learner

logger = logging.getLogger(__name__)

_MOST_CANDIDATES = 8  # sentences of a reply to try it without
_FEWEST_TO_DROP_A_CHECK = 5  # conversations, each with a false flag that no phrase explains
_ODD_WORD = re.compile(r"[{\[<][^{}\[\]<>\n]{1,40}[}\]>]+|[^\W\x00-\u024f]{2,20}")
_OF_ONE_KIND = ("no_answer", "stale", "off_topic")  # Which of these a stock reply gets depends on the turn before it.
_SAME_REPLY = 0.9  # as a cosine
_GOALS = {True: 0.2, False: 0.8}  # A label says on which side of 0.5 a reply is, and no more.


class Flag(NamedTuple):
    reason: str
    quote: str


@dataclass(frozen=True)
class Errors:
    false_flags: int
    misses: int

    @property
    def total(self) -> int:
        return self.false_flags + self.misses


@dataclass(frozen=True)
class Gain:
    """`after` pools the folds, each flagged by a judge that never saw its conversations."""

    folds: int
    sound: int
    broken: int
    before: Errors
    after: Errors

    @property
    def is_worth_it(self) -> bool:
        return self.after.total < self.before.total


class Teaching:
    def __init__(self, learner: Learner, data: RatedSet) -> None:
        self._learner, self._labels = learner, _usable_labels(data)

    def cross_validate(self, folds: int | None) -> Gain:
        labels = self._labels
        folds = folds or min(FOLDS, len({label.example.conversation_id for label in labels}))
        self._learner.forget()
        before = self._flags(label.example for label in labels)
        after: dict[int, Flag | None] = {}
        for training, held_out in split([label.example for label in labels], folds):
            self._teach([labels[row] for row in training])
            after.update(zip(held_out, self._flags(labels[row].example for row in held_out), strict=True))
        broken = sum(label.is_broken for label in labels)
        errors = _errors(labels, before), _errors(labels, [after[row] for row in range(len(labels))])
        return Gain(folds, len(labels) - broken, broken, *errors)

    def write(self, folder: Path, gain: Gain) -> Corrections:
        """The judge that all the labels teach; or, where they gain nothing, the one that it started from."""
        self._learner.forget()
        if gain.is_worth_it:
            self._teach(self._labels)
        self._learner.write(folder)
        return self._learner.corrections

    def _teach(self, labels: Sequence[Label]) -> None:
        learner = self._learner
        learner.forget()
        terms = self._terms(labels)  # Found first and added later, or they would hide the sentences that they are in.
        learner.corrections = replace(self._with_phrases(labels, fewest_uses=2), terms=terms)
        learner.corrections = self._without_wrong_checks(labels)
        learner.corrections = self._with_phrases(labels, fewest_uses=1)
        learner.corrections = self._with_precedents(labels)
        # A loop or a cut says nothing against the rest of a reply, which is what the quality head reads.
        rated = [label for label in labels if label.reason in (None, "other", *_OF_ONE_KIND)]
        learner.tune_quality([label.example for label in rated], [_GOALS[label.is_broken] for label in rated])

    def _flags(self, examples: Iterable[Example]) -> list[Flag | None]:
        found = ((row["coherence_reason"], row["coherence_quote"]) for row in self._learner.score(list(examples)))
        return [Flag(str(reason), str(quote)) if reason else None for reason, quote in found]

    def _terms(self, labels: Sequence[Label]) -> frozenset[str]:
        """Words such as ``{STOP}``, or a brand in another script, that an exact check trips over in any sentence."""
        known, found = self._learner.corrections, {True: set[str](), False: set[str]()}
        for example, is_broken, *_ in labels:
            fault = known.checked(example)[1]
            if fault and fault.reason in ("placeholder", "wrong_language"):
                for word in _ODD_WORD.findall(fault.quote)[:_MOST_CANDIDATES]:
                    if replace(known, terms=known.terms | {word}).checked(example)[1] is None:
                        found[is_broken].add(word)
        return known.terms | (found[False] - found[True])

    def _with_phrases(self, labels: Sequence[Label], fewest_uses: int) -> Corrections:
        """For each false flag, the commonest sentence without which it is gone; failing that, all that recur."""
        known, flags = self._learner.corrections, self._flags(label.example for label in labels)
        uses: dict[str, set[str]] = defaultdict(set)
        for example in (label.example for label in labels if not label.is_broken):
            for phrase in _phrases(example.response):
                uses[phrase].add(example.conversation_id)
        flagged = [(label, flag) for label, flag in zip(labels, flags, strict=True) if flag]
        blamed = Counter(phrase for label, flag in flagged if label.is_broken for phrase in _phrases(flag.quote)[:1])
        for example, flag in ((label.example, flag) for label, flag in flagged if not label.is_broken):
            candidates = [phrase for phrase in _phrases(example.response) if len(uses[phrase]) > blamed[phrase]]
            candidates.sort(key=lambda phrase: -len(uses[phrase]))
            recurring = [phrase for phrase in candidates if len(uses[phrase]) > 1]
            quoted = [phrase for phrase in candidates if fewest_uses == 1 and phrase in _phrases(flag.quote)]
            singles = list(dict.fromkeys([*recurring, *quoted]))[:_MOST_CANDIDATES]
            for phrases in ([], *([phrase] for phrase in singles), recurring):
                self._learner.corrections = trial = replace(known, phrases=known.phrases.union(phrases))
                if self._is_cleared(example, flag, known):
                    known = trial
                    break
        return known

    def _is_cleared(self, example: Example, flag: Flag, known: Corrections) -> bool:
        """An exact fault need only be gone, as a precedent can deal with what the networks then make of the reply."""
        if (fault := known.checked(example)[1]) and fault.reason == flag.reason:
            return self._learner.corrections.checked(example)[1] is None
        return self._flags([example]) == [None]

    def _without_wrong_checks(self, labels: Sequence[Label]) -> Corrections:
        """A bot that is meant to answer in JSON, say, trips a check with every reply and in new words each time."""
        known = self._learner.corrections
        wrong, right = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        for example, is_broken, reason, *_ in labels:
            if fault := known.checked(example)[1]:
                is_right = is_broken and reason in (fault.reason, None, "other")
                (right if is_right else wrong)[fault.reason].add(example.conversation_id)
        unheeded = {name for name in wrong if len(wrong[name]) >= max(_FEWEST_TO_DROP_A_CHECK, 4 * len(right[name]))}
        return replace(known, unheeded=known.unheeded | unheeded)

    def _with_precedents(self, labels: Sequence[Label]) -> Corrections:
        known = self._learner.corrections
        precedents = dict(known.precedents)
        for name, places, evidence in self._learner.evidence([label.example for label in labels]):
            new = _precedents([labels[place] for place in places], evidence)
            old = precedents.get(name)
            precedents[name] = Precedents(*map(np.concatenate, zip(old, new, strict=True))) if old else new
        return replace(known, precedents=precedents)


def _precedents(labels: Sequence[Label], evidence: Evidence) -> Precedents:
    columns = [*evidence.reasons, "quality"]
    votes, errors = np.zeros((len(labels), len(columns)), np.float32), np.zeros((len(labels), len(columns)), bool)
    conversations = np.array([label.example.conversation_id for label in labels])
    is_broken = np.array([label.is_broken for label in labels])
    for row, (label, verdict) in enumerate(zip(labels, evidence.verdicts(), strict=True)):
        if not label.is_broken:
            votes[row] = -1
            if verdict.reason:
                wrong = {reason for reason, margin in zip(columns, evidence.margins[row], strict=False) if margin > 0}
                wrong |= {*_OF_ONE_KIND, "quality"} if wrong.intersection(_OF_ONE_KIND) else set()
                errors[row] = [column in wrong for column in columns]
        elif reason := label.reason if label.reason in columns else verdict.reason or "no_answer":
            votes[row] = [column in (reason, "quality") for column in columns]
            # What is wrong with a loop, or an answer to another question, is not in its meaning. In a canned one it is.
            is_same = evidence.meanings @ evidence.meanings[row] > _SAME_REPLY
            is_canned = label.reason == "no_answer" or len(set(conversations[is_same & is_broken])) > 1
            errors[row] = (votes[row] > 0) & (verdict.reason is None and is_canned)
    return Precedents(evidence.meanings.astype(np.float32), votes, errors)


def _phrases(text: str) -> list[str]:
    return list(dict.fromkeys(phrase_of(sentence[0]) for sentence in sentences(text)))


def _errors(labels: Sequence[Label], flags: Sequence[Flag | None]) -> Errors:
    wrong = Counter(label.is_broken for label, flag in zip(labels, flags, strict=True) if label.is_broken != bool(flag))
    return Errors(false_flags=wrong[False], misses=wrong[True])


def _usable_labels(data: RatedSet) -> list[Label]:
    """Not the faults that another metric names, such as a contradiction, which this judge cannot see."""
    others = {reason for spec in METRICS.values() for reason in spec.reasons} - {*METRICS["coherence"].reasons}
    labels = [
        label
        for label in read_labels(data.examples, data.name)
        if label.example.response.strip() and label.reason not in others
    ]
    if left_out := len(data.examples) - len(labels):
        logger.info("Left out %d of the rows: unlabelled, empty, or with a fault that another metric names.", left_out)
    if (count := len({label.example.conversation_id for label in labels})) < 2:
        cause = f"has usable labels in {count} conversations, and it takes two to test what they teach"
        raise InputError(cause, remedy="Label replies of more conversations", path=data.name)
    return labels
