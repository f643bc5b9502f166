"""The main job from end to end."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from dialogentail.datasets.rated import RatedSet
from dialogentail.errors import InputError
from dialogentail.formats.files import write_text
from dialogentail.formats.score_files import write_records
from dialogentail.jobs.evaluate.figures import Gallery
from dialogentail.jobs.evaluate.results import Results, Settings, analyse, check_ratings
from dialogentail.jobs.evaluate.scores import Scores, score_all
from dialogentail.jobs.evaluate.summary import heading, verdict
from dialogentail.jobs.evaluate.tables import tables
from dialogentail.metrics.base import MetricOptions
from dialogentail.report.html import ReportBuilder
from dialogentail.report.json_text import format_json
from dialogentail.report.style import save_figure
from dialogentail.report.tables import Table
from dialogentail.scoring.records import record_columns, records

_SCORES, _RESULTS = "scores.csv", "results.json"
_LONGEST_STEM = 120


@dataclass(frozen=True)
class Outputs:
    folder: Path
    plot_format: str = "pdf"
    report: Path | None = None


@dataclass(frozen=True)
class Evaluation:
    """The results, the same for people to read, and the plots that were written."""

    results: Results
    sections: list[str | Table]
    plots: list[Path]


def evaluate(
    data: RatedSet,
    metrics: Sequence[str] | None,
    options: MetricOptions,
    settings: Settings,
    outputs: Outputs,
    *,
    cache: bool = True,
) -> Evaluation:
    """Score `data`, and write ``scores.csv``, ``results.json``, the plots and, if asked for, the report."""
    # Scoring may take hours, so what can be refused is refused first.
    check_ratings(data, settings)
    _check_outputs(outputs)
    scores = score_all(data, metrics, options, cache=cache)
    results = analyse(scores, settings)
    _write_score_table(scores, outputs.folder / _SCORES)
    write_text(outputs.folder / _RESULTS, format_json(results) + "\n")

    stem = re.sub(r"[^\w. +-]", "_", data.name).lstrip(".")[:_LONGEST_STEM]
    paths, figures = [], []
    for plot in tqdm(Gallery(scores, results, settings), desc="drawing", unit=" plots", disable=None, leave=False):
        paths.append(outputs.folder / f"{stem}_{plot.name}.{outputs.plot_format}")
        save_figure(plot.figure, paths[-1])
        if plot.caption:
            figures.append((plot.caption, plot.figure))

    title, body, conclusion = heading(results), tables(scores, results), verdict(results)
    if outputs.report:
        report = ReportBuilder(data.name, scores.metrics)
        for example, row in scores.rows():
            report.add(example, row)
        report.write(
            outputs.report,
            signatures=results.signatures,
            verdict=conclusion,
            figures=figures,
            tables=body,
            model_labelled=data.model_labelled,
        )
    return Evaluation(results, [title, *body, conclusion], paths)


def _check_outputs(outputs: Outputs) -> None:
    if outputs.report and (outputs.report.suffix.lower() not in (".html", ".htm") or outputs.report.is_dir()):
        raise InputError("cannot be the report", remedy="Name a file that ends in .html", path=outputs.report)
    # These two names are common, and the user did not choose them: under `--plots_dir .` one could be the input.
    for path in (outputs.folder / _SCORES, outputs.folder / _RESULTS):
        if path.exists() and not _is_ours(path):
            remedy = "Move it, or choose another --plots_dir"
            raise InputError("would be replaced, but dialogentail did not write it", remedy=remedy, path=path)
    for folder in (outputs.folder, *([outputs.report.parent] if outputs.report else [])):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            cause = f"is not a folder that can be written in ({error.strerror})"
            raise InputError(cause, remedy="Choose another", path=folder) from error


def _is_ours(path: Path) -> bool:
    with path.open("rb") as stream:
        return re.search(rb'"dialogentail_(format|version)"', stream.read(2**16)) is not None


def _write_score_table(scores: Scores, path: Path) -> None:
    """The file that ``dialogentail score`` would write."""
    renamed = {"rating": "model_labelled_rating"} if scores.data.model_labelled else {}
    rows = ({renamed.get(k, k): v for k, v in row.items()} for _, row in records(scores.rows(), scores.metrics))
    write_records(rows, path, columns=record_columns(scores.metrics), signatures=scores.responses.attrs["signatures"])
