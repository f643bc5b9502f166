"""ROUGE (Lin 2004), with the numbers and the printed text of ROUGE-1.5.5."""

from dialogentail.scorers.rouge.evaluation import Estimate, MetricResult, Results, evaluate
from dialogentail.scorers.rouge.scorer import Score, score
from dialogentail.scorers.rouge.settings import Settings

__all__ = ["Estimate", "MetricResult", "Results", "Score", "Settings", "evaluate", "score"]
