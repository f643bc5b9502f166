"""Assertions for a chatbot's test suite."""

from collections.abc import Sequence
from typing import Unpack

from dialogentail.jobs.keywords import MetricKeywords
from dialogentail.jobs.replies import History, score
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
    metric: MetricChoice = "coherence",
    references: str | Sequence[str] = (),
    persona: str | Sequence[str] = (),
    **keywords: Unpack[MetricKeywords],
) -> None:
    """Fail unless `reply` scores at least `threshold`. One that cannot be scored, such as an empty one, fails.

    The other arguments are those of `dialogentail.score`, and the model stays loaded from test to test.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    (spec,) = choose_metrics(with_functions([metric]), MetricOptions())
    check_minimum(spec, threshold)
    scores = score(history, reply, metrics=[metric], references=references, persona=persona, **keywords)
    name, value = spec.name, scores[spec.name]
    if value is not None and value >= threshold:
        return
    finding = f"{name} could not score the reply" if value is None else f"{name} {value:.3f} is under {threshold:g}"
    lines = [finding, *(f"  last turn: {turn!r}" for turn in ([history] if isinstance(history, str) else history[-1:]))]
    lines.append(f"  reply:     {reply!r}")
    if contradicted := scores.get("consistency_turn_quote") or scores.get("consistency_turn"):
        lines.append(f"  contradicts: {contradicted!r}")
    raise AssertionError("\n".join([*lines, f"  signature: {scores.signatures[name]}"]))
