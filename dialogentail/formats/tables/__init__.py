"""Tables as people save them: CSV, TSV, Excel and Parquet."""

from dialogentail.formats.tables.reading import read_table

__all__ = ["read_table"]
