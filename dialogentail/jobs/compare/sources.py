"""A score table for each source of a comparison, all scored alike: logs are scored, and so are outdated scores."""

import logging
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dialogentail.datasets.sources import options_by_source, stream_source
from dialogentail.dialogue import Example
from dialogentail.errors import InputError, located
from dialogentail.io.files import display_name
from dialogentail.jobs.compare.stored import StoredScores, holds_scores
from dialogentail.jobs.gates import GateSettings
from dialogentail.logs.in_memory import InMemory, Input
from dialogentail.logs.values import Notation
from dialogentail.metrics import BESIDE_COHERENCE, METRICS, Fact, MetricSpec, choose_metrics, column_spec
from dialogentail.report.wording import listed
from dialogentail.scores.conversations import Verdicts, has_what_it_needs, in_conversations
from dialogentail.scores.files.reading import as_score
from dialogentail.scores.scorer import without_facts
from dialogentail.scores.signatures import meaning, revision_in
from dialogentail.scores.table import ScoreTable, judges_among

logger = logging.getLogger(__name__)

_FACTS_IN_WORDS = {"sources": "sources", "generation": "how replies ended", "system_prompt": "system prompts"}


class Tables(NamedTuple):
    by_source: dict[str, ScoreTable]
    know_endings: bool  # whether all of them tell how their conversations ended


def load_tables(given: Sequence[Input], names: Sequence[str], settings: GateSettings) -> Tables:
    """The tables have the same metrics: by default, those that all stored scores have."""
    sources = names or list(map(str, given))
    if repeated := [source for source, count in Counter(sources).items() if count > 1]:
        raise InputError("is named twice", remedy="Name each file once", path=repeated[0])
    stored, logs = _read(dict(zip(sources, given, strict=True)), settings)
    lacking = list(dict.fromkeys(fact for scores in stored.values() for fact in scores.facts_not_stored))
    specs = _choose(stored, logs, lacking, settings)
    _require_columns(specs, stored, logs)

    scorer = settings.scorer(
        spec for spec in specs if spec.builder and (logs or _must_run(spec, stored, lacking, settings))
    )
    outdated = {source: scores.outdated(scorer, lacking) for source, scores in stored.items()}
    signatures = {s: stored[s].signatures | {m: scorer.signatures[m] for m in outdated[s]} for s in stored}
    _check_signatures(signatures, specs)
    _check_signatures(signatures | {"this run": scorer.signatures}, list(scorer.specs.values()))
    _tell_of_facts_left_out(lacking, stored, logs)

    columns = [[*scores.columns, *scorer.columns * bool(outdated[source])] for source, scores in stored.items()]
    columns += [scorer.columns] * bool(logs)
    shared = [column for column in columns[0] if all(column in each for each in columns)]
    metrics = [spec.name for spec in specs]
    verdicts = Verdicts(specs, judges_among(metrics, shared), settings.ignore_reasons)
    settings.require_a_judge([spec for spec in specs if spec.name in verdicts.judges])

    tables = {}
    for source in sources:
        with located(display_name(source)):
            if source in logs:
                examples = [without_facts(example, lacking) for example in logs[source]]
                replies = [verdicts(*_with_own_columns(*scored, specs)) for scored in scorer.score(examples)]
            else:
                again = settings.scorer(scorer.specs[metric] for metric in outdated[source])
                replies = stored[source].replies(verdicts, again, lacking)
        own = signatures.get(source, scorer.signatures)
        signed = {metric: own[metric] for metric in metrics if metric in own}
        tables[source] = ScoreTable(list(in_conversations(replies)), specs, signed, [*metrics, *shared]).load()
    for metric in metrics:
        if metric not in tables[sources[0]].signatures:
            logger.info("%s has no signature, so nothing shows that every system was scored alike.", metric)
    return Tables(tables, know_endings=not lacking)


def _read(
    origins: Mapping[str, Input], settings: GateSettings
) -> tuple[dict[str, StoredScores], dict[str, list[Example]]]:
    named = [metric if isinstance(metric, str) else metric.name for metric in settings.metrics]
    with _pipes_as_files(origins) as origins:
        with_scores = [source for source, origin in origins.items() if holds_scores(origin, named, settings.reading)]
        logs = {source: origin for source, origin in origins.items() if source not in with_scores}
        told = None if logs else settings.reading  # beside a log, the reading flags are that log's
        readings = options_by_source(list(logs.values()), settings.reading)
        return (
            {source: StoredScores.read(origins[source], source, told) for source in with_scores},
            {source: list(stream_source(origin, readings[origin])) for source, origin in logs.items()},
        )


@contextmanager
def _pipes_as_files(origins: Mapping[str, Input]) -> Iterator[dict[str, Input]]:
    """A pipe can be read only once, and it takes a first look to tell scores from a log."""
    with tempfile.TemporaryDirectory() as folder:
        copies: dict[str, Input] = {}
        for source, origin in origins.items():
            if not isinstance(origin, InMemory) and (origin == "-" or Path(str(origin)).is_fifo()):
                copy = copies[source] = Path(folder, str(len(copies)), Path(display_name(str(origin))).name)
                copy.parent.mkdir()
                pipe = nullcontext(sys.stdin.buffer) if origin == "-" else Path(str(origin)).open("rb")  # noqa: SIM115
                with pipe as stream, copy.open("wb") as file:
                    shutil.copyfileobj(stream, file)
        try:
            yield {**origins, **copies}
        except InputError as error:
            error.path = next(
                (display_name(s) for s, copy in copies.items() if str(copy) == str(error.path)), error.path
            )
            raise


def _choose(
    stored: Mapping[str, StoredScores],
    logs: Mapping[str, Sequence[Example]],
    lacking: Sequence[Fact],
    settings: GateSettings,
) -> list[MetricSpec]:
    named = settings.metrics or (_shared_metrics(stored) if stored else ())
    specs = choose_metrics(named, settings.options, find=column_spec, beside_coherence=not named)
    if (
        (spec := METRICS[BESIDE_COHERENCE]) in specs
        and len(specs) > 1
        and ("sources" in lacking or not settings.metrics)
    ):
        has_sources: dict[object, bool] = defaultdict(bool)
        for source, scores in stored.items():
            for row in scores.rows:
                has_sources[source, row.get("system")] |= row.get(spec.name) is not None
        for source, examples in logs.items():
            for example in examples:
                has_sources[source, example.system] |= has_what_it_needs(example, spec)
        if "sources" in lacking or not all(has_sources.values()):
            specs.remove(spec)
            if settings.metrics or any(has_sources.values()):
                logger.warning("%s is left out on both sides, since not every system has sources.", spec.name)
    settings.require_a_direction(specs)
    return specs


def _shared_metrics(stored: Mapping[str, StoredScores]) -> list[str]:
    found = {
        source: list(each.signatures or filter(METRICS.__contains__, each.columns)) for source, each in stored.items()
    }
    first, *others = found.values()
    if shared := [metric for metric in first if all(metric in other for other in others)]:
        return shared
    holdings = "; ".join(f"{display_name(source)} has {', '.join(names) or 'none'}" for source, names in found.items())
    raise InputError(f"no metric is in every file ({holdings})", remedy="Score them with the same --metrics")


def _must_run(
    spec: MetricSpec, stored: Mapping[str, StoredScores], lacking: Sequence[Fact], settings: GateSettings
) -> bool:
    """Stored scores that agree are compared as they stand, unless a model or function is named to check them by."""
    if not spec.cached or spec.is_implied_by(settings.options):
        return True
    signatures = [scores.signatures.get(spec.name, "") for scores in stored.values()]
    are_of_two_ages = len(set(map(revision_in, signatures))) > 1 or len({each.format for each in stored.values()}) > 1
    saw_more = any(scores.holds(fact) for scores in stored.values() for fact in spec.reads if fact in lacking)
    return all(signatures) and are_of_two_ages and (saw_more or len(set(map(meaning, signatures))) > 1)


def _tell_of_facts_left_out(
    lacking: Sequence[Fact], stored: Mapping[str, StoredScores], logs: Mapping[str, Sequence[Example]]
) -> None:
    held = [
        _FACTS_IN_WORDS[fact]
        for fact in lacking
        if any(scores.holds(fact) for scores in stored.values())
        or any(without_facts(example, [fact]) is not example for examples in logs.values() for example in examples)
    ]
    if held:
        logger.warning(
            "The stored scores do not keep %s, so the metrics and reasons that need those are left out on both sides. "
            "To have them, score the baseline's log again.",
            listed(held),
        )


def _with_own_columns(
    example: Example, scores: Mapping[str, Any], specs: Sequence[MetricSpec]
) -> tuple[Example, Mapping[str, Any]]:
    """Any column of numbers in a log can be a metric, and so can its ratings."""
    if not (own := [spec.name for spec in specs if not spec.builder]):
        return example, scores
    cells = {**example.extra, "rating": example.rating}
    numbers = {column: as_score(cells.get(column), column, Notation()) for column in own}
    return replace(example, extra={k: v for k, v in example.extra.items() if k not in own}), {**scores, **numbers}


def _require_columns(
    specs: Sequence[MetricSpec], stored: Mapping[str, StoredScores], logs: Mapping[str, Sequence[Example]]
) -> None:
    """Stored scores must hold every metric, and a log those that we cannot compute."""
    remedy = "Choose from its columns, or score it again"
    for scores in stored.values():
        if absent := [spec.name for spec in specs if spec.name not in scores.columns]:
            raise InputError(f"has no {absent[0]} column", remedy=remedy, path=scores.name)
    signed = {metric for scores in stored.values() for metric in scores.signatures}
    for source, examples in logs.items():
        with located(display_name(source)):
            if not examples:
                raise InputError("has no rows", remedy="Check the file")
            for column in (spec.name for spec in specs if not spec.builder):
                if column in signed:
                    cause = f"cannot be scored for {column}, which the stored scores have but is not one of our metrics"
                    advice = "Give the function in --metrics, as module:function, or name only other metrics there"
                    raise InputError(cause, remedy=advice)
                if not any(example.ratings if column == "rating" else column in example.extra for example in examples):
                    raise InputError(f"has no {column} column", remedy=remedy)


def _check_signatures(by_source: Mapping[str, Mapping[str, str]], specs: Sequence[MetricSpec]) -> None:
    for spec in specs:
        found = {meaning(each.get(spec.name, "none")): display_name(source) for source, each in by_source.items()}
        if len(found) > 1:
            listing = "; ".join(f"{source} has {signature}" for signature, source in found.items())
            remedy = "Give compare the baseline's scores, the flags that made them, and the new logs unscored"
            if "this run" in by_source and max(map(revision_in, found)) > revision_in(by_source["this run"][spec.name]):
                remedy = f"{remedy}. If a later release scored them, upgrade dialogentail"
            cause = f"the signatures of {spec.name} differ, so its scores cannot be compared: {listing}"
            raise InputError(cause, remedy=remedy)
