"""Responses with their histories, from records, chat logs and response files."""

from dialogentail.formats.examples.options import ReadOptions
from dialogentail.formats.examples.reading import example_from_record, read_examples

__all__ = ["ReadOptions", "example_from_record", "read_examples"]
