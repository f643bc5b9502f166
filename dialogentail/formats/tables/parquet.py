"""Parquet files, read a batch of rows at a time."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dialogentail.errors import InputError
from dialogentail.formats.files import read_whole


def parquet_rows(stream: io.BufferedReader, name: str) -> tuple[list[str], Iterator[tuple[int, dict[str, Any]]]]:
    """The column names, and each row with its number from 1."""
    # Parquet's index is at its end, which a pipe or a gzip stream cannot jump to.
    on_disk = isinstance(stream.raw, io.BufferedReader) and stream.seekable()
    with _explaining_damage(name):
        source = stream if on_disk else pa.BufferReader(read_whole(stream, name))
        file = pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
    columns = [column for column in file.schema_arrow.names if not column.startswith("__index_level_")]

    def rows() -> Iterator[dict[str, Any]]:
        with _explaining_damage(name):
            for batch in file.iter_batches(batch_size=1024, columns=columns, use_threads=False):
                yield from batch.to_pylist()

    return columns, enumerate(rows(), start=1)


@contextmanager
def _explaining_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"is not a whole Parquet file ({error})", remedy="Get a whole copy", path=name) from error
