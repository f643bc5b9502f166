"""The metrics, one module each."""

from collections.abc import Callable
from pkgutil import resolve_name

from dialogentail.errors import InputError
from dialogentail.metrics.base import Metric, MetricOptions

# Classes are named, not imported, so that listing the metrics does not load torch.
METRICS = {
    "coherence": "coherence:Coherence",
    "coherence_large": "coherence:CoherenceLarge",
    "entailment": "entailment:Entailment",
    "consistency": "consistency:Consistency",
    "semantic_similarity": "semantic:Similarity",
    "semantic_distance": "semantic:Distance",
    "average": "word_level:Average",
    "greedy": "word_level:Greedy",
    "extrema": "word_level:Extrema",
    "bleu": "bleu:Bleu",
    "rouge_l": "rouge_l:RougeL",
    "length": "length:Length",
}
DEFAULT_METRICS = ("coherence",)
LOWER_IS_BETTER = frozenset({"semantic_distance"})


def create_metric(name: str, options: MetricOptions) -> Metric:
    if name not in METRICS:
        raise InputError(f"there is no metric named {name!r}", remedy=f"Choose from {', '.join(METRICS)}")
    build: Callable[[MetricOptions], Metric] = resolve_name(f"{__name__}.{METRICS[name]}")
    return build(options)
