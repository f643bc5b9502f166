"""Score whether a reply makes sense in its conversation."""

import importlib
from typing import TYPE_CHECKING, Any

from dialogentail.errors import GateError, InputError
from dialogentail.version import __version__

if TYPE_CHECKING:
    from dialogentail.api import benchmark, compare, evaluate, score, score_batch
    from dialogentail.api.results import Benchmark, Comparison, Evaluation, Scores
    from dialogentail.api.rewards import reward
    from dialogentail.logs.convai import ConvAIReader
    from dialogentail.paper.swag import SwagReader
    from dialogentail.scores.files import read_scores

__all__ = [
    "Benchmark",
    "Comparison",
    "ConvAIReader",
    "Evaluation",
    "GateError",
    "InputError",
    "Scores",
    "SwagReader",
    "__version__",
    "benchmark",
    "compare",
    "evaluate",
    "read_scores",
    "reward",
    "score",
    "score_batch",
]

# Names load on first use, so that importing the package costs milliseconds.
_HOMES = {
    **dict.fromkeys(["benchmark", "compare", "evaluate", "score", "score_batch"], "api"),
    **dict.fromkeys(["Benchmark", "Comparison", "Evaluation", "Scores"], "api.results"),
    "reward": "api.rewards",
    "read_scores": "scores.files",
    "ConvAIReader": "logs.convai",
    "SwagReader": "paper.swag",
}
_PUBLIC_MODULES = ("coherence", "semantic_distance", "semantic_similarity", "testing", "visualize")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _PUBLIC_MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_PUBLIC_MODULES])
