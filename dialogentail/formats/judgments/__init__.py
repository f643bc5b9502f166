"""Human ratings in a file of their own, and joining them to the responses."""

from dialogentail.formats.judgments.joining import Judgment
from dialogentail.formats.judgments.reading import join_judgments, read_judgments

__all__ = ["Judgment", "join_judgments", "read_judgments"]
