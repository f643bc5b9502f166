"""A comparison in one plain sentence."""

from dialogentail.jobs.compare.results import Comparison, Pair, direction
from dialogentail.report.wording import format_p, listed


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
    best = max(means, key=lambda system: direction(metric) * system.mean)
    rivals: dict[str, list[str]] = {"clearly better than": [], "not clearly different from": [], "worse than": []}
    ahead, level, behind = rivals.values()
    for pair in pairs:
        if best.system in (pair.baseline, pair.candidate):
            is_candidate = pair.candidate == best.system
            rival = pair.baseline if is_candidate else pair.candidate
            if pair.outcome in ("better", "worse"):
                # The best mean can lose a pair, which counts only the conversations that both answered.
                (ahead if (pair.outcome == "better") == is_candidate else behind).append(rival)
            else:
                level.append(rival)
    standing = ", but ".join(f"{relation} {listed(names)}" for relation, names in rivals.items() if names)
    unpaired = "" if all(pair.paired for pair in pairs) else "; some pairs share too few conversations and are unpaired"
    return f"{best.system} has the best mean {metric} ({best.mean:.3f}), and is {standing}{unpaired}"
