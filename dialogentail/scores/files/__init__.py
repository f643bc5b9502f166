"""Score files: one row for each response, as JSON lines, JSON, CSV, TSV or Parquet.

Every row carries its signatures and the format's version, so they outlive sorting, filtering and concatenating.
"""

from dialogentail.scores.files.reading import read_scores
from dialogentail.scores.files.writing import write_records, write_scores

__all__ = ["read_scores", "write_records", "write_scores"]
