"""The table of metrics. A new one is a module in this package and a row of `METRICS`."""

import logging
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from pkgutil import resolve_name
from typing import Literal

from dialogentail.errors import InputError
from dialogentail.metrics.base import NON_COMMERCIAL, Metric, MetricOptions

logger = logging.getLogger(__name__)

Builder = Callable[[MetricOptions], Metric]
Fact = Literal["system_prompt", "sources", "generation"]


@dataclass(frozen=True)
class MetricSpec:
    """All that is known of a metric without building it."""

    name: str
    builder: str | Builder | None = None
    """``"module:Class"`` names one in this package, so that listing the metrics does not load torch."""
    _: KW_ONLY
    revision: int = 1
    """Raise it when the code gives other numbers: the cache then starts anew, and `compare` scores a baseline again."""
    terms: str | None = None
    """What the shipped weights may not be used for, if anything."""
    better: Literal["higher", "lower", "neither"] = "higher"
    range: tuple[float, float] = (0, 1)
    model_flags: tuple[str, ...] = ()
    """The fields of `MetricOptions` that choose its model. Giving one makes the metric run."""
    fitted_on: tuple[str, ...] = ()
    """The rated sets that it learned from, and so cannot be fairly measured on."""
    alias_of: str | None = None
    """The metric that this one is under another name. The two share signatures and cached scores."""
    needs: Literal["history", "references", "sources"] = "history"
    """What a row must have besides its reply. A gate does not hold a missing score against a row that lacks it."""
    reads: tuple[Fact, ...] = ()
    """What it reads of an example besides the turns, the references and the persona. These enter its cache keys."""
    reasons: tuple[str, ...] = ()
    """All that it can give, if those are known."""
    limit: str | None = None
    """Why it may give no score to a reply that has all that it needs."""
    min_drop: float = 0.0
    """How far its mean must fall to be a regression: more than harmless rewording or a rerun moves it."""
    cached: bool = True
    distributed: bool = True
    """Whether Ray's workers compute it, rather than the process that started them."""
    label: str | None = None
    """What plots call it, if not its name in words."""

    @property
    def sign(self) -> int:
        """What to multiply a score by, so that more is better."""
        return -1 if self.better == "lower" else 1

    def is_implied_by(self, options: MetricOptions) -> bool:
        return any(getattr(options, flag) for flag in self.model_flags)

    def build(self, options: MetricOptions) -> Metric:
        assert self.builder, f"{self.name} is only a column of numbers"
        build: Builder = resolve_name(f"{__name__}.{self.builder}") if isinstance(self.builder, str) else self.builder
        return build(options)


_COHERENCE_REASONS = (
    *("cut_off", "leak", "placeholder", "self_talk", "wrong_language", "loop", "repeat", "garbled"),
    *("no_answer", "stale", "forgot", "drift", "off_topic"),
)
_EVERY_FACT: tuple[Fact, ...] = ("system_prompt", "sources", "generation")
_CHAT_RATINGS = ("zhao-dailydialog", "zhao-personachat", "gupta-dailydialog", "predictive-engage")
_OPEN_RATINGS = ("dbdc3-dev", "halie", "oasst1", "tulu", "tulu-pairs", "pandalm", "hh-helpful")
_COSINE = (-1, 1)
_EMBEDDING = ("embedding",)
_SEMANTIC = ("embedding", "dull_responses")

_SPECS = (
    MetricSpec(
        "coherence",
        "coherence:coherence",
        revision=3,
        reads=_EVERY_FACT,
        reasons=_COHERENCE_REASONS,
        min_drop=0.05,
        limit="The judge does not know every language",
        model_flags=("coherence_model",),
        fitted_on=_OPEN_RATINGS,
    ),
    MetricSpec(
        "coherence_open",
        "coherence:coherence_open",
        revision=2,
        reads=_EVERY_FACT,
        reasons=_COHERENCE_REASONS,
        min_drop=0.05,
        fitted_on=_OPEN_RATINGS,
    ),
    MetricSpec(
        "coherence_v1", "coherence:coherence_v1", terms=NON_COMMERCIAL, alias_of="coherence", fitted_on=_CHAT_RATINGS
    ),
    MetricSpec("coherence_large", "coherence:coherence_large", terms=NON_COMMERCIAL, fitted_on=_CHAT_RATINGS),
    MetricSpec(
        "entailment",
        "entailment:Entailment",
        terms=NON_COMMERCIAL,
        model_flags=("entailment_model", "esim_model"),
        fitted_on=_CHAT_RATINGS,
        label="P(entailment)",
    ),
    MetricSpec(
        "entailment_esim",
        "entailment:by_esim",
        model_flags=("esim_model",),
        alias_of="entailment",
        label="ESIM P(entailment)",
    ),
    MetricSpec(
        "consistency",
        "consistency:Consistency",
        reasons=("contradiction",),
        min_drop=0.05,
        revision=3,
        model_flags=("consistency_model",),
        fitted_on=("dnli",),
        reads=("system_prompt", "sources"),
    ),
    MetricSpec(
        "grounding",
        "grounding:Grounding",
        fitted_on=("d2t-eval", "quintd", "qa-feedback", "begin", "faithdial-audit", "q2", "factcg"),
        reasons=("wrong_value", "false_success", "contradiction", "unsupported"),
        min_drop=0.05,
        needs="sources",
        reads=("system_prompt", "sources"),
    ),
    MetricSpec(
        "llm_judge",
        "llm_judge:LlmJudge",
        model_flags=("llm_url", "llm_model", "llm_prompt", "llm_concurrency", "llm_timeout"),
        reads=("system_prompt", "sources"),
        distributed=False,
        label="LLM judge",
    ),
    MetricSpec("semantic_similarity", "semantic:Similarity", range=_COSINE, model_flags=_SEMANTIC),
    MetricSpec("semantic_distance", "semantic:Distance", better="lower", range=(0, math.inf), model_flags=_SEMANTIC),
    MetricSpec("cosine", "semantic:Cosine", range=_COSINE, model_flags=_EMBEDDING),
    MetricSpec(
        "average",
        "word_level:Average",
        range=_COSINE,
        model_flags=_EMBEDDING,
        needs="references",
        label="Embedding average",
    ),
    MetricSpec(
        "greedy",
        "word_level:Greedy",
        range=_COSINE,
        model_flags=_EMBEDDING,
        needs="references",
        label="Greedy matching",
    ),
    MetricSpec(
        "extrema",
        "word_level:Extrema",
        range=_COSINE,
        model_flags=_EMBEDDING,
        needs="references",
        label="Vector extrema",
    ),
    MetricSpec("bleu", "bleu:Bleu", range=(0, 100), needs="references", label="BLEU"),
    MetricSpec(
        "rouge_l",
        "rouge_l:RougeL",
        revision=2,
        needs="references",
        limit="It takes texts of up to 50,000 words, since its time grows with their square",
        label="ROUGE-L",
    ),
    MetricSpec("length", "length:Length", better="neither", range=(1, math.inf)),
)
METRICS = {spec.name: spec for spec in _SPECS}

DEFAULT_METRICS = ("coherence",)
BESIDE_COHERENCE = "grounding"
"""What `score` and `compare` add to `coherence` unless the metrics are named. Without sources it does nothing."""
# The paper's plots need three more, against the history and against each of its last two turns.
EVALUATED_METRICS = (*DEFAULT_METRICS, "entailment", "semantic_similarity", "semantic_distance")
PAPER_TURNS = 2

_DERIVED_COLUMN = re.compile(r"_(turn\d+|conversation_mean|conversation_worst)$")


def find_metric(name: str) -> MetricSpec:
    if name not in METRICS:
        remedy = f"Choose from {', '.join(METRICS)}, or add your own with --metrics module:function"
        raise InputError(f"there is no metric named {name!r}", remedy=remedy)
    return METRICS[name]


def create_metric(name: str, options: MetricOptions) -> Metric:
    return find_metric(name).build(options)


def column_spec(column: str) -> MetricSpec:
    """The spec of any column of numbers, such as another tool's scores. Only a metric's own column can be built."""
    if column in METRICS:
        return METRICS[column]
    if metric := METRICS.get(_DERIVED_COLUMN.sub("", column)):
        return MetricSpec(column, better=metric.better, range=metric.range)
    return MetricSpec(column, range=(-math.inf, math.inf))


def choose_metrics(
    named: Iterable[str | MetricSpec],
    options: MetricOptions,
    *,
    default: Sequence[str] = DEFAULT_METRICS,
    find: Callable[[str], MetricSpec] = find_metric,
    beside_coherence: bool = False,
) -> list[MetricSpec]:
    """The metrics that are named, then those that a model flag implies; with none of either, `default`.

    A spec among `named` is the user's own metric, which the names after it may refer to.
    """
    specs: dict[str, MetricSpec] = {}
    for each in named:
        spec = each if isinstance(each, MetricSpec) else specs.get(each) or find(each)
        specs[spec.name] = spec
    names = list(specs)
    heeded = {flag for spec in specs.values() for flag in spec.model_flags}
    for spec in METRICS.values():
        if any(getattr(options, flag) and flag not in heeded for flag in spec.model_flags):
            names.append(spec.name)
            heeded.update(spec.model_flags)
    if options.entailment_model and options.esim_model and "entailment_esim" not in names:
        names.insert(names.index("entailment") + 1, "entailment_esim")  # entailment holds only one of the two
    names = names or list(default)
    if beside_coherence and "coherence" in names and BESIDE_COHERENCE not in names:
        names.append(BESIDE_COHERENCE)
    return [specs.get(name) or find(name) for name in names]


def check_reasons(reasons: Iterable[str], judges: Sequence[MetricSpec]) -> None:
    """Refuse a reason that no judge has. A run's own judges do not limit the choice, so one flag serves every log."""
    known = dict.fromkeys(reason for spec in METRICS.values() for reason in spec.reasons)
    if all(judge.reasons for judge in judges) and (unknown := [reason for reason in reasons if reason not in known]):
        raise InputError(f"there is no reason named {unknown[0]!r}", remedy=f"Choose from {', '.join(known)}")


def warn_if_fitted(specs: Iterable[MetricSpec], set_names: Sequence[str]) -> None:
    for spec in specs:
        if seen := [name for name in set_names if name in spec.fitted_on]:
            logger.warning("The %s that ships was fitted on %s: figures there flatter it.", spec.name, ", ".join(seen))
