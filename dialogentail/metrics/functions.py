"""Anyone's function ``(history, response) -> float`` as a metric.

One that names a further parameter ``sources`` or ``system_prompt`` is given it.

Code is imported only for a ``module:function`` that the user typed among the metrics. Names that come from a file go
through `find_metric` and `column_spec`, which import nothing.
"""

import hashlib
import inspect
import math
import pkgutil
import reprlib
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import Any, SupportsFloat

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.io.score_cells import is_reserved
from dialogentail.metrics import Fact, MetricSpec, column_spec
from dialogentail.metrics.base import Row

MetricFunction = Callable[..., SupportsFloat | None]
MetricChoice = str | MetricFunction | Mapping[str, MetricFunction]

_FACTS: tuple[Fact, ...] = ("system_prompt", "sources")
_SHAPE = "Write it as `def my_metric(history, response)`, returning a number, or None for no score"
_RENAME = 'Rename the function, or from Python give metrics={"another_name": function}'


def with_functions(choices: Iterable[MetricChoice]) -> list[str | MetricSpec]:
    """Our metrics' names as they are, and a spec for each function, ``module:function`` or entry of a mapping."""
    metrics: list[str | MetricSpec] = []
    functions: dict[str, object] = {}
    for choice in choices:
        if isinstance(choice, str) and ":" not in choice:
            metrics.append(choice)
            continue
        for name, function in _named(choice).items():
            if name not in functions:
                metrics.append(_spec(name, function))
            if functions.setdefault(name, function) != function:
                raise InputError(f"two functions are named {name}", remedy=_RENAME)
    return metrics


class FunctionMetric:
    """The function is not called for an empty reply, which is null under every metric."""

    def __init__(self, name: str, function: MetricFunction, reads: Sequence[Fact]) -> None:
        self._name, self._function, self._reads = name, function, reads
        self.columns = (name,)
        self.settings = {"code": _code_hash(function)}

    def score(self, examples: Sequence[Example]) -> list[Row]:
        with redirect_stdout(sys.stderr):  # its print() must not end up inside our JSON
            return [{self._name: self._score(example) if example.response.strip() else None} for example in examples]

    def _score(self, example: Example) -> float | None:
        facts = {fact: list(example.sources) if fact == "sources" else example.system_prompt for fact in self._reads}
        try:
            value = self._function(list(example.turns), example.response, **facts)
        except (Exception, SystemExit) as error:  # its sys.exit(0) must not pass a gate
            raise InputError(f"{self._name} failed on {_row(example)}: {_describe(error)}") from error
        if value is None:
            return None
        if isinstance(value, SupportsFloat) and not isinstance(value, str):
            with suppress(TypeError, ValueError, RuntimeError, OverflowError):  # an array, or a tensor, of several
                return float(value)
        raise InputError(f"{self._name} gave {reprlib.repr(value)} for {_row(example)}", remedy=_SHAPE)


def _named(choice: MetricChoice) -> Mapping[str, Any]:
    if isinstance(choice, str):
        return {choice.rpartition(":")[2].rpartition(".")[2]: _import(choice)}
    if isinstance(choice, Mapping):
        return choice
    function = choice.func if isinstance(choice, partial) and not hasattr(choice, "__name__") else choice
    return {getattr(function, "__name__", type(function).__name__).strip("<>"): choice}


def _spec(name: str, function: Any) -> MetricSpec:
    if not callable(function):
        raise InputError(f"the metric {reprlib.repr(function)} is no function", remedy=_SHAPE)
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError(f"{name!r} cannot name a metric", remedy="Use letters, digits and underscores")
    spec = MetricSpec(name, range=(-math.inf, math.inf))
    if is_reserved(name) or column_spec(name) != spec:
        raise InputError(f"{name} is the name of one of our own columns", remedy=_RENAME)
    reads = _facts_asked_for(name, function)
    metric = FunctionMetric(name, function, reads)
    # Its numbers may depend on anything, so they are never cached; and it may hold what cannot be sent to a worker.
    return MetricSpec(name, lambda _: metric, range=spec.range, reads=reads, cached=False, distributed=False)


def _facts_asked_for(name: str, function: MetricFunction) -> tuple[Fact, ...]:
    try:
        signature = inspect.signature(function)
    except ValueError:  # a compiled function may have none
        return ()
    fixed = function.keywords if isinstance(function, partial) else {}
    reads = tuple(fact for fact in _FACTS if fact in signature.parameters and fact not in fixed)
    try:
        signature.bind([], "", **dict.fromkeys(reads))
    except TypeError as error:
        raise InputError(f"{name} cannot take a history and a response ({error})", remedy=_SHAPE) from None
    return reads


def _import(reference: str) -> object:
    module_name, _, attribute = reference.partition(":")
    if module_name.endswith(".py") or not all(map(str.isidentifier, [*module_name.split("."), *attribute.split(".")])):
        remedy = "For the function my_metric in my_file.py of the working folder, write my_file:my_metric"
        raise InputError(f"{reference!r} is not module:function", remedy=remedy)
    try:
        with _working_folder_first(), redirect_stdout(sys.stderr):
            return pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:
        remedy = "Check both names. The module must be installed or in the working folder, under a name of its own"
        raise InputError(f"{reference} cannot be imported: {_describe(error)}", remedy=remedy) from error


@contextmanager
def _working_folder_first() -> Iterator[None]:
    """Afterwards it comes last, where the function's own imports find it and it hides none of ours."""
    folder, bytecode_was_off = str(Path.cwd()), sys.dont_write_bytecode
    sys.path.insert(0, folder)
    sys.dont_write_bytecode = True  # a .pyc would hide an edit of the same length made within the same second
    try:
        yield
    finally:
        sys.dont_write_bytecode = bytecode_was_off
        sys.path.remove(folder)
        if folder not in sys.path:
            sys.path.append(folder)


def _code_hash(function: Any) -> str:
    """Of its source and a partial's plain arguments, so that `compare` refuses the scores of an earlier version."""
    arguments = []
    if isinstance(function, partial):
        given = [*enumerate(function.args), *sorted(function.keywords.items())]
        arguments = [(key, value) for key, value in given if isinstance(value, str | int | float | None)]
        function = function.func
    try:
        source = inspect.getsource(function if inspect.isroutine(function) else type(function).__call__)
    except (OSError, TypeError):
        return "unknown"
    return hashlib.sha256(ascii((source.strip(), arguments)).encode()).hexdigest()[:16]


def _row(example: Example) -> str:
    reply = f"the reply {reprlib.repr(example.response)}"
    system = f" of {example.system!r}" if example.system else ""
    return reply if example.id is None else f"row {example.id!r}{system}, {reply}"


def _describe(error: BaseException) -> str:
    """The command line prints no traceback, so this says where the user's own code stood."""
    frames = traceback.extract_tb(error.__traceback__)
    machinery = (__file__, pkgutil.__file__, str(Path(pkgutil.__file__).with_name("importlib")), "<frozen")
    own = next((frame for frame in frames if not frame.filename.startswith(machinery)), None)
    return f"{type(error).__name__}: {error}" + (f" ({own.filename}, line {own.lineno})" if own else "")
