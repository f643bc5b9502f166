"""The errors that users see."""

import os
from collections.abc import Sequence
from types import TracebackType
from typing import Any


class InputError(ValueError):
    """Bad input or usage. The command line prints it without a traceback and exits with status 2.

    It reads ``file:line: cause. remedy.``; write `cause` as a lower-case clause and `remedy` as a sentence.
    """

    def __init__(
        self,
        cause: str,
        *,
        remedy: str | None = None,
        path: str | os.PathLike[str] | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.path = None if path is None else os.fspath(path)
        self.line = line

    def __str__(self) -> str:
        if self.line is None:
            place = f"{self.path}: " if self.path else ""
        else:
            place = f"{self.path}:{self.line}: " if self.path else f"line {self.line}: "
        sentences = [part.rstrip(".") for part in (self.cause, self.remedy) if part]
        return place + ". ".join(sentences) + "."


class GateError(AssertionError):
    """From Python, what the command's exit status 1 is. `result` is what the call would have returned."""

    def __init__(self, failures: Sequence[str], result: Any = None) -> None:
        super().__init__(failures)
        self.failures, self.result = list(failures), result

    def __str__(self) -> str:
        return "\n".join(self.failures)


class located:  # noqa: N801 (used like contextlib.suppress)
    """``with located(path, line):`` says where an `InputError` raised inside it happened.

    An error that already names a file is left alone. This is a class because it is entered once for each
    row of a file, and a generator-based context manager costs several times as much.
    """

    __slots__ = ("line", "path")

    def __init__(self, path: str | os.PathLike[str] | None, line: int | None = None) -> None:
        self.path = path
        self.line = line

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, InputError) and error.path is None:
            error.path = None if self.path is None else os.fspath(self.path)
            if error.line is None:
                error.line = self.line


def newer_format(kind: str, version: int | str, newest: int, path: str | os.PathLike[str]) -> InputError:
    """The error for what a later release stored. `kind` comes with its article: ``"a judge"``."""
    cause = f"is {kind} of format {version}, and this release reads up to {newest}"
    return InputError(cause, remedy="Upgrade dialogentail", path=path)
