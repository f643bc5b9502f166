"""Score whether a reply makes sense in its conversation."""

import importlib
from typing import TYPE_CHECKING, Any

from dialogentail.errors import GateError, InputError
from dialogentail.version import __version__

if TYPE_CHECKING:
    from dialogentail import coherence, semantic_distance, semantic_similarity, testing, visualize  # noqa: F401
    from dialogentail.jobs.benchmark import Benchmark, benchmark
    from dialogentail.jobs.compare import Comparison, compare
    from dialogentail.jobs.evaluate import Evaluation, evaluate
    from dialogentail.jobs.replies import Scores, reward, score
    from dialogentail.jobs.report import Report, report_scores
    from dialogentail.jobs.score import score_batch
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
    "Report",
    "Scores",
    "SwagReader",
    "__version__",
    "benchmark",
    "compare",
    "evaluate",
    "read_scores",
    "report_scores",
    "reward",
    "score",
    "score_batch",
]

# Names load on first use, so that importing the package costs milliseconds.
_HOMES = {
    **dict.fromkeys(["Benchmark", "benchmark"], "jobs.benchmark"),
    **dict.fromkeys(["Comparison", "compare"], "jobs.compare"),
    **dict.fromkeys(["Evaluation", "evaluate"], "jobs.evaluate"),
    **dict.fromkeys(["Scores", "reward", "score"], "jobs.replies"),
    **dict.fromkeys(["Report", "report_scores"], "jobs.report"),
    "score_batch": "jobs.score",
    "read_scores": "scores.files",
    "ConvAIReader": "logs.convai",
    "SwagReader": "paper.swag",
}
_PUBLIC_MODULES = ("coherence", "semantic_distance", "semantic_similarity", "testing", "visualize")


def _load(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _PUBLIC_MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # a checker would take any misspelt name for one that loads late
    __getattr__ = _load


def __dir__() -> list[str]:
    return sorted([*__all__, *_PUBLIC_MODULES])
