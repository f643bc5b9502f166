import gzip
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.errors import InputError
from dialogentail.io.files import cache_dir
from dialogentail.io.vectors import read_vectors
from dialogentail.models import word_vectors
from dialogentail.models.word_vectors import vectors_in_file

VECTORS = {"cat": [0.5, -1.25, 2.125], "café": [1.0, 0.0, -3.5], "3": [0.25, 0.25, 8.0], "#": [7.0, 1.5, -0.125]}


def glove(vectors, end="\n"):
    return "".join(" ".join([word, *(f"{x:.6f}" for x in row)]) + end for word, row in vectors.items()).encode()


def header(vectors):
    return f"{len(vectors)} {len(next(iter(vectors.values())))}\n".encode()


def binary(vectors, end=b"\n"):
    return header(vectors) + b"".join(
        w.encode() + b" " + np.array(v, "<f4").tobytes() + end for w, v in vectors.items()
    )


LAYOUTS = {
    "glove": glove,
    "word2vec text": lambda vectors: header(vectors) + glove(vectors),
    "fasttext": lambda vectors: header(vectors) + glove(vectors, end=" \n"),
    "binary": binary,
    "binary without line ends": lambda vectors: binary(vectors, end=b""),
    "gzipped glove": lambda vectors: gzip.compress(glove(vectors)),
    "gzipped binary": lambda vectors: gzip.compress(binary(vectors)),
}


def read(folder, content):
    (folder / "vectors").write_bytes(content)
    return {word: vector.tolist() for word, vector in read_vectors(folder / "vectors")}


@pytest.mark.parametrize("layout", LAYOUTS)
@given(
    vectors=st.dictionaries(
        st.text("abé猫.#19", min_size=1, max_size=6),
        st.lists(st.integers(-640, 640).map(lambda n: n / 64), min_size=4, max_size=4),
        min_size=1,
        max_size=6,
    )
)
def test_every_layout_reads_back_what_was_written(tmp_path_factory, layout, vectors):
    assert read(tmp_path_factory.getbasetemp(), LAYOUTS[layout](vectors)) == vectors


@pytest.mark.parametrize(
    "content",
    [
        glove(VECTORS, end="\r\n"),
        glove(VECTORS) + b"\n \n",
        glove(VECTORS).rstrip(),
        glove(VECTORS).replace(b" ", b"\t"),
        glove(VECTORS).decode().encode("cp1252"),
        *(LAYOUTS["fasttext"](VECTORS).decode().encode(encoding) for encoding in ("utf-8-sig", "utf-16")),
    ],
    ids=["crlf", "blank lines", "no last line end", "tabs", "windows-1252", "bom", "utf-16"],
)
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, content):
    assert read(tmp_path, content) == VECTORS


def test_a_word_may_hold_spaces(tmp_path):
    vectors = VECTORS | {". . .": [1.0, 2.0, 3.0], "\xa0": [3.0, 2.0, 1.0]}
    assert read(tmp_path, glove(vectors)) == vectors


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_cut_anywhere_is_an_error_that_names_it(tmp_path, layout):
    content = LAYOUTS[layout](VECTORS)
    for size in range(len(content) // 3, len(content) - 2):
        if layout == "glove" and b"\n" in content[size - 1 : size + 1]:
            continue  # Whole lines without a header are a smaller file.
        with pytest.raises(InputError) as error:
            read(tmp_path, content[:size])
        assert error.value.path == str(tmp_path / "vectors")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no vectors"),
        (b"a 1 2\nb 1 2 3\n", ":2: expected a word and 2 numbers, found 4 fields"),
        (b"a 1 2\nb 1,5 2\n", ":2: '1,5' is not a number"),
        (b"a 1 2\nb nan 2\n", ":2: the vector of 'b' holds NaN"),
        (b"3 2\na 1 2\nb 1 2\n", "holds 2 vectors but its first line announces 3"),
        (b"2 3\na 1 2\nb 1 2\n", ":2: expected a word and 3 numbers"),
        (b"cat\ndog\n", ":1: expected a word and its numbers"),
        (b"PK\x03\x04", "is a zip archive"),
        (binary(VECTORS) + b"more", "does not hold the 4 vectors"),
    ],
)
def test_a_faulty_file_gets_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_real_glove_files(shared):
    vectors = dict(read_vectors(shared / "data/vectors/glove.6B.100d.sample.txt.gz"))
    assert np.shape(list(vectors.values())) == (100, 100)
    lookup = vectors_in_file(shared / "data/vectors/glove.6B.50d-subset.txt")
    assert lookup("the")[:3] == pytest.approx([0.418, 0.24968, -0.41242])


@pytest.fixture
def large_file(tmp_path, monkeypatch):
    monkeypatch.setattr(word_vectors, "_CACHE_FROM_BYTES", 1)
    (tmp_path / "large.txt").write_bytes(glove(VECTORS) + glove({"cat": [9, 9, 9]}))
    return tmp_path / "large.txt"


def contents(lookup):
    assert lookup("zebra") is None
    return {word: lookup(word).tolist() for word in VECTORS}


def test_a_large_file_is_parsed_once_and_then_mapped(large_file, monkeypatch):
    assert contents(vectors_in_file(large_file)) == VECTORS
    monkeypatch.delattr(word_vectors, "read_vectors")
    assert contents(vectors_in_file(large_file)) == VECTORS


def test_an_edited_file_is_parsed_again(large_file):
    vectors_in_file(large_file)
    large_file.write_bytes(large_file.read_bytes().replace(b"0.500000", b"0.750000"))
    assert vectors_in_file(large_file)("cat")[0] == 0.75


@pytest.mark.parametrize("part", ["matrix", "by_hash"])
@pytest.mark.parametrize("size", [0, 8, 64, 67, 150])
def test_a_damaged_table_is_rebuilt(large_file, part, size):
    vectors_in_file(large_file)
    [table] = (cache_dir() / "vectors").glob(f"*.v2.{part}.npy")
    os.truncate(table, size)
    assert contents(vectors_in_file(large_file)) == VECTORS


def test_a_cache_that_cannot_be_written_costs_no_result(large_file, monkeypatch):
    monkeypatch.setenv("DIALOGENTAIL_CACHE", str(large_file / "below a file"))
    assert contents(vectors_in_file(large_file)) == VECTORS


def test_a_faulty_large_file_leaves_nothing_in_the_cache(large_file):
    os.truncate(large_file, 45)
    with pytest.raises(InputError, match=r"large\.txt:2"):
        vectors_in_file(large_file)
    assert list((cache_dir() / "vectors").iterdir()) == []
