"""The metrics to run when none is named."""

from dialogentail.metrics import DEFAULT_METRICS
from dialogentail.metrics.base import MetricOptions


def default_metrics(options: MetricOptions) -> tuple[str, ...]:
    """Those whose model the user chose, so that the choice is never silently unused; or else the usual ones."""
    chosen = {
        "coherence": options.coherence_model,
        "entailment": options.entailment_model or options.esim_model,
        "consistency": options.consistency_model,
        "semantic_similarity": options.embedding or options.dull_responses,
    }
    return tuple(metric for metric, model in chosen.items() if model) or DEFAULT_METRICS
