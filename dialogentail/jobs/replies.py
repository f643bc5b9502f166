"""A few replies at a time, with the models kept loaded: one reply's scores, and a reward in the form that TRL calls."""

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Unpack

from dialogentail.dialogue import Example, Source
from dialogentail.errors import InputError, located
from dialogentail.jobs.keywords import MetricKeywords, Metrics, ReplyKeywords
from dialogentail.jobs.settings import JobSettings
from dialogentail.logs.reading import example_from_record
from dialogentail.metrics import choose_metrics
from dialogentail.metrics.functions import MetricChoice
from dialogentail.scores.scorer import Scorer

logger = logging.getLogger(__name__)

History = str | Sequence[str | Mapping[str, Any]]
Sources = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any] | Source]
"""Documents or tool results, as texts or as JSON's values."""

UNBOUNDED_LOWEST = -5.0
"""For a metric with no worst score. It is under a semantic_distance of 2 made worse by any likely dullness."""

_COLUMNS = ("references", "reference", "persona", "system_prompt", "sources")
_TERMS_TOLD: set[str] = set()  # a loop over `score` is one run


class Scores(dict[str, Any]):
    """One reply's scores, as ``scores["coherence"]`` or ``scores.coherence``. What cannot be scored is None."""

    signatures: dict[str, str]

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no score named {name!r}, only {', '.join(self)}") from None


def score(
    history: History,
    response: str,
    *,
    metrics: Metrics = None,
    references: str | Sequence[str] = (),
    persona: str | Sequence[str] = (),
    sources: Sources | None = None,
    system_prompt: str | None = None,
    **keywords: Unpack[MetricKeywords],
) -> Scores:
    """Score one reply, by default for ``coherence`` and, if it has sources, ``grounding``.

    `history` is a list of texts or of ``{"role", "content"}`` messages, oldest first; a string is one turn. Its tool
    messages are sources too.
    """
    fields = {"references": references, "persona": persona, "sources": sources, "system_prompt": system_prompt}
    example = _read(history, response, fields)
    if sources is not None and len(sources) and not example.sources:
        logger.warning("Links, ids and titles alone are no sources. Give the documents' text.")
    scorer = _scorer(metrics, keywords, has_sources=bool(example.sources))
    ((_, row),) = scorer.score([example])
    scores = Scores(row)
    scores.signatures = scorer.signatures
    return scores


def _scorer(metrics: Metrics, keywords: Mapping[str, Any], *, has_sources: bool = False) -> Scorer:
    """It leaves the disk alone unless told ``cache=True``."""
    settings = JobSettings.of(ReplyKeywords, {**keywords, "metrics": metrics}, cache=False, terms_told=_TERMS_TOLD)
    with_grounding = has_sources and not settings.metrics
    return settings.scorer(choose_metrics(settings.metrics, settings.options, beside_coherence=with_grounding))


def _read(history: History, response: object, fields: Mapping[str, Any]) -> Example:
    record = {name: value for name, value in fields.items() if value is not None}
    return example_from_record(record | {"history": history, "response": response})


class Reward:
    """An object rather than a closure, so that a trainer can pickle it. The model is loaded where it is called."""

    def __init__(
        self, metric: MetricChoice | None, lowest: float | None, fields: Mapping[str, Any], options: Mapping[str, Any]
    ) -> None:
        self._metric, self._fields, self._options = metric, fields, dict(options)
        spec, *others = _scorer(metric, options).specs.values()
        if others:
            cause = f"a reward is one metric, and these arguments choose {spec.name} and {others[0].name}"
            raise InputError(cause, remedy="Give the trainer a reward for each")
        if lowest is None:
            worst = min(spec.sign * end for end in spec.range)
            lowest = min(worst, 0) if math.isfinite(worst) else UNBOUNDED_LOWEST
        elif not math.isfinite(lowest):
            raise InputError(f"lowest must be a finite number, not {lowest!r}")
        self.__name__, self._sign, self._lowest = spec.name, spec.sign, float(lowest)
        self._has_warned = False

    def __call__(self, prompts: Sequence[History], completions: Sequence[History], **rest: Any) -> list[float]:
        """`rest` holds the data set's other columns, of which those in `_COLUMNS` are read."""
        if isinstance(prompts, str) or isinstance(completions, str) or len(prompts) != len(completions):
            raise InputError("a reward takes a list of prompts and a list of as many completions")
        examples = []
        for row, (prompt, completion) in enumerate(zip(prompts, completions, strict=True)):
            with located(f"row {row}"):
                fields = {name: cell for name in _COLUMNS if name in rest and (cell := rest[name][row]) is not None}
                examples.append(_example(prompt, completion, {**self._fields, **fields, "id": row}))
        scores = [row[self.__name__] for _, row in _scorer(self._metric, self._options).score(examples)]
        rewards = [None if score is None else self._sign * float(score) for score in scores]
        if not self._has_warned and any(r is None and e.response for r, e in zip(rewards, examples, strict=True)):
            self._has_warned = True
            logger.warning("%s cannot score some completions, which get the lowest reward.", self.__name__)
        least = min((reward for reward in rewards if reward is not None), default=math.inf)
        lowest = self._lowest if self._lowest <= least else least - 1
        return [lowest if reward is None else reward for reward in rewards]


def reward(
    metric: MetricChoice | None = None,
    *,
    lowest: float | None = None,
    sources: Sources | None = None,
    system_prompt: str | None = None,
    **keywords: Unpack[MetricKeywords],
) -> Reward:
    """A function ``(prompts, completions, **rest) -> list[float]``, for texts or messages.

    It gives the metric's own score, negated where lower is better. A completion that is empty or cannot be scored gets
    `lowest`, which is lowered in a call that scores another one under it. `sources` and `system_prompt` are for the
    rows that have none in a column of that name.
    """
    return Reward(metric, lowest, {"sources": sources, "system_prompt": system_prompt}, keywords)


def _example(prompt: History, completion: Any, fields: Mapping[str, Any]) -> Example:
    """Of several messages, as around a tool's call, the last is the reply, and those before it join the history."""
    history, reply = prompt, completion
    if not isinstance(completion, str | Mapping) and completion:
        *earlier, reply = completion
        history = [*([prompt] if isinstance(prompt, str) else prompt), *earlier] if earlier else prompt
    if isinstance(reply, Mapping):
        reply = reply.get("content") if reply.get("role", "assistant") == "assistant" else ""
    # Whatever a policy writes must not stop its training; a fault in the prompt is raised below.
    with suppress(InputError):
        return _read(history, reply, fields)
    return _read(prompt, "", fields)
