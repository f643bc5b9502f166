"""The 2019 toolkit's entailment classes."""

from dialogentail.paper.classes import BertCoherence, ESIMCoherence

__all__ = ["BertCoherence", "ESIMCoherence"]
