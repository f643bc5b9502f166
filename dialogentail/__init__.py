"""Score whether a reply makes sense in its conversation."""

from dialogentail.version import __version__

__all__ = ["__version__"]
