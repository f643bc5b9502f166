"""Gates: the checks that a release must pass. The exit status, the JSON, the page and JUnit XML all show these."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal
from xml.etree import ElementTree

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, write_text
from dialogentail.jobs.settings import JobSettings
from dialogentail.metrics import MetricSpec, check_reasons
from dialogentail.report.tables import Table
from dialogentail.report.wording import format_count, format_share, printable
from dialogentail.scores import MAX_CANNED, MAX_EMPTY, MAX_REFUSALS, WORST_SHOWN
from dialogentail.scores.breakdowns import Breakdowns, ReplyCounts
from dialogentail.scores.summary import Tally

logger = logging.getLogger(__name__)

Kind = Literal["minimum", "rise", "regression", "coverage", "empty", "breakdowns", "refusals", "canned"]
Outcome = Literal["passed", "failed", "undecided"]

AGAINST_A_BASELINE = ("rise", "regression")
"""The gates of ``--fail_on_regression``."""

_MOST_PASSES_TOLD = 10


@dataclass(frozen=True)
class Gate:
    """One check of `value` against `limit`, for one `system` or for all rows. `message` is a lower-case clause."""

    kind: Kind
    outcome: Outcome
    message: str
    value: float | None
    limit: float
    system: str | None = None
    metric: str | None = None

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    def __str__(self) -> str:
        return f"{self.outcome.capitalize()}: {self.message}."

    def unless_passed_for_want_of(self, metric: str, tally: Tally, system: str | None) -> "Gate":
        """For a gate that the replies with no score could have failed, as when a judge's answers are unreadable."""
        if not self.passed:
            return self
        replies = f"{tally.unscored:,} of {tally.scored + tally.unscored:,} replies of {subject(system)}"
        return replace(self, outcome="undecided", message=f"{metric} gave no score to {replies}: too many to gate")

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "passed": self.passed}


def outcome(passed: bool) -> Outcome:
    return "passed" if passed else "failed"


@dataclass(frozen=True, kw_only=True)
class GateSettings(JobSettings):
    """What `score` and `compare` share. Any gate brings those on empty, refused and canned replies with it."""

    max_empty: float | None = None
    max_breakdowns: float | None = None
    max_refusals: float | None = None
    max_canned: float | None = None
    ignore_reasons: Sequence[str] = ()
    by_system: bool = False
    junit: StrPath | None = None
    report: StrPath | None = None
    worst: int = WORST_SHOWN

    @property
    def is_gated(self) -> bool:
        return any(
            limit is not None for limit in (self.max_empty, self.max_breakdowns, self.max_refusals, self.max_canned)
        )

    def require_a_gate(self, **flags: object) -> None:
        for flag, given in flags.items():
            if given and not self.is_gated:
                remedy = "Add --fail_under to score, --fail_on_regression to compare, or --max_breakdowns to either"
                raise InputError(f"--{flag} needs a gate", remedy=remedy)

    def require_a_judge(self, judges: Sequence[MetricSpec]) -> None:
        flags = {
            "max_breakdowns": self.max_breakdowns,
            "max_refusals": self.max_refusals,
            "ignore_reasons": self.ignore_reasons or None,
        }
        if not judges and (flag := next((flag for flag, value in flags.items() if value is not None), None)):
            remedy = "Add coherence to --metrics. Scores that were stored without reasons must be scored again"
            raise InputError(f"--{flag} needs a judge that gives reasons, and this run has none", remedy=remedy)
        check_reasons(self.ignore_reasons, judges)

    def require_a_direction(self, specs: Sequence[MetricSpec]) -> None:
        """Refuse metrics on which a gate that was asked for could never fail."""

    def reply_gates(self, counts: ReplyCounts, system: str | None, breakdowns: Breakdowns) -> Iterator[Gate]:
        """The gates that need no baseline and no particular metric."""
        yield _empty_gate(counts, system, MAX_EMPTY if self.max_empty is None else self.max_empty)
        if self.max_breakdowns is not None:
            yield _breakdowns_gate(counts, system, self.max_breakdowns)
        if breakdowns.marks_refusals:
            limit = MAX_REFUSALS if self.max_refusals is None else self.max_refusals
            did = f"{subject(system)} refused in"
            yield _share_gate("refusals", did, counts.refused, counts.judged, "judged turn", limit, system)
        elif self.max_refusals is not None:
            raise InputError("--max_refusals needs a judge that marks refusals", remedy="Add coherence to --metrics")
        limit = MAX_CANNED if self.max_canned is None else self.max_canned
        did = f"{subject(system)} gave one canned answer in"
        yield _share_gate("canned", did, counts.answers.canned, counts.replies, "turn", limit, system)


@dataclass(frozen=True, kw_only=True, repr=False)
class GatedResult:
    gates: list[Gate]
    breakdowns: Breakdowns

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.gates)

    @property
    def status(self) -> int:
        """1 if a gate failed, or else 2 if one is undecided."""
        return 0 if self.passed else 1 if any(gate.outcome == "failed" for gate in self.gates) else 2

    def failures(self) -> list[str]:
        """Why the release does not pass, if it does not."""
        return [str(gate) for gate in self.gates if not gate.passed]

    def conclude(self) -> int:
        """Tell how the gates went, and give the exit status."""
        passes = [str(gate) for gate in self.gates if gate.passed]
        for line in passes if len(passes) <= _MOST_PASSES_TOLD else [f"Passed: {len(passes):,} gates."]:
            logger.warning("%s", printable(line))
        for line in self.failures():
            logger.error("%s", printable(line))
        return self.status

    def gate_sections(self) -> list[str | Table]:
        """The outcome in a line, and what did not pass, for whoever sees only stdout."""
        if not self.gates:
            return []
        rows = [[gate.outcome, gate.message] for gate in self.gates if not gate.passed]
        word = {0: "passed", 1: "failed", 2: "undecided"}[self.status]
        return [Table(f"Verdict: {word}", ["outcome", "check"], rows)]

    def gate_tables(self) -> list[Table]:
        rows = [[gate.outcome, gate.message] for gate in sorted(self.gates, key=lambda gate: gate.passed)]
        return [Table("Gates", ["outcome", "check"], rows)] if rows else []

    def write_junit(self, path: StrPath, suite_name: str) -> None:
        """A test case for each gate, in the XML that CI systems show as test results."""
        outcomes = Counter(gate.outcome for gate in self.gates)
        totals = {
            "tests": str(len(self.gates)),
            "failures": str(outcomes["failed"]),
            "errors": str(outcomes["undecided"]),
        }
        root = ElementTree.Element("testsuites", totals)
        suite = ElementTree.SubElement(root, "testsuite", totals, name=suite_name)
        for gate in self.gates:
            name = printable(" ".join(filter(None, [gate.system and f"{gate.system}:", gate.kind, gate.metric])))
            case = ElementTree.SubElement(suite, "testcase", classname=suite_name, name=name)
            tag = {"passed": "system-out", "failed": "failure", "undecided": "error"}[gate.outcome]
            told = ElementTree.SubElement(case, tag, {} if gate.passed else {"message": printable(gate.message)})
            told.text = printable(str(gate))
        ElementTree.indent(root)
        write_text(path, f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n')
        logger.info("Wrote the gates to %s", path)


def subject(system: str | None) -> str:
    return "the bot" if system is None else repr(system)


def _empty_gate(counts: ReplyCounts, system: str | None, limit: float) -> Gate:
    count, whole, unit = counts.silence
    if not whole:
        return Gate("empty", "failed", "there are no replies", None, limit, system)
    did = "said nothing in" if unit == "turn" else "left unanswered"
    missing = counts.missing_turns if unit == "turn" else counts.missing_conversations
    detail = f"{missing:,} of the baseline's script missing" * bool(missing)
    return _share_gate("empty", f"{subject(system)} {did}", count, whole, unit, limit, system, detail)


def _breakdowns_gate(counts: ReplyCounts, system: str | None, limit: float) -> Gate:
    if not (counts.judged or counts.unjudged):
        return Gate("breakdowns", "failed", f"no reply of {subject(system)} could be judged", None, limit, system)
    commonest = ", ".join(f"{count:,} {reason}" for reason, count in counts.reasons.most_common(3))
    did = f"{subject(system)} broke down in"
    gate = _share_gate("breakdowns", did, counts.broken, counts.judged, "turn", limit, system, commonest)
    due = counts.judged + counts.unjudged
    if gate.passed and (counts.broken + counts.unjudged) / due > limit:
        message = (
            f"the judges gave no score to {counts.unjudged:,} of {due:,} replies of {subject(system)}: too many to gate"
        )
        return replace(gate, outcome="undecided", message=message)
    return gate


def _share_gate(
    kind: Kind, did: str, count: int, whole: int, unit: str, limit: float, system: str | None, detail: str = ""
) -> Gate:
    share = count / (whole or 1)
    aside = ": ".join(filter(None, [format_share(share), detail]))
    relation = "within" if share <= limit else "over"
    message = f"{did} {count:,} of {format_count(whole, unit)} ({aside}), {relation} the limit of {100 * limit:g}%"
    return Gate(kind, outcome(share <= limit), message, share, limit, system)
