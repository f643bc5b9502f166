"""The 2019 toolkit's main job: score responses, set the scores against ratings, and draw the paper's plots."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from tqdm import tqdm

from dialogentail.datasets.download import DownloadError
from dialogentail.datasets.rated import RatedSet
from dialogentail.datasets.sources import examples_to_score, load_source
from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, write_text
from dialogentail.jobs.evaluate.figures import KINDS, KINDS_WITHOUT_RATINGS, Gallery, Plot
from dialogentail.jobs.evaluate.results import Analysis, Results, Scores, analyse, check_ratings
from dialogentail.jobs.evaluate.wording import heading, tables, verdict
from dialogentail.jobs.keywords import EvaluateKeywords, Rows
from dialogentail.jobs.results import Result, choose, figures_frame
from dialogentail.jobs.settings import JobSettings
from dialogentail.logs.in_memory import Input, as_source
from dialogentail.metrics import EVALUATED_METRICS, PAPER_TURNS, choose_metrics, warn_if_fitted
from dialogentail.report.html import Page
from dialogentail.report.json_text import format_json, to_plain
from dialogentail.report.style import save_figure
from dialogentail.report.tables import Table
from dialogentail.report.wording import format_count
from dialogentail.scores.scorer import Scorer
from dialogentail.scores.table import ScoreTable
from dialogentail.stats import CORRELATIONS
from dialogentail.stats.labels import PAPER_CUTS, Pair

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

_SCORES, _RESULTS = "scores.csv", "results.json"
_LONGEST_STEM = 120


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings(JobSettings):
    """`responses` is None for the paper's. `rating_cuts` are on its 0 to 3; `rating_scale` is None for the data's.

    `plots` names the kinds to draw: None is all, and no kind or ``none`` is none.
    With no `plots_dir`, only the report is written.
    """

    responses: Input | None = None
    human_judgment: StrPath | None = None
    model_labelled: bool = False
    rating_cuts: Pair = PAPER_CUTS
    rating_scale: Pair | None = None
    plots_dir: StrPath | None = None
    plots: Sequence[str] | None = None
    plot_format: str = "pdf"
    report: StrPath | None = None

    @property
    def folder(self) -> Path | None:
        return None if self.plots_dir is None else Path(self.plots_dir)


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """What `evaluate` returns."""

    _scores: Scores
    _results: Results
    _plots: list[Plot]

    def to_dict(self) -> dict[str, Any]:
        return to_plain(self._results)

    def sections(self) -> list[str | Table]:
        return [heading(self._results), *tables(self._scores, self._results), verdict(self._scores, self._results)]

    @property
    def scores(self) -> "pd.DataFrame":
        """A row for each reply, as in ``scores.csv``."""
        return self._scores.table.frame.copy()

    @property
    def systems(self) -> "pd.DataFrame":
        """Each system's mean rating, and its mean on each metric."""
        return figures_frame(
            {"system": system, "metric": metric} | mean
            for system, group in self.to_dict()["systems"].items()
            for metric, mean in group["means"].items()
        )

    @property
    def agreement(self) -> "pd.DataFrame":
        """Each metric's correlations with the ratings, over replies and over systems. Empty without ratings."""
        agreement = self.to_dict()["agreement"]
        return figures_frame(
            {"metric": metric, "level": level, "statistic": statistic}
            | (found if "undefined" in found else found[statistic] | {"n": found["n"]})
            | {"model_labelled": agreement["model_labelled"]}
            for level in (("turn", "system") if agreement else ())
            for metric, found in agreement[f"{level}_level"].items()
            for statistic in CORRELATIONS
        )

    @property
    def plots(self) -> list[str]:
        """The names that `plot` takes: those of the command's files, less the data's name."""
        return [plot.name for plot in self._plots]

    def plot(self, name: str | None = None) -> "Figure":
        """One of `plots`, by default the first."""
        plots = {plot.name: plot for plot in self._plots}
        return plots[choose(name, plots, "plot")].draw()


def evaluate(response_file: Rows | None = None, **keywords: Unpack[EvaluateKeywords]) -> Evaluation:
    """``dialogentail evaluate``: the paper's statistics and plots. It writes the folder only if given ``plots_dir``."""
    responses = None if response_file is None else as_source(response_file)
    settings = EvaluateSettings.of(EvaluateKeywords, keywords, responses=responses, last_turns=PAPER_TURNS)
    if keywords.get("plot_format") and not settings.folder:
        raise InputError("plot_format is for the plots that are written", remedy="Add plots_dir")
    # Scoring may take hours, so what can be refused is refused first.
    _check_outputs(settings)
    data = _load_responses(settings)
    analysis = Analysis(settings.rating_cuts, settings.rating_scale, settings.resamples, settings.seed)
    check_ratings(data, analysis)
    _check_plots(settings.plots or (), data)
    specs = choose_metrics(settings.metrics or EVALUATED_METRICS, settings.options)
    warn_if_fitted(specs, [data.name])

    scores = _score(data, settings.scorer(specs))
    scores.table.log_notices()
    results = analyse(scores, analysis)

    plots = _choose_plots(Gallery(scores, results, analysis), settings.plots)
    if settings.folder:
        scores.table.write(settings.folder / _SCORES)
        write_text(settings.folder / _RESULTS, format_json(results) + "\n")
        _save_plots(plots, data.name, settings.folder, settings.plot_format)
    if settings.report:
        figures = [(plot.caption, plot.draw()) for plot in plots if plot.caption]
        page = Page(data.name, scores.table)
        page.write(settings.report, verdict=verdict(scores, results), figures=figures, tables=tables(scores, results))
    return Evaluation(scores, results, plots)


def _check_outputs(settings: EvaluateSettings) -> None:
    if settings.report and Path(settings.report).suffix.lower() not in (".html", ".htm"):
        raise InputError("cannot be the report", remedy="Name a file that ends in .html", path=settings.report)
    if settings.folder and settings.folder.is_file():
        raise InputError("is not a folder", remedy="Choose another --plots_dir", path=settings.folder)
    ours = (settings.folder / _SCORES, settings.folder / _RESULTS) if settings.folder else ()
    # These two names are common, and the user did not choose them.
    for path in ours:
        if path.is_file() and not _is_ours(path):
            remedy = "Move it, or choose another --plots_dir"
            raise InputError("would be replaced, but dialogentail did not write it", remedy=remedy, path=path)
    settings.guard(*ours, settings.report, inputs=[settings.responses, settings.human_judgment])


def _check_plots(kinds: Sequence[str], data: RatedSet) -> None:
    rated = any(example.ratings for example in data.examples)
    for kind in [] if list(kinds) == ["none"] else kinds:
        if kind not in KINDS:
            remedy = f"Choose from {', '.join(KINDS)}, or give none alone. The folder's flag is --plots_dir"
            raise InputError(f"there is no kind of plot named {kind!r}", remedy=remedy)
        if not rated and kind not in KINDS_WITHOUT_RATINGS:
            remedy = f"Add ratings, or choose from {', '.join(KINDS_WITHOUT_RATINGS)}"
            raise InputError(f"has no ratings, which {kind} plots need", remedy=remedy, path=data.name)


def _is_ours(path: Path) -> bool:
    with path.open("rb") as stream:
        return re.search(rb'"dialogentail_(format|version)"', stream.read(2**16)) is not None


def _load_responses(settings: EvaluateSettings) -> RatedSet:
    """The demo stands in for the paper's files only for a user who said nothing of the data."""
    try:
        data = load_source(settings.responses or "reddit", settings.reading, settings.human_judgment)
    except DownloadError as error:
        if settings.responses or settings.human_judgment or settings.reading.generator_types:
            raise
        logger.warning("The paper's Reddit files cannot be had, so this runs `demo` instead.\n  %s\n", error)
        data = load_source("demo", settings.reading)
    return replace(data, model_labelled=True) if settings.model_labelled else data


def _score(data: RatedSet, scorer: Scorer) -> Scores:
    responses = examples_to_score(data)
    scored = scorer.score_in_turn([*responses, *_ground_truths(data.examples)])
    table, truths = (
        ScoreTable.of(part, scorer).load() for part in (scored[: len(responses)], scored[len(responses) :])
    )
    return Scores(data, table, truths.frame)


def _ground_truths(examples: Sequence[Example]) -> list[Example]:
    """Each first reference as a response. It keeps no references, since it would only be matched with itself."""
    distinct = {(each.history, each.persona, each.references[0]): each for each in examples if each.references}
    return [
        replace(each, response=each.references[0], system="ground_truth", references=(), ratings=())
        for each in distinct.values()
    ]


def _choose_plots(gallery: Gallery, kinds: Sequence[str] | None) -> list[Plot]:
    chosen = [plot for plot in gallery if kinds is None or plot.kind in kinds]
    if absent := [kind for kind in KINDS if kind in (kinds or ()) and all(plot.kind != kind for plot in chosen)]:
        logger.warning("These metrics and data give no plot of the kind %s.", " or ".join(absent))
    return chosen


def _save_plots(plots: Sequence[Plot], data_name: str, folder: Path, file_format: str) -> None:
    stem = re.sub(r"[^\w. +-]", "_", data_name).lstrip(".")[:_LONGEST_STEM]
    for plot in tqdm(plots, desc="drawing", unit=" plots", disable=None, leave=False):
        save_figure(plot.draw(), folder / f"{stem}_{plot.name}.{file_format}")
    logger.info("Wrote %s, %s and %s in %s", _SCORES, _RESULTS, format_count(len(plots), "plot"), folder)
