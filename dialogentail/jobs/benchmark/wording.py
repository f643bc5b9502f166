"""A benchmark's results as tables."""

from collections import defaultdict
from collections.abc import Mapping

from dialogentail.jobs.benchmark.reasons import reasons_table
from dialogentail.jobs.benchmark.results import (
    CONVERSATION_RULE,
    FEW_CONVERSATIONS,
    FEW_OF_A_CLASS,
    FEW_RATED,
    Board,
    Figure,
    Lead,
    Results,
    Standing,
    Thresholds,
)
from dialogentail.report.tables import Table, signature_lines
from dialogentail.report.wording import format_coefficient, format_estimate, format_p
from dialogentail.stats.bootstrap import Mean, Undefined
from dialogentail.stats.threshold import FOLDS

_NAMES = {
    "spearman": "Spearman",
    "pearson": "Pearson",
    "kendall": "Kendall",
    "roc_auc": "ROC AUC",
    "accuracy": "Accuracy",
}
_ON = {"response": "", "pair": " on pairs", "conversation": " on whole conversations"}
_HOW = {
    "pair": "The share of pairs in which the preferred reply scores higher; a tie counts a half.",
    "conversation": f"A conversation's score is the {CONVERSATION_RULE} of its replies' scores.",
}


def tables(benchmark: Results) -> list[Table]:
    found = [reasons_table(name, reasons) for name, reasons in benchmark.reasons.items()]
    for board in benchmark.boards.values():
        found.append(_figures(board, benchmark))
        if board.mean.first_metric_leads:
            found.append(_leads(board))
    if benchmark.system_level:
        found.append(_system_level(benchmark))
    found += [_thresholds(name, each, benchmark.negated) for name, each in benchmark.thresholds.items()]
    if benchmark.signatures:
        found.append(signature_lines(benchmark.signatures))
    return found


def measure_name(board: Board, benchmark: Results) -> str:
    source = "the" if board.mean.model_labelled else "human"
    aspect = f" for {benchmark.aspect}" if benchmark.aspect else ""
    return f"{_NAMES[board.statistic]}{_ON[board.unit]} against {source} ratings{aspect}"


def _figures(board: Board, benchmark: Results) -> Table:
    standings = _standings(board)
    published = list(dict.fromkeys(metric for standing in standings.values() for metric in standing.published))
    rows = [
        [
            name,
            f"{standing.n:,}",
            *map(_estimate, standing.metrics.values()),
            *(format_coefficient(standing.published[m]) if m in standing.published else None for m in published),
        ]
        for name, standing in standings.items()
    ]
    notes = [_HOW[board.unit]] if board.unit in _HOW else []
    notes += [f"{metric} is negated, since lower is better." for metric in benchmark.negated]
    notes += _undefined({name: standing.metrics for name, standing in board.sets.items()}) + _left_out(board)
    if small := [name for name, standing in board.sets.items() if standing.small_sample]:
        notes.append(
            f"Warning: small sample in {', '.join(small)}. With under {FEW_RATED} ratings or {FEW_CONVERSATIONS}"
            " conversations, figures and intervals are rough."
        )
    if published:
        notes.append(f"{', '.join(published)}: as published by Yeh, Eskenazi and Mehri (2021).")
    if board.mean.model_labelled:
        notes.append("Model-labelled ratings show the tool at work, and are no evidence of quality.")
    title = f"{measure_name(board, benchmark)} [95% interval]"
    return Table(title, ["set", "n", *board.mean.metrics, *published], rows, "\n".join(notes))


def _leads(board: Board) -> Table:
    first, *others = board.mean.metrics
    rows = [
        [name, *(cell for lead in standing.first_metric_leads.values() for cell in _lead_cells(lead))]
        for name, standing in _standings(board).items()
    ]
    corrected = ", Holm-corrected in each row" if len(others) > 1 else ""
    headers = ["set", *(header for other in others for header in (f"over {other}", "p"))]
    title = f"Lead of {first} in {_NAMES[board.statistic]}{_ON[board.unit]} (paired bootstrap{corrected})"
    return Table(title, headers, rows)


def _lead_cells(lead: Lead | Undefined) -> list[str | None]:
    if isinstance(lead, Undefined):
        return [None, None]
    return [format_estimate(lead.value, lead.interval, signed=True), None if lead.p is None else format_p(lead.p)]


def _system_level(benchmark: Results) -> Table:
    by_set = benchmark.system_level
    rows = [
        [
            name,
            max((f.n for f in figures.values() if isinstance(f, Figure)), default=None),
            *map(_estimate, figures.values()),
        ]
        for name, figures in by_set.items()
    ]
    title = f"{_NAMES[benchmark.correlation]} by system: mean score against mean rating [95% interval]"
    notes = ["The intervals are for these few systems on other conversations, not for other systems."]
    return Table(title, ["set", "systems", *next(iter(by_set.values()))], rows, "\n".join(notes + _undefined(by_set)))


def _thresholds(name: str, thresholds: Thresholds, negated: list[str]) -> Table:
    rows, missing = [], defaultdict(list)
    for metric, found in thresholds.metrics.items():
        if isinstance(found, Undefined):
            missing[found.reason].append(metric)
        else:
            rule = f"{'over' if metric in negated else 'under'} {found.value:.4g}"
            counts = f"{found.bad:,} of {found.n:,}"
            rows.append([metric, rule, _estimate(found.precision), _estimate(found.recall), counts])
    notes = [f"No threshold for {', '.join(metrics)}: {reason}." for reason, metrics in missing.items()]
    if rows:
        notes.append(f"Each has the best F1; precision and recall are cross-validated ({FOLDS} folds) [95% interval].")
    if rows and thresholds.small_sample:
        notes.append(
            f"Warning: small sample. Rate at least {FEW_RATED} replies from {FEW_CONVERSATIONS} conversations, with"
            f" {FEW_OF_A_CLASS} bad and {FEW_OF_A_CLASS} good ones, before you rely on a threshold."
        )
    assumed = " (the lowest third of the scale; see --bad_at)" if thresholds.bad_at_assumed else ""
    title = f"Threshold on {name}, for a rating at or under {thresholds.bad_at:.3g}{assumed}"
    return Table(title, ["metric", "call it bad", "precision", "recall", "rated bad"], rows, "\n".join(notes))


def _estimate(found: Figure | Mean | Undefined) -> str | None:
    return None if isinstance(found, Undefined) else format_estimate(found.value, found.interval)


def _standings(board: Board) -> dict[str, Standing]:
    named = [*board.sets.items(), *((f"(mean of {group})", mean) for group, mean in board.groups.items())]
    named += [("(mean)", board.mean)] if len(board.sets) > 1 else []
    return {name + " (model-labelled)" * standing.model_labelled: standing for name, standing in named}


def _undefined(by_set: Mapping[str, Mapping[str, Figure | Undefined]]) -> list[str]:
    missing = defaultdict(list)
    for name, figures in by_set.items():
        for metric, figure in figures.items():
            if isinstance(figure, Undefined):
                missing[metric, figure.reason].append(name)
    return [f"No figure for {metric} on {', '.join(sets)}: {reason}." for (metric, reason), sets in missing.items()]


def _left_out(board: Board) -> list[str]:
    """Where a figure rests on less than the set has. Metrics that lack the same counts share a line."""
    alike = defaultdict(list)
    for metric in board.mean.metrics:
        figures = {name: (standing.n, standing.metrics[metric]) for name, standing in board.sets.items()}
        gaps = [f"{n - f.n:,} of {name}" for name, (n, f) in figures.items() if isinstance(f, Figure) and f.n < n]
        if gaps:
            alike[", ".join(gaps)].append(metric)
    units = f"{board.unit.capitalize()}s"
    return [f"{units} with no {' or '.join(metrics)} score are left out: {gaps}." for gaps, metrics in alike.items()]
