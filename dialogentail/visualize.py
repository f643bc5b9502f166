"""The 2019 toolkit's plots."""

from dialogentail.compat.plot import plot

__all__ = ["plot"]
