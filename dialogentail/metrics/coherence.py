"""Does the reply make sense after its history? Our judges, which need no reference."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics.base import NON_COMMERCIAL, MetricOptions, Row, part_names, parts
from dialogentail.metrics.checks import Fault
from dialogentail.metrics.corrections import Corrections
from dialogentail.models.fingerprint import precision_setting
from dialogentail.models.judge.exchange import Exchange, is_mostly_english, other_languages
from dialogentail.models.judge.folder import (
    JUDGE,
    LARGE_JUDGE,
    SMALL_JUDGE,
    HeadsFolder,
    JudgeFolder,
    read_judge,
)
from dialogentail.models.language import language_identifier, language_of

if TYPE_CHECKING:
    from dialogentail.models.judge.ensemble import Ensemble
    from dialogentail.models.judge.judge import Judge, Verdict


class Coherence:
    """From 0 to 1, by the exact checks and a judge that reads the whole reply.

    ``<name>_reason`` names a fault that it is sure of, and ``<name>_quote`` is the passage that shows it.
    ``<name>_refused`` is 1 for a refusal, ``<name>_language`` is set for a reply that is not in English, and
    ``<name>_truncated`` is 1 past the limit of length.
    """

    _REMEMBERED: int | None = 4096  # passages, at 3 kB each: a chat scored turn by turn sends its history every time

    def __init__(self, name: str, folder: HeadsFolder, options: MetricOptions) -> None:
        self._folder, self._multilingual, self._options = folder, folder.multilingual, options
        self._name, self._parts = name, part_names(name, options.last_turns)
        # A folder of format 2 keeps the numbers that it had: it has no exact checks, and takes all for English.
        self._is_old = folder.version == 2
        endings = ("reason", "quote", *(() if self._is_old else ("refused",)), "language", "truncated")
        self._details = {ending: f"{name}_{ending}" for ending in endings}
        self.columns = (*self._parts, *self._details.values())
        self.settings = folder.settings | precision_setting(options.fast)
        self.terms = NON_COMMERCIAL if folder.builds_on_v1 else None
        self.corrections = Corrections.read(folder.path)
        self._judges: dict[str, Judge] = {}
        if self._is_old:
            self.revision, self.reads = 2, ()

    def score(self, examples: Sequence[Example]) -> list[Row]:
        rows: list[Row] = [dict.fromkeys(self.columns) for _ in examples]
        cells, exchanges, faults = [], [], []
        whole, *by_turn = self._parts
        for row, example in zip(rows, examples, strict=True):
            if not example.response.strip():
                continue
            shown, fault = self._checked(example)
            single_turns = ([Turn(turn.content)] for turn in reversed(shown.history))
            for part, history in ((whole, shown.history), *zip(by_turn, single_turns, strict=False)):
                cells.append((row, part, example))
                exchanges.append(Exchange.of(history, shown.response, shown.system_prompt))
                faults.append(fault if part == whole else None)
        verdicts = self._verdicts(exchanges, faults)
        for (row, part, example), exchange, verdict in zip(cells, exchanges, verdicts, strict=True):
            row[part] = verdict.score if verdict else None
            if part == whole and (verdict or exchange.prompt):
                self._add_details(row, example, exchange, verdict)
        return rows

    def judge_name(self, exchange: Exchange) -> str:
        """``english``, ``multilingual``, or ``none`` where there is no prompt or no judge of the language."""
        if not exchange.prompt:
            return "none"
        if not (self._multilingual and (languages := other_languages(exchange))):
            return "english"
        if not languages.isdisjoint(self._multilingual.languages):
            return "multilingual"
        return "english" if is_mostly_english(exchange) else "none"

    def judge(self, name: str) -> "Judge":
        """Each is loaded when a reply first needs it."""
        if name not in self._judges:
            folder = self._folder if name == "english" else self._multilingual
            assert folder, "judge_name never names a judge that the folder lacks"
            with ThreadPoolExecutor(max_workers=1) as thread:
                thread.submit(language_identifier)  # its model unpacks while torch is imported
                from dialogentail.models.judge.judge import Judge

                self._judges[name] = Judge.load(folder, self._options.device, self._options.fast, self._REMEMBERED)
        return self._judges[name]

    def _checked(self, example: Example) -> tuple[Example, Fault | None]:
        """What the networks are to read of it, and what the exact checks find."""
        return (example, None) if self._is_old else self.corrections.checked(example)

    def _verdicts(self, exchanges: Sequence[Exchange], faults: Sequence[Fault | None]) -> list["Verdict | None"]:
        places: dict[str, list[int]] = defaultdict(list)
        for place, exchange in enumerate(exchanges):
            places[self.judge_name(exchange)].append(place)
        verdicts = {place: _by_fault_alone(faults[place]) for place in places.pop("none", ())}
        for name, some in places.items():
            evidence = self.judge(name).evidence([exchanges[at] for at in some], [faults[at] for at in some])
            verdicts.update(zip(some, self.corrections.moved(name, evidence).verdicts(), strict=True))
        return [verdicts[place] for place in range(len(exchanges))]

    def _add_details(self, row: Row, example: Example, exchange: Exchange, verdict: "Verdict | None") -> None:
        column, language = self._details, language_of(exchange.reply)
        row[column["language"]] = language if language != "en" and language in other_languages(exchange) else None
        row[column["truncated"]] = int(exchange.truncated)
        if verdict:
            row[column["reason"]], row[column["quote"]] = verdict.reason, self.corrections.exact(verdict.quote, example)
            if verdict.refused is not None:
                row[column["refused"]] = int(verdict.refused)


def _by_fault_alone(fault: Fault | None) -> "Verdict | None":
    if not fault:
        return None
    from dialogentail.models.judge.judge import Verdict

    return Verdict.of_fault(fault)


class CrossEncoderCoherence:
    """From 0 to 1, by a judge of format 1, which reads the reply's opening.

    ``<name>_truncated`` is 1 where it did not read all of the reply, or of the turn that it answers.
    """

    revision = 1
    """A folder of format 1 keeps the numbers that it had."""
    reads = ()
    terms = NON_COMMERCIAL
    """Such a folder does not say what it learned from, and the recipe's default is not permissive."""

    def __init__(self, name: str, folder: JudgeFolder, options: MetricOptions) -> None:
        self._folder, self._options = folder, options
        self._name, self._parts = name, part_names(name, options.last_turns)
        self.columns = (*self._parts, f"{name}_truncated")
        self.settings = folder.settings | precision_setting(options.fast)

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
    """Always the one that ships, so that it can stand beside a user's own judge."""
    return _by("coherence_open", read_judge(JUDGE), options)


def coherence_v1(options: MetricOptions) -> CrossEncoderCoherence:
    return CrossEncoderCoherence("coherence", JudgeFolder.read(SMALL_JUDGE), options)


def coherence_large(options: MetricOptions) -> CrossEncoderCoherence:
    return CrossEncoderCoherence("coherence_large", JudgeFolder.read(LARGE_JUDGE), options)


def _by(name: str, folder: JudgeFolder | HeadsFolder, options: MetricOptions) -> Coherence | CrossEncoderCoherence:
    if isinstance(folder, HeadsFolder):
        return Coherence(name, folder, options)
    return CrossEncoderCoherence(name, folder, options)
