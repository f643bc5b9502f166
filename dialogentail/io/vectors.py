"""Word vectors as GloVe text, word2vec text or binary, or fastText ``.vec``; gzipped or not."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from dialogentail.errors import InputError
from dialogentail.io.files import open_binary, open_text

Entry = tuple[str, np.ndarray]

_HEADER = re.compile(r"\s*(\d{1,12})[ \t]+(\d{1,5})\s*", re.ASCII)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[-+]?(?:nan|inf)", re.IGNORECASE)
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_LONGEST_WORD = 1000
_FETCH_AGAIN = "Download or copy the file again"


def read_vectors(path: Path) -> Iterator[Entry]:
    """Each word with its float32 vector. The layout is told by the content, not by the name."""
    with open_binary(path) as stream:
        if stream.peek().startswith(b"PK\x03\x04"):
            raise InputError("is a zip archive", remedy="Unpack it and name the vector file inside", path=path)
        header = _HEADER.fullmatch(stream.readline(100).decode("latin-1"))
        is_binary = header is not None and _looks_binary(stream.peek(), int(header[2]))
    entries = _read_binary(path) if is_binary else _read_text(path)
    total = int(header[1]) if header else None
    yield from tqdm(entries, desc=path.name, total=total, unit=" words", disable=None, delay=1, leave=False)


def _looks_binary(after_header: bytes, dimensions: int) -> bool:
    fields = after_header.lstrip().partition(b"\n")[0].decode("latin-1").split()
    if len(fields) > dimensions and all(map(_NUMBER.fullmatch, fields[-dimensions:])):
        return False
    first_vector = after_header.partition(b" ")[2][: 4 * dimensions]
    return not first_vector.isascii() or _CONTROL_BYTE.search(after_header) is not None


def _read_binary(path: Path) -> Iterator[Entry]:
    """After the header line, each entry is a word, a space, little-endian floats and perhaps a line end."""
    with open_binary(path) as stream:
        count, dimensions = map(int, stream.readline().split())
        size, ahead = 4 * dimensions, b""
        for index in range(count):
            ahead += stream.read(_LONGEST_WORD + size - len(ahead))
            word, _, rest = ahead.partition(b" ")
            if len(rest) < size:
                cause = f"is cut off or damaged after {index:,} of its {count:,} vectors"
                raise InputError(cause, remedy=_FETCH_AGAIN, path=path)
            # word2vec cuts long words at a byte count, sometimes inside a character.
            text = word.lstrip(b"\n").decode(errors="replace")
            yield text, _finite(np.frombuffer(rest, "<f4", dimensions), text, path)
            ahead = rest[size:]
        if (ahead + stream.read(_LONGEST_WORD)).strip() or not count:
            raise InputError(f"does not hold the {count:,} vectors that it announces", remedy=_FETCH_AGAIN, path=path)


def _read_text(path: Path) -> Iterator[Entry]:
    announced, dimensions, count, last, last_number = None, 0, 0, "", 0
    with open_text(path, errors="replace") as stream:  # for words that word2vec cut inside a character
        for number, line in enumerate(stream, start=1):
            if line.isspace():
                continue
            if not dimensions and (header := _HEADER.fullmatch(line)):
                announced, dimensions = int(header[1]), int(header[2])
                continue
            dimensions = dimensions or len(line.split()) - 1
            yield _parse(line, dimensions, path, number)
            count, last, last_number = count + 1, line, number
    if announced is not None and announced != count:
        cause = f"holds {count:,} vectors but its first line announces {announced:,}"
        raise InputError(cause, remedy=f"{_FETCH_AGAIN}, or correct that line", path=path)
    if not count:
        raise InputError("holds no vectors", remedy=_FETCH_AGAIN, path=path)
    if _ends_inside_a_number(last, dimensions):
        remedy = f"{_FETCH_AGAIN} or, if it is whole, end it with a line break"
        raise InputError("seems cut off inside its last number", remedy=remedy, path=path, line=last_number)


def _parse(line: str, dimensions: int, path: Path, number: int) -> Entry:
    # Not split(): a word may be, or hold, a no-break space. Some of GloVe's hold plain spaces too.
    fields = [field for field in line.rstrip().replace("\t", " ").split(" ") if field]
    parts, values = fields[: -dimensions or None], fields[-dimensions:]
    if not dimensions or not parts or (len(parts) > 1 and _NUMBER.fullmatch(parts[-1])):
        expected = f"a word and {dimensions} numbers" if dimensions else "a word and its numbers"
        remedy = f"{_FETCH_AGAIN} if it is cut off; it should be GloVe, word2vec or fastText .vec"
        raise InputError(f"expected {expected}, found {len(fields)} fields", remedy=remedy, path=path, line=number)
    try:
        with np.errstate(over="ignore"):
            vector = np.array(values, np.float32)
    except ValueError as error:
        value = next((value for value in values if not _NUMBER.fullmatch(value)), "")
        remedy = "Give a whole GloVe, word2vec or fastText .vec file"
        raise InputError(f"{value[:20]!r} is not a number", remedy=remedy, path=path, line=number) from error
    word = " ".join(parts)
    return word, _finite(vector, word, path, number)


def _finite(vector: np.ndarray, word: str, path: Path, line: int | None = None) -> np.ndarray:
    if not np.isfinite(vector).all():
        cause = f"the vector of {word[:40]!r} holds NaN or infinity"
        raise InputError(cause, remedy=f"{_FETCH_AGAIN}, or remove that word", path=path, line=line)
    return vector


def _ends_inside_a_number(last_line: str, dimensions: int) -> bool:
    """GloVe's layout has no count to check, but a cut leaves no line end and fewer decimals than in any other value."""
    *others, final = (len(value.partition(".")[2]) for value in last_line.split()[-dimensions:])
    return not last_line[-1].isspace() and final < min(others, default=0)
