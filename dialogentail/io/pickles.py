"""Reading a pickle of plain lists, texts and numbers without running anything that it names."""

import io
import pickle
import pickletools
import re
import struct
from typing import Any

from dialogentail.errors import InputError

_REMEDY = "Save a list of (system, index, rating) tuples, or a CSV file with those columns"
_NUMPY_FORMATS = dict(zip("f2 f4 f8 b1 i1 i2 i4 i8 u1 u2 u4 u8".split(), "efd?bhiqBHIQ", strict=True))  # noqa: SIM905
# Hashing a key made of tuples that share their parts takes exponential time.
_HASHING_OPCODES = {"DICT", "SETITEM", "SETITEMS", "ADDITEMS", "FROZENSET"}


def looks_like_pickle(head: bytes) -> bool:
    """Whether `head` starts a binary pickle, or a list or an import in Python 2's text protocol."""
    return re.match(rb"\x80[\x02-\x05]|\(lp\d|\]q[\x00\x01]|c[\w.]+\n[\w.]+\n[(p]", head) is not None


def load_plain_pickle(data: bytes, name: str) -> Any:
    """The value of a pickle from Python 2 or 3. NumPy's scalars come back as Python's."""
    try:
        for opcode, argument, _ in pickletools.genops(_Unescaped(data)):
            if opcode.name in _HASHING_OPCODES:
                raise InputError("the pickle holds a dict, a set or an object such as a DataFrame")
            if opcode.name.endswith("PUT") and int(str(argument)) > len(data):  # it would be allocated
                raise ValueError("a reference is out of range")
        return _Unpickler(io.BytesIO(data), encoding="latin-1").load()
    except InputError as error:
        raise InputError(error.cause, remedy=_REMEDY, path=name) from None
    except Exception as error:  # the pickle module documents that damage can raise anything
        raise InputError(f"is not a whole pickle ({error})", remedy="Get a whole copy", path=name) from error


class _Unescaped(io.BytesIO):
    """Hides backslashes from ``genops``, which would refuse the bytes that they spell in Python 2's strings."""

    def readline(self, size: int | None = -1, /) -> bytes:
        return super().readline(size).replace(b"\\", b"/")


class _Unpickler(pickle.Unpickler):
    """Imports nothing: the three names that NumPy's scalars need get stand-ins that only unpack bytes."""

    def find_class(self, module: str, name: str) -> Any:
        # Each is a new function, since a pickle may set attributes on what it is handed.
        match module, name:
            case "numpy", "dtype":
                return lambda code, *_: _Dtype(code)
            case "numpy.core.multiarray" | "numpy._core.multiarray", "scalar":
                return lambda dtype, raw: _scalar(dtype, raw)
            case "_codecs", "encode":
                return lambda text, _: str.encode(text, "latin-1")
        raise InputError(f"the pickle asks to run {f'{module}.{name}'!r}, and no code is run from a pickle")


class _Dtype:
    def __init__(self, code: str) -> None:
        self.code = code
        self.big_endian = False

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.big_endian = state[1] == ">"


def _scalar(dtype: _Dtype, raw: bytes | str) -> Any:
    data = raw.encode("latin-1") if isinstance(raw, str) else raw
    if dtype.code.startswith(("U", "S")):
        encoding = "latin-1" if dtype.code[0] == "S" else "utf-32-be" if dtype.big_endian else "utf-32-le"
        return data.decode(encoding).rstrip("\0")
    if dtype.code not in _NUMPY_FORMATS:
        raise InputError("the pickle holds a NumPy value that is no plain number or text")
    return struct.unpack((">" if dtype.big_endian else "<") + _NUMPY_FORMATS[dtype.code], data)[0]
