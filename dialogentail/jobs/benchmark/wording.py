"""A benchmark's results as tables."""

from collections import defaultdict

from dialogentail.jobs.benchmark.results import Benchmark, Board, Figure, Lead, Standing
from dialogentail.report.tables import Table, signature_lines
from dialogentail.report.wording import format_coefficient, format_estimate, format_p
from dialogentail.stats.bootstrap import Undefined

_NAMES = {"spearman": "Spearman", "roc_auc": "ROC AUC"}


def tables(benchmark: Benchmark) -> list[Table]:
    found = []
    for statistic, board in benchmark.boards.items():
        found.append(_figures(_NAMES[statistic], board, benchmark.negated))
        if board.mean.first_metric_leads:
            found.append(_leads(_NAMES[statistic], board))
    if benchmark.signatures:
        found.append(signature_lines(benchmark.signatures))
    return found


def _figures(statistic: str, board: Board, negated: list[str]) -> Table:
    standings = _standings(board)
    published = list(dict.fromkeys(metric for standing in standings.values() for metric in standing.published))
    rows = [
        [
            name,
            f"{standing.n:,}",
            *(
                format_estimate(f.value, f.interval) if isinstance(f, Figure) else None
                for f in standing.metrics.values()
            ),
            *(format_coefficient(standing.published[m]) if m in standing.published else None for m in published),
        ]
        for name, standing in standings.items()
    ]
    notes = [f"{metric} is negated, since lower is better." for metric in negated] + _gaps(board)
    if published:
        notes.append(f"{', '.join(published)}: as published by Yeh, Eskenazi and Mehri (2021).")
    if board.mean.model_labelled:
        notes.append("Model-labelled ratings show the tool at work, and are no evidence of quality.")
    source = "the" if board.mean.model_labelled else "human"
    headers = ["set", "n", *board.mean.metrics, *published]
    return Table(f"{statistic} against {source} ratings [95% interval]", headers, rows, "\n".join(notes))


def _leads(statistic: str, board: Board) -> Table:
    first, *others = board.mean.metrics
    rows = [
        [name, *(cell for lead in standing.first_metric_leads.values() for cell in _lead_cells(lead))]
        for name, standing in _standings(board).items()
    ]
    corrected = ", Holm-corrected in each row" if len(others) > 1 else ""
    headers = ["set", *(header for other in others for header in (f"over {other}", "p"))]
    return Table(f"Lead of {first} in {statistic} (paired bootstrap{corrected})", headers, rows)


def _lead_cells(lead: Lead | Undefined) -> list[str | None]:
    if isinstance(lead, Undefined):
        return [None, None]
    return [format_estimate(lead.value, lead.interval, signed=True), None if lead.p is None else format_p(lead.p)]


def _standings(board: Board) -> dict[str, Standing]:
    named = [*board.sets.items(), ("(mean)", board.mean)] if len(board.sets) > 1 else board.sets.items()
    return {name + " (model-labelled)" * standing.model_labelled: standing for name, standing in named}


def _gaps(board: Board) -> list[str]:
    """Why a figure is missing, and where one rests on fewer responses than the set has."""
    missing, partial = defaultdict(list), defaultdict(list)
    for name, standing in board.sets.items():
        for metric, figure in standing.metrics.items():
            if isinstance(figure, Undefined):
                missing[metric, figure.reason].append(name)
            elif figure.n < standing.n:
                partial[metric].append(f"{standing.n - figure.n:,} of {name}")
    return [f"No figure for {metric} on {', '.join(sets)}: {reason}." for (metric, reason), sets in missing.items()] + [
        f"Responses with no {metric} score are left out: {', '.join(counts)}." for metric, counts in partial.items()
    ]
