"""The 2019 toolkit's semantic similarity."""

from dialogentail.paper.classes import SemanticSimilarity

__all__ = ["SemanticSimilarity"]
