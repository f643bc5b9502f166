"""The 2019 toolkit's semantic distance."""

from dialogentail.paper.classes import SemanticDistance

__all__ = ["SemanticDistance"]
