"""Assertions for a chatbot's test suite."""

from collections.abc import Sequence
from typing import Any, Unpack

from dialogentail.jobs.keywords import MetricKeywords
from dialogentail.jobs.replies import History, Sources, score
from dialogentail.jobs.score import check_minimum
from dialogentail.metrics import choose_metrics
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.functions import MetricChoice, with_functions

__all__ = ["assert_coherent"]


def assert_coherent(
    history: History,
    reply: str,
    *,
    threshold: float = 0.5,
    metric: MetricChoice | None = None,
    references: str | Sequence[str] = (),
    persona: str | Sequence[str] = (),
    sources: Sources | None = None,
    system_prompt: str | None = None,
    **keywords: Unpack[MetricKeywords],
) -> None:
    """Fail unless `reply` scores at least `threshold`. One that cannot be scored, such as an empty one, fails.

    The metric is ``coherence`` unless named, and with `sources` also ``grounding``. The other arguments are those of
    `dialogentail.score`, and the models stay loaded from test to test.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    metrics = [metric] if metric else ["coherence", "grounding"] if sources else ["coherence"]
    specs = choose_metrics(with_functions(metrics), MetricOptions())
    for spec in specs:
        check_minimum(spec, threshold)
    facts: dict[str, Any] = {
        "references": references,
        "persona": persona,
        "sources": sources,
        "system_prompt": system_prompt,
    }
    scores = score(history, reply, metrics=metrics, **facts, **keywords)
    for name in (spec.name for spec in specs):
        if (value := scores[name]) is not None and value >= threshold:
            continue
        finding = f"{name} could not score the reply" if value is None else f"{name} {value:.3f} is under {threshold:g}"
        shown = {
            "last turn": history if isinstance(history, str) else history and history[-1],
            "reply": reply,
            "reason": scores.get(f"{name}_reason"),
            "passage": scores.get(f"{name}_quote"),
            "source": scores.get(f"{name}_source_quote"),
            "contradicts": scores.get("consistency_turn_quote") or scores.get("consistency_turn"),
        }
        lines = [f"  {label + ':':<10} {text!r}" for label, text in shown.items() if text or label == "reply"]
        raise AssertionError("\n".join([finding, *lines, f"  signature: {scores.signatures[name]}"]))
