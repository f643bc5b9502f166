"""Tables as people save them: CSV, TSV, Excel and Parquet."""

from dialogentail.formats.tables.reading import has_two_names, read_table

__all__ = ["has_two_names", "read_table"]
