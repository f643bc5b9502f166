"""The 2019 toolkit's semantic similarity."""

from dialogentail.compat.classes import SemanticSimilarity

__all__ = ["SemanticSimilarity"]
