"""What a candidate is held to that takes a baseline to know: no rise in what broke, no drop in a mean, no cut file."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dialogentail.jobs.compare.results import SIGNIFICANCE, Differences, Pair
from dialogentail.jobs.compare.systems import Systems
from dialogentail.jobs.gates import Gate, outcome
from dialogentail.report.wording import format_count, format_p, format_score, format_share, listed
from dialogentail.scores.breakdowns import Breakdowns, ending, only_greeted
from dialogentail.scores.conversations import ScoredReply
from dialogentail.stats.paired import Sample, difference
from dialogentail.stats.rises import rise_p_values

RISE_SIGNIFICANCE = 0.04
"""It leaves a little of 5% to the means, and still lets five new faults fail where there were none (p = 1/32)."""

_LEAST_COVERAGE = 0.5
_BROKEN, _REFUSED, _EMPTY, _IN_CALL = "broken replies", "refusals", "empty replies", "endings in a tool call"


@dataclass(frozen=True)
class Rivals:
    """A candidate and its baseline, and the gates between them."""

    systems: Systems
    breakdowns: Breakdowns
    candidate: str

    @property
    def baseline(self) -> str:
        return self.systems.baselines[self.candidate]

    def rise_gate(self, seed: int) -> Gate:
        level = RISE_SIGNIFICANCE / len(self.systems.baselines)
        before, after = self._counts(self.baseline), self._counts(self.candidate)
        if rises := _rises(before, after, level, seed):
            told = listed([f"{name} (from {old} to {new}, p {format_p(p)})" for name, old, new, p in rises])
            message = f"{self.candidate!r} has a clear rise over {self.baseline!r} in {told}"
            return Gate("rise", "failed", message, min(rise[-1] for rise in rises), level, self.candidate)
        if unjudged := [reply for reply in self._new_without_score() if reply.is_unjudged]:
            for reply in unjudged:
                after[reply.example.conversation_id].update([_BROKEN, "judged"])
            if _rises(before, after, level, seed):
                message = f"no judge could score {format_count(len(unjudged), 'new turn')} of {self.candidate!r}"
                return Gate("rise", "undecided", f"{message}, which could hide a rise", None, level, self.candidate)
        message = f"{self.candidate!r} has no clear rise in broken, refused or empty replies against {self.baseline!r}"
        return Gate("rise", "passed", message, None, level, self.candidate)

    def regression_gates(self, differences: Differences) -> Iterator[Gate]:
        pairs = {pair.metric: pair for pair in differences.against_baselines if pair.candidate == self.candidate}
        for metric, better in differences.better.items():
            if better != "neither":
                yield self._regression_gate(metric, pairs.get(metric), differences)

    def coverage_gate(self) -> Gate:
        """A cut file has under half as many conversations as its baseline, and most of them are the baseline's."""
        candidate, baseline, counts = self.candidate, self.baseline, self.breakdowns.by_system[self.candidate]
        theirs, ours = ({each.id for each in self.systems.conversations[name]} for name in (baseline, candidate))
        silent = counts.never_replied + counts.only_called
        shared, coverage = len(ours & theirs), (len(ours) + silent) / (len(theirs) or 1)
        is_cut = coverage < _LEAST_COVERAGE and 2 * shared > len(ours)
        message = f"{candidate!r} holds {shared:,} of the {format_count(len(theirs), 'conversation')} of {baseline!r}"
        more = {"of its own": len(ours) - shared, "with no reply": silent}
        message += "".join(f", and {count:,} {kind}" for kind, count in more.items() if count)
        message += ": its file seems cut short" * is_cut
        return Gate("coverage", outcome(not is_cut), message, coverage, _LEAST_COVERAGE, candidate)

    def _counts(self, system: str) -> dict[Hashable, Counter[str]]:
        """For each conversation, how often each thing happened, and the wholes that those are shares of."""
        counts: dict[Hashable, Counter[str]] = defaultdict(Counter)
        knows_endings = self.systems.know_endings
        for conversation in self.systems.conversations[system]:
            own = counts[conversation.id]
            own["conversations"] += 1
            for reply in conversation.replies:
                own.update({"turns": 1, "judged": reply.is_judged, _EMPTY: reply.is_empty, _REFUSED: reply.is_refusal})
                own.update({_BROKEN, *(f"`{each.reason}`" for each in reply.findings)} if reply.findings else ())
            if knows_endings and (end := ending(conversation)):
                own[_IN_CALL] += end.in_call
                own.update(["turns", _EMPTY] * only_greeted(conversation))
        whole = self.breakdowns.by_system[system]
        for what, count in ((_EMPTY, whole.never_replied), (_IN_CALL, whole.only_called)) * knows_endings:
            counts |= {(system, what, number): Counter([what, "turns", "conversations"]) for number in range(count)}
        return counts

    def _regression_gate(self, metric: str, pair: Pair | None, differences: Differences) -> Gate:
        candidate, baseline, limit = self.candidate, self.baseline, differences.min_drops[metric]
        if pair is None or pair.p is None:
            message = (
                f"there are too few conversations with a {metric} score to find a regression of {candidate!r} "
                f"against {baseline!r}: give each at least two"
            )
            return Gate("regression", "undecided", message, None, limit, candidate, metric)
        drop = -self.systems.table.specs[metric].sign * pair.difference
        failed = differences.is_regression(pair)
        message = f"{candidate!r} is not clearly worse than {baseline!r} on {metric}"
        if pair.outcome == "worse":
            message = f"{candidate!r} is worse than {baseline!r} on {metric}, by {format_score(drop)}"
            message += f", which is under the minimum drop of {limit:g}" * (not failed)
        if failed and any(metric in reply.excused for reply in self.systems.replies(candidate)):
            failed = self._drops(metric, differences, ())
            message += ", but only through reasons that are ignored" * (not failed)
        gate = Gate("regression", outcome(not failed), message, drop, limit, candidate, metric)
        unscored = [reply for reply in self._new_without_score() if metric in reply.unscored]
        tallies = {name: self.systems.table.summary.by_system[name][metric] for name in (candidate, baseline)}
        for system, tally in tallies.items():
            if tally.unscored > tally.scored or (
                system == candidate and unscored and self._drops(metric, differences, unscored)
            ):
                return gate.unless_passed_for_want_of(metric, tally, system)
        return gate

    def _drops(self, metric: str, differences: Differences, at_worst: Sequence[ScoredReply]) -> bool:
        """The test of the means once more, without the excused replies, and with the worst score for `at_worst`."""
        spec, tie = self.systems.table.specs[metric], differences.tie_margins[metric]
        before, after = (
            [
                (reply.scores[metric], reply.example.conversation_id)
                for reply in self.systems.scored(name, metric)
                if metric not in reply.excused
            ]
            for name in (self.baseline, self.candidate)
        )
        worst = self.systems.table.summary.overall[metric].worst_score(spec)
        after += [(worst, reply.example.conversation_id) for reply in at_worst]
        if not (before and after):
            return False
        old, new = (Sample.of(*zip(*side, strict=True)) for side in (before, after))
        tested = difference(old, new, tie)
        is_clear = tested.p is not None and tested.p < SIGNIFICANCE
        return is_clear and -spec.sign * tested.value > max(tie, differences.min_drops[metric] - tie)

    def _new_without_score(self) -> list[ScoredReply]:
        """A reply that the baseline gave word for word cannot have got worse, scored or not."""
        theirs = {
            (r.example.conversation_id, r.example.response) for r in self.systems.replies(self.baseline) if r.unscored
        }
        ours = (reply for reply in self.systems.replies(self.candidate) if reply.unscored)
        return [reply for reply in ours if (reply.example.conversation_id, reply.example.response) not in theirs]


def _rises(
    before: Mapping[Hashable, Counter[str]], after: Mapping[Hashable, Counter[str]], level: float, seed: int
) -> list[tuple[str, str, str, float]]:
    """Each share that clearly rose: its name, what it was, what it is, and p."""
    old, new = totals = [Counter[str](), Counter[str]()]
    for total, side in zip(totals, (before, after), strict=True):
        for counts in side.values():
            total.update(counts)
    wholes = {_BROKEN: "judged", _REFUSED: "judged", _EMPTY: "turns", _IN_CALL: "conversations"}
    wholes |= {name: "judged" for name, _ in (old + new).most_common() if name.startswith("`")}
    wholes = {name: whole for name, whole in wholes.items() if old[whole] and new[whole] and old[name] + new[name]}
    if not wholes:
        return []
    baseline, candidate = (
        {key: [(counts[name], counts[whole]) for name, whole in wholes.items()] for key, counts in side.items()}
        for side in (before, after)
    )
    p_values = rise_p_values(baseline, candidate, seed)
    return [
        (name, format_share(old[name] / old[whole]), format_share(new[name] / new[whole]), float(p))
        for (name, whole), p in zip(wholes.items(), p_values, strict=True)
        if p < level
    ]
