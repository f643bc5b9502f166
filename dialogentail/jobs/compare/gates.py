"""What a candidate is held to that takes a baseline to know: no regression, no cut file, no turn left unanswered."""

from collections.abc import Iterator, Sequence

from dialogentail.io.score_cells import UNANSWERED_TURN, Record
from dialogentail.jobs.compare.results import Comparison, Pair
from dialogentail.jobs.compare.systems import Systems
from dialogentail.jobs.gates import Gate, outcome
from dialogentail.logs.messages import USER, fingerprint
from dialogentail.logs.unanswered import turn_number
from dialogentail.report.wording import format_count, format_score
from dialogentail.scores.breakdowns import Breakdowns, is_empty, only_greeted
from dialogentail.scores.table import row_example, row_history

_LEAST_COVERAGE = 0.5


def regression_gates(comparison: Comparison, breakdowns: Breakdowns, candidate: str) -> Iterator[Gate]:
    pairs = {pair.metric: pair for pair in comparison.against_baselines if pair.candidate == candidate}
    for metric, better in comparison.better.items():
        if better != "neither":
            gate = _regression_gate(comparison, pairs.get(metric), candidate, metric)
            for system in (candidate, comparison.baselines[candidate]):
                gate = gate.unless_unscored(metric, breakdowns.by_system[system], system)
            yield gate


def _regression_gate(comparison: Comparison, pair: Pair | None, candidate: str, metric: str) -> Gate:
    baseline, limit = comparison.baselines[candidate], comparison.min_drops[metric]
    if pair is None or pair.p is None:
        message = (
            f"there are too few conversations with a {metric} score to find a regression of {candidate!r} "
            f"against {baseline!r}: give each at least two"
        )
        return Gate("regression", "undecided", message, None, limit, candidate, metric)
    drop = pair.difference if comparison.better[metric] == "lower" else -pair.difference
    passed = not comparison.is_regression(pair)
    message = f"{candidate!r} is not clearly worse than {baseline!r} on {metric}"
    if pair.outcome == "worse":
        message = f"{candidate!r} is worse than {baseline!r} on {metric}, by {format_score(drop)}"
        message += f", which is under the minimum drop of {limit:g}" * passed
    return Gate("regression", outcome(passed), message, drop, limit, candidate, metric)


def coverage_gate(systems: Systems, candidate: str, never_replied: int) -> Gate:
    """A cut file has under half as many conversations as its baseline, and most of them are the baseline's."""
    baseline = systems.baselines[candidate]
    theirs, ours = ({row["conversation_id"] for row in systems.rows[name]} for name in (baseline, candidate))
    shared, coverage = len(ours & theirs), (len(ours) + never_replied) / (len(theirs) or 1)
    is_cut = coverage < _LEAST_COVERAGE and 2 * shared > len(ours)
    message = f"{candidate!r} holds {shared:,} of the {format_count(len(theirs), 'conversation')} of {baseline!r}"
    more = {"of its own": len(ours) - shared, "with no reply": never_replied}
    message += "".join(f", and {count:,} {kind}" for kind, count in more.items() if count)
    message += ": its file seems cut short" * is_cut
    return Gate("coverage", outcome(not is_cut), message, coverage, _LEAST_COVERAGE, candidate)


def count_stopped(baseline: Sequence[Record], candidate: Sequence[Record], metrics: Sequence[str]) -> int:
    """How many of the candidate's conversations end on a turn of the user's that the baseline answered."""
    if not (open_ends := _open_ends(candidate)):
        return 0
    answered: dict[str, int] = {}
    scripts = set()
    lengths = {asked for _, asked in open_ends}
    for row, asked in _user_turns(baseline):
        if not is_empty(row, metrics):
            answered[row["conversation_id"]] = max(asked, answered.get(row["conversation_id"], 0))
            if asked in lengths:  # a log without ids is named by all that the user said, which here is less
                scripts.add(fingerprint([turn.content for turn in row_example(row).history if turn.role == USER]))
    left_open = set(_open_ends(baseline))
    return sum(
        (answered.get(conversation, 0) >= asked or conversation in scripts) and (conversation, asked) not in left_open
        for conversation, asked in open_ends
    )


def _user_turns(rows: Sequence[Record]) -> Iterator[tuple[Record, int]]:
    """Each row, with how often the user had spoken. Turn numbers would not match: a bot may send several messages."""
    replies: dict[str, set[int]] = {}
    for row in sorted(rows, key=lambda row: turn_number(row.get("turn")) or 0):
        if (turn := turn_number(row.get("turn"))) is None:
            yield row, (len(row_history(row)) + 1) // 2
        else:
            (own_turns := replies.setdefault(row["conversation_id"], set())).add(turn)
            yield row, turn + 1 - len(own_turns)


def _open_ends(rows: Sequence[Record]) -> list[tuple[str, int]]:
    """Each conversation that ends on the user's turn and is not yet counted, with how often the user spoke."""
    return [
        (row["conversation_id"], asked + last - (turn_number(row.get("turn")) or 0))
        for row, asked in _user_turns(rows)
        if (last := turn_number(row.get(UNANSWERED_TURN))) is not None and not only_greeted(row)
    ]
