"""A comparison for people: one plain sentence, and tables."""

from collections.abc import Sequence
from functools import partial

from dialogentail.jobs.compare.results import Differences, Pair
from dialogentail.jobs.gates import AGAINST_A_BASELINE, Gate
from dialogentail.report.tables import Table
from dialogentail.report.wording import excerpt, format_count, format_p, format_score, listed_briefly, shorten
from dialogentail.scores.breakdowns import quote_spans
from dialogentail.stats.bootstrap import Interval

FEW_SYSTEMS = 4
"""Past this many, a terminal does not show every pair."""


def verdict(comparison: Differences, checks: Sequence[Gate]) -> str:
    """What broke more often, what the first metric says, any other regression, and what the means cannot show."""
    sentences = [_of_scores(comparison)] if comparison.pairs else []
    rises = [gate.message for gate in checks if gate.kind == "rise" and gate.outcome == "failed"]
    sentences = [*rises[: FEW_SYSTEMS - 1], *sentences]
    faults = [gate.message for gate in checks if gate.kind not in AGAINST_A_BASELINE and not gate.passed]
    if faults:
        rest = [f"{len(faults) - 3:,} more such checks fail"] if len(faults) > 4 else faults[3:]
        sentences.append(f"Note that {'; '.join([*faults[:3], *rest])}")
    return " ".join(f"{sentence}." for sentence in sentences) or "Fewer than two systems have scores."


def _of_scores(comparison: Differences) -> str:
    metric = comparison.pairs[0].metric
    pairs = [pair for pair in comparison.pairs if pair.metric == metric]
    sentence = _of_two(pairs[0], comparison.tie_margins[metric]) if len(pairs) == 1 else _of_many(comparison, pairs)
    for other in dict.fromkeys(pair.metric for pair in comparison.regressions if pair.metric != metric):
        names = [pair.candidate for pair in comparison.regressions if pair.metric == other]
        sentence += f"; on {other}, {listed_briefly(names)} fell behind the baseline"
    return sentence


def _of_two(pair: Pair, tie: float) -> str:
    names = f"{pair.candidate} and {pair.baseline}"
    if pair.interval is None or pair.p_holm is None:
        return f"There are too few conversations to tell {names} apart on {pair.metric}"
    claim = (
        f"There is no clear difference between {names}"
        if pair.outcome == "no clear difference"
        else f"{pair.candidate} is {pair.outcome} than {pair.baseline}"
    )
    shared = f"only {format_count(pair.shared, 'conversation')}" if pair.shared else "no conversation"
    basis = (
        f"over the {pair.shared:,} conversations that both answered"
        if pair.paired
        else f"unpaired, since they share {shared}"
    )
    p = format_p(pair.p_holm)
    signed = partial(format_score, tie=tie, signed=True)
    interval = f"{signed(pair.interval.low)} to {signed(pair.interval.high)}"
    evidence = f"95% interval {interval}, p {p.replace('<', '< ') if '<' in p else f'= {p}'}"
    return f"{claim} on {pair.metric}: {signed(pair.difference)} ({evidence}), {basis}"


def _of_many(comparison: Differences, pairs: list[Pair]) -> str:
    metric = pairs[0].metric
    means = [system for system in comparison.systems if system.metric == metric]
    pick = min if comparison.better[metric] == "lower" else max
    best = pick(means, key=lambda system: system.mean)
    top, above, below = (
        ("highest", "higher", "lower") if comparison.better[metric] == "neither" else ("best", "better", "worse")
    )
    rivals: dict[str, list[str]] = {f"clearly {above} than": [], "not clearly different from": [], f"{below} than": []}
    ahead, level, behind = rivals.values()
    for pair in pairs:
        if best.system in (pair.baseline, pair.candidate):
            is_candidate = pair.candidate == best.system
            rival = pair.baseline if is_candidate else pair.candidate
            if pair.outcome in (above, below):
                # The best mean can lose a pair, which counts only the conversations that both answered.
                (ahead if (pair.outcome == above) == is_candidate else behind).append(rival)
            else:
                level.append(rival)
    standing = ", but ".join(f"{relation} {listed_briefly(names)}" for relation, names in rivals.items() if names)
    unpaired = "" if all(pair.paired for pair in pairs) else "; some pairs share too few conversations and are unpaired"
    return f"{best.system} has the {top} mean {metric} ({format_score(best.mean)}), and is {standing}{unpaired}"


def score_tables(comparison: Differences, *, every_pair: bool = True) -> list[Table]:
    """The systems and their differences on each metric."""
    metrics = dict.fromkeys(mean.metric for mean in comparison.systems)
    tables = [table for m in metrics for table in (_systems(comparison, m), _differences(comparison, m, every_pair))]
    return [table for table in tables if table.rows]


def drop_tables(comparison: Differences, *, text_width: int, most: int | None = None) -> list[Table]:
    """Where each system fell furthest behind its baseline; with `most`, only those that most clearly did."""
    first = next(iter(comparison.better))
    pairs = [p for p in comparison.against_baselines if p.worst and (p.metric == first or p.outcome == "worse")]
    if most is not None:
        pairs = sorted((pair for pair in pairs if pair.outcome == "worse"), key=lambda pair: pair.p or 0)[:most]
    return [_drops(pair, comparison.tie_margins[pair.metric], text_width) for pair in pairs]


def _systems(comparison: Differences, metric: str) -> Table:
    means, tie = [mean for mean in comparison.systems if mean.metric == metric], comparison.tie_margins[metric]
    rows = [[m.system, format_score(m.mean, tie), _interval(m.interval, tie), m.scored, m.conversations] for m in means]
    nulls = listed_briefly([f"{mean.null:,} of {mean.system}" for mean in means if mean.null])
    note = f"Replies that could not be scored, and are left out: {nulls}." if nulls else ""
    return Table(f"Mean {metric}", ["system", "mean", "95% interval", "replies", "conversations"], rows, note)


def _differences(comparison: Differences, metric: str, every_pair: bool) -> Table:
    pairs = [p for p in (comparison.pairs if every_pair else comparison.against_baselines) if p.metric == metric]
    tie = comparison.tie_margins[metric]
    rows = [
        [
            f"{pair.candidate} vs {pair.baseline}",
            format_score(pair.difference, tie, signed=True),
            _interval(pair.interval, tie),
            None if pair.p_holm is None else format_p(pair.p_holm),
            pair.shared,
            f"{pair.wins}/{pair.ties}/{pair.losses}" if pair.shared else None,
            pair.outcome + ("" if pair.paired else " (unpaired)"),
        ]
        for pair in pairs
    ]
    notes = []
    if any(pair.paired for pair in pairs):
        notes.append("Paired over the shared conversations: those that both systems answered.")
    if not all(pair.paired for pair in pairs):
        notes.append("Unpaired systems share too few conversations, so all count, and topics may explain the gap.")
    if (tests := sum(pair.p is not None for pair in comparison.pairs)) > 1:
        notes.append(f"p is Holm-corrected for {tests:,} tests; the intervals are not.")
    if not every_pair:
        notes.append("Each system is shown against its baseline. --json and --report have every pair.")
    headers = ["pair", "difference", "95% interval", "p", "shared", "wins/ties/losses", "outcome"]
    return Table(f"Differences in {metric}", headers, rows, "\n".join(notes))


def _interval(interval: Interval | None, tie: float) -> str | None:
    return f"[{format_score(interval.low, tie)}, {format_score(interval.high, tie)}]" if interval else None


def _drops(pair: Pair, tie: float, width: int) -> Table:
    rows: list[list[object]] = []
    for drop in pair.worst:
        about = shorten(drop.last_turn or drop.conversation_id, width)
        reply = excerpt(
            drop.candidate_response, next(iter(quote_spans(drop.candidate_response, drop.quote)), None), width
        )
        rows.append(
            [about, pair.baseline, format_score(drop.baseline_score, tie), shorten(drop.baseline_response, width), ""]
        )
        rows.append(["", pair.candidate, format_score(drop.candidate_score, tie), reply, drop.reason or ""])
    headers = ["in answer to", "system", pair.metric, "reply", *["reason"] * any(drop.reason for drop in pair.worst)]
    title = f"Where {pair.candidate} fell furthest behind {pair.baseline} on {pair.metric}"
    return Table(title, headers, [row[: len(headers)] for row in rows])
