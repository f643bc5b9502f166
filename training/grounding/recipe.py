"""Fits the three regressions of `SupportModel`, one after another. The network is the NLI checkpoint as published."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from dialogentail.dialogue import Example
from dialogentail.io.files import write_text
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.grounding import Checked, Grounding
from dialogentail.models.checker.support import (
    FORMAT_VERSION,
    SHIPPED,
    Features,
    SupportModel,
    Weighed,
    network_features,
    reply_features,
)
from training.consistency.recipe import BASE
from training.grounding.replies import labelled_replies
from training.steps import BuildFolder, Step

logger = logging.getLogger(__name__)

# How many replies of each kind the words are fitted on, and how many of those the network reads.
COUNTS = {
    "d2t-eval": (300, 90),
    "quintd": (300, 90),
    "qa-feedback": (500, 150),
    "mtrag": (520, 150),
    "factcg": (400, 200),
    "begin": (400, 150),
    "faithdial-audit": (200, 60),
    "q2": (400, 200),
    "tools": (700, 200),
}
_FAULTY_CLAIMS, _FAULTY_REPLIES = 0.25, 0.4  # the shares of each kind, as its rows are weighed


class Row(NamedTuple):
    kind: str
    features: Features
    faulty: bool


class Build(BuildFolder):
    results = (SHIPPED.name,)

    def build(self, seed: int, share: float, device: str = "auto") -> Path:
        def make(result: Path) -> None:
            model = fit(labelled_replies(Random(seed)), share, device)
            write_text(result, json.dumps({"format_version": FORMAT_VERSION, **asdict(model)}, indent=2) + "\n")

        self.run(
            [Step("fit the regressions", self.path / SHIPPED.name, make)], f"--seed {seed} --share {share:g}", seed
        )
        return self.path / SHIPPED.name


def fit(replies: Mapping[str, Sequence[Example]], share: float, device: str, base: str = BASE) -> SupportModel:
    model, options = SupportModel(base, {}, {}, {}), MetricOptions(device=device)
    metric = Grounding(options, model)
    checked = {kind: list(metric.checked(some[: round(COUNTS[kind][0] * share)])) for kind, some in replies.items()}
    rows = [Row(kind, claim.features, faulty) for kind, some in checked.items() for claim, faulty in labelled(some)]
    model = replace(model, words=regression("words", rows, _FAULTY_CLAIMS))

    read = {kind: some[: round(COUNTS[kind][1] * share)] for kind, some in checked.items()}
    # With this one weight, a verdict is noted and changes nothing.
    Grounding(options, replace(model, network={"words": 1.0})).weigh([each for some in read.values() for each in some])
    rows = [
        Row(kind, network_features(claim, claim.verdict), faulty)
        for kind, some in read.items()
        for claim, faulty in labelled(some)
        if claim.verdict
    ]
    model = replace(model, network=regression("network", rows, _FAULTY_CLAIMS))

    for claim in (claim for some in read.values() for reply in some for claim in reply.claims):
        if claim.verdict:
            model.add_verdict(claim, claim.verdict)
    rows = [
        Row(kind, reply_features(reply.claims), not reply.evidence.example.rating)
        for kind, some in read.items()
        for reply in some
        if reply.claims
    ]
    return replace(model, reply=regression("reply", rows, _FAULTY_REPLIES))


def labelled(replies: Iterable[Checked]) -> Iterable[tuple[Weighed, bool]]:
    """Each claim known to be faulty or sound. Without spans, a faulty reply tells that only if it has one claim."""
    for reply in replies:
        example = reply.evidence.example
        spans: Any = example.extra.get("faulty_spans")
        for each in reply.claims:
            start = example.response.index(each.claim.quote)
            if spans is not None:
                yield each, any(first < start + len(each.claim.quote) and start < last for first, last in spans)
            elif example.rating or len(reply.claims) == 1:
                yield each, not example.rating


def regression(name: str, rows: Sequence[Row], share_faulty: float) -> dict[str, float]:
    """Each kind counts alike, and has the same share of faults, so that no weight stands for a set's base rate."""
    names, sizes = list(rows[0].features), Counter((row.kind, row.faulty) for row in rows)
    features = np.array([[row.features[each] for each in names] for row in rows])
    faulty, kinds = np.array([row.faulty for row in rows]), np.array([row.kind for row in rows])
    weights = np.array(
        [(share_faulty if row.faulty else 1 - share_faulty) / sizes[row.kind, row.faulty] for row in rows]
    )
    fitted = LogisticRegression(fit_intercept=False, max_iter=1000).fit(features, faulty, weights / weights.mean())
    log_odds = fitted.decision_function(features)
    areas = (
        f"{kind} {roc_auc_score(faulty[kinds == kind], log_odds[kinds == kind]):.2f}" for kind in dict.fromkeys(kinds)
    )
    logger.info("The %s regression, on %d rows. ROC AUC there: %s", name, len(rows), ", ".join(areas))
    return {each: round(float(weight), 4) for each, weight in zip(names, fitted.coef_[0], strict=True)}
