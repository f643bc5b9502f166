"""Responses with their histories, from records, chat logs, tools' exports and response files."""

from dialogentail.formats.examples.fields import Tally, Unanswered
from dialogentail.formats.examples.reading import (
    DEFAULT_OPTIONS,
    ReadOptions,
    example_from_record,
    read_examples,
    read_records,
)

__all__ = [
    "DEFAULT_OPTIONS",
    "ReadOptions",
    "Tally",
    "Unanswered",
    "example_from_record",
    "read_examples",
    "read_records",
]
