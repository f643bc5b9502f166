"""The 2019 toolkit's ``plot``: the main command as one call."""

import os
from collections.abc import Sequence
from pathlib import Path

from dialogentail.io.files import StrPath
from dialogentail.jobs.evaluate import EvaluateSettings, evaluate
from dialogentail.logs.reading import ReadOptions
from dialogentail.metrics import PAPER_TURNS
from dialogentail.metrics.base import MetricOptions
from dialogentail.report.tables import format_sections


def plot(
    response_file: StrPath,
    human_judgment_file: StrPath | None,
    generator_types: Sequence[str] | None,
    bert_model_dir: StrPath | None = None,
    esim_model: StrPath | None = None,
    embedding_method: StrPath | None = None,
    plots_dir: StrPath | None = None,
) -> None:
    """Print the statistics, and write the plots, ``scores.csv`` and ``results.json`` in `plots_dir` (``./plots``)."""
    reading = ReadOptions(generator_types=tuple(generator_types) if generator_types else None)
    options = MetricOptions(
        entailment_model=_text(bert_model_dir),
        esim_model=_text(esim_model),
        embedding=_text(embedding_method),
        last_turns=PAPER_TURNS,
    )
    settings = EvaluateSettings(
        responses=response_file,
        judgments=human_judgment_file,
        reading=reading,
        options=options,
        folder=Path(plots_dir or "plots"),
    )
    print(format_sections(evaluate(settings).sections()))


def _text(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)
