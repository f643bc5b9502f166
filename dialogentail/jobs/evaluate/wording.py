"""An evaluation for people: what was evaluated, its tables, and what came of it."""

from collections import defaultdict
from collections.abc import Mapping

from dialogentail.dialogue import LABELS
from dialogentail.jobs.evaluate.results import Agreement, Column, Group, Results, Scores
from dialogentail.report.tables import Table
from dialogentail.report.wording import format_coefficient, format_count, format_estimate, format_p
from dialogentail.stats.bootstrap import Mean, Undefined
from dialogentail.stats.correlation import Correlation
from dialogentail.stats.labels import Share


def heading(results: Results) -> str:
    counts = [
        (results.responses, "response"),
        (len(results.systems), "system"),
        (results.conversations, "conversation"),
    ]
    text = f"{results.data}: {', '.join(format_count(*count) for count in counts)}"
    if not (agreement := results.agreement):
        return f"{text}; no ratings, so no correlations"
    text += f"; {agreement.n:,} with {agreement.source} ratings"
    if not (scale := agreement.scale):
        return f"{text} on an unknown scale, so nothing takes them as labels (give --rating_scale LOW,HIGH)"
    assumed = " (assumed; see --rating_scale)" if agreement.scale_assumed else ""
    return f"{text} from {scale.low:g} to {scale.high:g}{assumed}"


def verdict(scores: Scores, results: Results) -> str:
    """The metric that agrees best with the ratings or, without any, the span of the first metric's means."""
    agreement = results.agreement
    text = (agreement and _best_column(scores, agreement)) or _span(results, results.metrics[0])
    if agreement and agreement.model_labelled:
        text += " Model-labelled ratings are no evidence of quality."
    return text


def _best_column(scores: Scores, agreement: Agreement) -> str | None:
    found = {name: each.spearman for name, each in agreement.turn_level.items() if isinstance(each, Correlation)}
    if not found:
        return None
    signs = {column.name: column.spec.sign for column in scores.columns}
    best = max(found, key=lambda name: signs[name] * found[name].value)
    claim = "comes closest to" if len(found) > 1 else "against"
    spearman = format_estimate(found[best].value, found[best].interval)
    return f"{best} {claim} the {agreement.source} ratings: Spearman {spearman}."


def _span(results: Results, metric: str) -> str:
    means = [mean.value for group in results.systems.values() if isinstance(mean := group.means[metric], Mean)]
    if not means:
        return f"No response could be scored for {metric}."
    if min(means) == max(means):
        return f"Mean {metric}: {means[0]:.3f}."
    return f"Mean {metric} runs from {min(means):.3f} to {max(means):.3f} across the systems."


def tables(scores: Scores, results: Results) -> list[Table]:
    found = [_means(scores, results)]
    if agreement := results.agreement:
        found += [_turn_level(scores, agreement), _system_level(scores, agreement)]
        found += [_williams(agreement)] if agreement.williams else []
    if scores.labelled_columns:
        found.append(_labels(scores, results))
        found += [_t_tests(scores, agreement)] if agreement and agreement.scale else []
    return found


def _means(scores: Scores, results: Results) -> Table:
    columns, headers = list(scores.metrics), list(scores.metrics)
    if results.agreement:
        columns.insert(0, "rating")
        headers.insert(0, f"{results.agreement.source} rating")

    def row(name: str, group: Group) -> list[str | int | float | None]:
        return [name, group.n, *(mean.value if isinstance(mean := group.means.get(c), Mean) else None for c in columns)]

    rows = [row(name, group) for name, group in results.systems.items()]
    truth = row("(ground truth)", results.ground_truth)
    rows += [truth] if any(mean is not None for mean in truth[2:]) else []
    return Table("Means by system", ["system", "n", *headers], rows)


def _turn_level(scores: Scores, agreement: Agreement) -> Table:
    raters, note = agreement.raters, ""
    if not isinstance(raters, Undefined):
        note = (
            f"One rater against the mean of the rest: Spearman {format_coefficient(raters.spearman)}."
            f" Krippendorff's alpha {format_coefficient(raters.alpha)}"
            f" ({raters.raters_per_response:.3g} raters a response)."
        )
    title = f"Correlation with {agreement.source} ratings, by response [95% interval]"
    return _correlations(title, {column: agreement.turn_level[column.name] for column in scores.columns}, note)


def _system_level(scores: Scores, agreement: Agreement) -> Table:
    found = {Column(spec): agreement.system_level[metric] for metric, spec in scores.table.specs.items()}
    return _correlations(f"Correlation with {agreement.source} ratings, by system", found, "")


def _correlations(title: str, found: Mapping[Column, Correlation | Undefined], note: str) -> Table:
    rows, missing = [], {}
    for column, each in found.items():
        if isinstance(each, Undefined):
            missing[column.name] = each
            continue
        under_its_metric = column.turn and column.metric not in missing
        row = [f"  {column.against}" if under_its_metric else column.name, f"{each.n:,}"]
        for coefficient in (each.pearson, each.spearman, each.kendall):
            row += [format_estimate(coefficient.value, coefficient.interval), format_p(coefficient.p)]
        rows.append(row)
    headers = ["metric", "n", "Pearson", "p", "Spearman", "p", "Kendall", "p"]
    return Table(title, headers, rows, "\n".join(filter(None, [_why_missing(missing, rows), note])))


def _williams(agreement: Agreement) -> Table:
    rows, missing = [], {}
    for pair in agreement.williams:
        if isinstance(test := pair.test, Undefined):
            missing[f"{pair.first} against {pair.second}"] = test
        else:
            better, worse = (pair.first, pair.second) if test.difference >= 0 else (pair.second, pair.first)
            lead = format_coefficient(abs(test.difference))
            rows.append([better, worse, lead, f"{abs(test.t):.2f}", format_p(test.p)])
    title = f"Williams' test: which metric has the stronger Pearson with {agreement.source} ratings"
    return Table(title, ["stronger", "weaker", "by", "t", "p"], rows, _why_missing(missing, rows))


def _labels(scores: Scores, results: Results) -> Table:
    agreement = results.agreement
    scale = agreement.scale if agreement else None
    rows = []
    for column in scores.labelled_columns:
        if agreement and scale:
            found = agreement.labels[column.label_name]
            shares = [_share(each) for each in (found.accuracy, *found.accuracy_by_label.values())]
        else:
            counts = [
                sum(g.label_counts[column.label_name][label] for g in results.systems.values()) for label in LABELS
            ]
            shares = [f"{count:,}" for count in counts]
        rows.append([_premise(column), *shares, _share(results.ground_truths_entailed[column.label_name])])
    if not (agreement and scale):
        note = "No accuracy, since the ratings' scale is unknown: give --rating_scale LOW,HIGH." if agreement else ""
        return Table("Responses by predicted label", ["against", *LABELS, "ground truths entailed"], rows, note)
    return Table(
        f"Accuracy of the predicted labels against {agreement.source} ratings",
        ["against", "all (n)", *LABELS, "ground truths entailed"],
        rows,
        f"A rating of {scale.entailment_from:.3g} or more counts as entailment, {scale.neutral_from:.3g} or more as"
        " neutral, and less as contradiction (--rating_cuts).",
    )


def _t_tests(scores: Scores, agreement: Agreement) -> Table:
    tests = {_premise(column): agreement.labels[column.label_name].t_tests for column in scores.labelled_columns}
    rows = [
        [premise, *(t.reason if isinstance(t, Undefined) else f"{t.t:z.2f} ({format_p(t.p)})" for t in found.values())]
        for premise, found in tests.items()
    ]
    pairs = [name.replace("_", " ") for name in next(iter(tests.values()))]
    return Table(f"Welch's t (p) of the {agreement.source} ratings between predicted labels", ["against", *pairs], rows)


def _why_missing(missing: Mapping[str, Undefined], rows: list[list[str]]) -> str:
    names = defaultdict(list)
    for name, undefined in missing.items():
        names[undefined.reason].append(name)
    if not rows and len(names) == 1:
        return f"None: {next(iter(names))}."
    return "\n".join(f"None for {', '.join(each)}: {reason}." for reason, each in names.items())


def _share(share: Share | Undefined) -> str:
    return share.reason if isinstance(share, Undefined) else f"{share.value:.1%} ({share.n:,})"


def _premise(column: Column) -> str:
    return f"ESIM, {column.against}" if column.metric == "entailment_esim" else column.against
