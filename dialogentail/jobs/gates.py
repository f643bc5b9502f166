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
from dialogentail.report.tables import Table
from dialogentail.report.wording import format_count, format_share, printable
from dialogentail.scores import MAX_EMPTY, WORST_SHOWN
from dialogentail.scores.breakdowns import Breakdowns, ReplyCounts

logger = logging.getLogger(__name__)

Kind = Literal["minimum", "regression", "coverage", "empty", "breakdowns"]
Outcome = Literal["passed", "failed", "undecided"]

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

    def unless_unscored(self, metric: str, counts: ReplyCounts, system: str | None) -> "Gate":
        """A pass shows nothing if `metric` failed on most of the replies, as when a judge's answers are unreadable."""
        unscored, scorable = counts.unscored[metric], counts.scorable[metric]
        if not self.passed or 2 * unscored <= scorable:
            return self
        message = (
            f"{metric} gave no score to {unscored:,} of {scorable:,} replies of {subject(system)}: too many to gate"
        )
        return replace(self, outcome="undecided", message=message)

    def to_dict(self) -> dict[str, Any]:
        is_minimum = self.kind == "minimum"
        released = {"minimum": self.limit if is_minimum else None, "mean": self.value if is_minimum else None}
        return {**vars(self), "passed": self.passed, **released}


def outcome(passed: bool) -> Outcome:
    return "passed" if passed else "failed"


@dataclass(frozen=True, kw_only=True)
class GateSettings(JobSettings):
    """What `score` and `compare` share. Any gate brings the one on empty replies with it."""

    max_empty: float | None = None
    max_breakdowns: float | None = None
    by_system: bool = False
    junit: StrPath | None = None
    report: StrPath | None = None
    worst: int = WORST_SHOWN

    @property
    def is_gated(self) -> bool:
        return self.max_empty is not None or self.max_breakdowns is not None

    def require_a_gate(self, **flags: object) -> None:
        for flag, given in flags.items():
            if given and not self.is_gated:
                remedy = "Add --fail_under to score, --fail_on_regression to compare, or --max_breakdowns to either"
                raise InputError(f"--{flag} needs a gate", remedy=remedy)

    def require_a_judge(self, judges: Sequence[str]) -> None:
        if self.max_breakdowns is not None and not judges:
            remedy = "Add coherence to --metrics. Scores that were stored without reasons must be scored again"
            raise InputError("--max_breakdowns needs a judge that gives reasons, and this run has none", remedy=remedy)

    def reply_gates(self, counts: ReplyCounts, system: str | None, judges: Sequence[str]) -> Iterator[Gate]:
        """The gates that need no baseline and no particular metric."""
        yield _empty_gate(counts, system, MAX_EMPTY if self.max_empty is None else self.max_empty)
        if self.max_breakdowns is not None:
            gate = _breakdowns_gate(counts, system, self.max_breakdowns)
            for judge in judges:
                gate = gate.unless_unscored(judge, counts, system)
            yield gate


@dataclass(frozen=True, kw_only=True)
class GatedResult:
    gates: list[Gate]
    breakdowns: Breakdowns

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.gates)

    def failures(self) -> list[str]:
        """Why the release does not pass, if it does not."""
        return [str(gate) for gate in self.gates if not gate.passed]

    def conclude(self) -> int:
        """Tell how the gates went, and give the exit status: 1 if one failed, or else 2 if one is undecided."""
        passes = [str(gate) for gate in self.gates if gate.passed]
        for line in passes if len(passes) <= _MOST_PASSES_TOLD else [f"Passed: {len(passes):,} gates."]:
            logger.warning("%s", printable(line))
        for line in self.failures():
            logger.error("%s", printable(line))
        return 0 if self.passed else 1 if any(gate.outcome == "failed" for gate in self.gates) else 2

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
    return _share_gate("empty", f"{subject(system)} {did}", count, whole, unit, limit, system)


def _breakdowns_gate(counts: ReplyCounts, system: str | None, limit: float) -> Gate:
    if not counts.judged:
        return Gate("breakdowns", "failed", f"no reply of {subject(system)} could be judged", None, limit, system)
    commonest = ", ".join(f"{count:,} {reason}" for reason, count in counts.reasons.most_common(3))
    did = f"{subject(system)} broke down in"
    return _share_gate("breakdowns", did, counts.broken, counts.replies, "turn", limit, system, commonest)


def _share_gate(
    kind: Kind, did: str, count: int, whole: int, unit: str, limit: float, system: str | None, detail: str = ""
) -> Gate:
    share = count / whole
    aside = ": ".join(filter(None, [format_share(share), detail]))
    relation = "within" if share <= limit else "over"
    message = f"{did} {count:,} of {format_count(whole, unit)} ({aside}), {relation} the limit of {100 * limit:g}%"
    return Gate(kind, outcome(share <= limit), message, share, limit, system)
