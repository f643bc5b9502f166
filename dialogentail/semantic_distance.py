"""The 2019 toolkit's semantic distance."""

from dialogentail.compat.classes import SemanticDistance

__all__ = ["SemanticDistance"]
