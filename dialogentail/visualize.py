"""The 2019 toolkit's ``plot``: the main command as one call."""

import os
from collections.abc import Sequence
from pathlib import Path

from dialogentail.formats.examples import ReadOptions
from dialogentail.formats.files import StrPath
from dialogentail.jobs.evaluate import PAPER_TURNS
from dialogentail.jobs.evaluate.job import Outputs, evaluate
from dialogentail.jobs.evaluate.results import Settings
from dialogentail.jobs.evaluate.source import load_responses
from dialogentail.metrics.base import MetricOptions
from dialogentail.report.tables import format_sections

__all__ = ["plot"]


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
    data = load_responses(response_file, human_judgment_file, reading)
    print(format_sections(evaluate(data, None, options, Settings(), Outputs(Path(plots_dir or "plots"))).sections))


def _text(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)
