"""Does the reply make sense after its history? Our judges, which need no reference."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.metrics.base import MetricOptions, Row, part_names, parts
from dialogentail.models.fingerprint import precision_setting
from dialogentail.models.judge.folder import (
    JUDGE,
    LARGE_JUDGE,
    OPEN_JUDGE,
    SMALL_JUDGE,
    HeadsFolder,
    JudgeFolder,
    read_judge,
)

if TYPE_CHECKING:
    from dialogentail.models.judge.ensemble import Ensemble
    from dialogentail.models.judge.judge import Judge


class Coherence:
    """From 0 to 1, by a judge that reads the whole reply.

    ``<name>_reason`` names a fault that it is sure of, and ``<name>_quote`` is the passage that shows it.
    ``<name>_language`` is set for a reply that is not in English, and ``<name>_truncated`` past the limit of length.
    """

    def __init__(self, name: str, folder: HeadsFolder, options: MetricOptions) -> None:
        self._folder, self._options = folder, options
        self._name, self._parts = name, part_names(name, options.last_turns)
        self._details = tuple(f"{name}_{ending}" for ending in ("reason", "quote", "language", "truncated"))
        self.columns = (*self._parts, *self._details)
        self.settings = {"judge": folder.identity} | precision_setting(options.fast)

    def score(self, examples: Sequence[Example]) -> list[Row]:
        from dialogentail.models.judge.exchange import Exchange

        rows: list[Row] = [dict.fromkeys(self.columns) for _ in examples]
        if not (scorable := list(parts(examples, self._parts))):
            return rows
        exchanges = [
            Exchange.of(examples[index].history if part == self._name else [Turn(turns[0])], examples[index].response)
            for index, part, turns in scorable
        ]
        for (index, part, _), exchange, verdict in zip(scorable, exchanges, self._judge(exchanges), strict=True):
            rows[index][part] = verdict.score
            if part == self._name:
                details = verdict.reason, verdict.quote, verdict.language, int(exchange.truncated)
                rows[index].update(zip(self._details, details, strict=True))
        return rows

    @cached_property
    def _judge(self) -> "Judge":
        from dialogentail.models.judge.exchange import language_identifier

        with ThreadPoolExecutor(max_workers=1) as thread:
            thread.submit(language_identifier)  # its model unpacks while torch is imported
            from dialogentail.models.judge.judge import Judge

            return Judge.load(self._folder, self._options.device, self._options.fast)


class CrossEncoderCoherence:
    """From 0 to 1, by a judge of format 1, which reads the reply's opening.

    ``<name>_truncated`` is 1 where it did not read all of the reply, or of the turn that it answers.
    """

    revision = 1
    """Whatever revision was asked for: a folder of format 1 keeps the signature that it had."""

    def __init__(self, name: str, folder: JudgeFolder, options: MetricOptions) -> None:
        self._folder, self._options = folder, options
        self._name, self._parts = name, part_names(name, options.last_turns)
        self.columns = (*self._parts, f"{name}_truncated")
        self.settings = {"judge": self._folder.identity} | precision_setting(options.fast)

    def score(self, examples: Sequence[Example]) -> list[Row]:
        rows: list[Row] = [dict.fromkeys(self.columns) for _ in examples]
        if scorable := list(parts(examples, self._parts)):
            scores, cuts = self._ensemble.coherence([(turns, examples[index].response) for index, _, turns in scorable])
            for (index, part, _), score, was_cut in zip(scorable, scores.tolist(), cuts, strict=True):
                rows[index][part] = score
                if part == self._name:
                    rows[index][f"{part}_truncated"] = int(was_cut)
        return rows

    @cached_property
    def _ensemble(self) -> "Ensemble":
        from dialogentail.models.judge.ensemble import Ensemble

        return Ensemble(self._folder, self._options.device, self._options.fast)


def coherence(options: MetricOptions) -> Coherence | CrossEncoderCoherence:
    return _by("coherence", read_judge(options.coherence_model or JUDGE), options)


def coherence_open(options: MetricOptions) -> Coherence | CrossEncoderCoherence:
    return _by("coherence_open", read_judge(OPEN_JUDGE), options)


def first_revision(options: MetricOptions) -> CrossEncoderCoherence:
    if isinstance(folder := read_judge(options.coherence_model or SMALL_JUDGE), HeadsFolder):
        cause = "is a judge of format 2, which cannot give the scores of revision 1 of coherence"
        raise InputError(
            cause, remedy="Score the baseline again with it, or leave out --coherence_model", path=folder.path
        )
    return CrossEncoderCoherence("coherence", folder, options)


def coherence_v1(options: MetricOptions) -> CrossEncoderCoherence:
    """Always the one that ships, so that it can stand beside a user's own judge."""
    return CrossEncoderCoherence("coherence", JudgeFolder.read(SMALL_JUDGE), options)


def coherence_large(options: MetricOptions) -> CrossEncoderCoherence:
    return CrossEncoderCoherence("coherence_large", JudgeFolder.read(LARGE_JUDGE), options)


def _by(name: str, folder: JudgeFolder | HeadsFolder, options: MetricOptions) -> Coherence | CrossEncoderCoherence:
    if isinstance(folder, HeadsFolder):
        return Coherence(name, folder, options)
    return CrossEncoderCoherence(name, folder, options)
