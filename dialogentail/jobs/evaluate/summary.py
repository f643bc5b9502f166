"""An evaluation in two sentences: what was evaluated, and what came of it."""

from dialogentail.jobs.evaluate.results import Agreement, Results
from dialogentail.metrics import LOWER_IS_BETTER
from dialogentail.report.wording import format_count, format_estimate
from dialogentail.stats.bootstrap import Mean
from dialogentail.stats.correlation import Correlation


def heading(results: Results) -> str:
    counts = [
        (results.responses, "response"),
        (len(results.systems), "system"),
        (results.conversations, "conversation"),
    ]
    text = f"{results.data}: {', '.join(format_count(*count) for count in counts)}"
    if not (agreement := results.agreement):
        return f"{text}; no ratings, so no correlations"
    scale = f"{agreement.scale.low:g} to {agreement.scale.high:g}"
    assumed = " (assumed; see --rating_scale)" if agreement.scale_assumed else ""
    return f"{text}; {agreement.n:,} with {agreement.source} ratings from {scale}{assumed}"


def verdict(results: Results) -> str:
    """The metric that agrees best with the ratings or, without any, the span of the first metric's means."""
    agreement = results.agreement
    text = (agreement and _best_column(agreement)) or _span(results, results.metrics[0])
    if agreement and agreement.model_labelled:
        text += " Model-labelled ratings are no evidence of quality."
    return text


def _best_column(agreement: Agreement) -> str | None:
    found = {name: each.spearman for name, each in agreement.turn_level.items() if isinstance(each, Correlation)}
    if not found:
        return None
    best = max(found, key=lambda name: found[name].value * (-1 if name.startswith(tuple(LOWER_IS_BETTER)) else 1))
    claim = "comes closest to" if len(found) > 1 else "against"
    spearman = format_estimate(found[best].value, found[best].interval)
    return f"{best} {claim} the {agreement.source} ratings: Spearman {spearman}."


def _span(results: Results, metric: str) -> str:
    means = [mean.value for group in results.systems.values() if isinstance(mean := group.means[metric], Mean)]
    if not means:
        return f"No response could be scored for {metric}."
    if min(means) == max(means):
        return f"Mean {metric}: {means[0]:.3f}."
    return f"Mean {metric} runs from {min(means):.3f} to {max(means):.3f} across the systems."
