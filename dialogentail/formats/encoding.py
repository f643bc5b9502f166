"""Bytes to text: Unicode in any of its forms, or Windows-1252."""

import codecs
import json

_FALLBACK = "dialogentail.windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    # The first sign of Windows-1252 may come after megabytes of ASCII, when a stream cannot be read again.
    if not isinstance(error, UnicodeDecodeError) or error.encoding.startswith(("utf-16", "utf-32")):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_FALLBACK, _as_windows_1252)


def choose_codec(head: bytes) -> tuple[str, str]:
    """The encoding and error handler for a file that starts with `head`."""
    encoding: str = json.detect_encoding(head)
    if encoding == "utf-8" and not head.isascii():
        text = codecs.getincrementaldecoder("utf-8")("replace").decode(head)
        invalid = text.count("\ufffd") - head.count("\ufffd".encode())
        if 2 * invalid >= sum(character > "\x7f" for character in text) > 0:
            encoding = "cp1252"
    return encoding, _FALLBACK


def decode_head(head: bytes) -> str:
    """The text of a file's first bytes, which may end within a character."""
    return head.decode(choose_codec(head)[0], "ignore")
