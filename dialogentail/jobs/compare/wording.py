"""A comparison for people: one plain sentence, and tables."""

from dialogentail.jobs.compare.results import Comparison, Pair
from dialogentail.report.tables import Table
from dialogentail.report.wording import format_interval, format_p, listed, shorten


def verdict(comparison: Comparison) -> str:
    """What the first metric says, and any regression that this leaves unsaid."""
    metric = comparison.pairs[0].metric
    pairs = [pair for pair in comparison.pairs if pair.metric == metric]
    sentence = _of_two(pairs[0]) if len(pairs) == 1 else _of_many(comparison, pairs)
    for other in dict.fromkeys(pair.metric for pair in comparison.regressions if pair.metric != metric):
        names = [pair.candidate for pair in comparison.regressions if pair.metric == other]
        sentence += f"; on {other}, {listed(names)} fell behind the baseline"
    return f"{sentence}."


def _of_two(pair: Pair) -> str:
    names = f"{pair.candidate} and {pair.baseline}"
    if pair.interval is None or pair.p_holm is None:
        return f"There are too few conversations to tell {names} apart on {pair.metric}"
    claim = (
        f"There is no clear difference between {names}"
        if pair.outcome == "no clear difference"
        else f"{pair.candidate} is {pair.outcome} than {pair.baseline}"
    )
    basis = (
        f"over the {pair.shared:,} conversations that both answered"
        if pair.paired
        else f"unpaired, since they share {'only one' if pair.shared else 'no'} conversation"
    )
    p = format_p(pair.p_holm)
    interval = f"{pair.interval.low:+z.3f} to {pair.interval.high:+z.3f}"
    evidence = f"95% interval {interval}, p {p.replace('<', '< ') if '<' in p else f'= {p}'}"
    return f"{claim} on {pair.metric}: {pair.difference:+z.3f} ({evidence}), {basis}"


def _of_many(comparison: Comparison, pairs: list[Pair]) -> str:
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
    standing = ", but ".join(f"{relation} {listed(names)}" for relation, names in rivals.items() if names)
    unpaired = "" if all(pair.paired for pair in pairs) else "; some pairs share too few conversations and are unpaired"
    return f"{best.system} has the {top} mean {metric} ({best.mean:.3f}), and is {standing}{unpaired}"


def comparison_tables(comparison: Comparison, *, text_width: int) -> list[Table]:
    """The systems and their differences on each metric, then where each fell furthest behind the baseline."""
    metrics = list(dict.fromkeys(pair.metric for pair in comparison.pairs))
    tables = [table for metric in metrics for table in (_systems(comparison, metric), _differences(comparison, metric))]
    shown = [pair for pair in comparison.against_baselines if pair.metric == metrics[0] or pair.outcome == "worse"]
    return tables + [_drops(pair, text_width) for pair in shown if pair.worst]


def _systems(comparison: Comparison, metric: str) -> Table:
    means = [mean for mean in comparison.systems if mean.metric == metric]
    rows = [[m.system, m.mean, format_interval(m.interval), m.scored, m.conversations] for m in means]
    nulls = ", ".join(f"{mean.null:,} of {mean.system}" for mean in means if mean.null)
    note = f"Replies that could not be scored, and are left out: {nulls}." if nulls else ""
    return Table(f"Mean {metric}", ["system", "mean", "95% interval", "replies", "conversations"], rows, note)


def _differences(comparison: Comparison, metric: str) -> Table:
    pairs = [pair for pair in comparison.pairs if pair.metric == metric]
    rows = [
        [
            f"{pair.candidate} vs {pair.baseline}",
            f"{pair.difference:+z.3f}",
            format_interval(pair.interval),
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
        notes.append("Unpaired systems share fewer than two conversations, so their topics may explain the gap.")
    if (tests := sum(pair.p is not None for pair in comparison.pairs)) > 1:
        notes.append(f"p is Holm-corrected for {tests} tests; the intervals are not.")
    headers = ["pair", "difference", "95% interval", "p", "shared", "wins/ties/losses", "outcome"]
    return Table(f"Differences in {metric}", headers, rows, "\n".join(notes))


def _drops(pair: Pair, width: int) -> Table:
    rows: list[list[object]] = []
    for drop in pair.worst:
        about = shorten(drop.last_turn or drop.conversation_id, width)
        rows.append([about, pair.baseline, drop.baseline_score, shorten(drop.baseline_response, width)])
        rows.append(["", pair.candidate, drop.candidate_score, shorten(drop.candidate_response, width)])
    title = f"Where {pair.candidate} fell furthest behind {pair.baseline} on {pair.metric}"
    return Table(title, ["in answer to", "system", pair.metric, "reply"], rows)
