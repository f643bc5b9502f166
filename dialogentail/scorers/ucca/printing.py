"""The text of the report."""

from dialogentail.scorers.ucca.constructions import CONSTRUCTIONS
from dialogentail.scorers.ucca.graph import Passage
from dialogentail.scorers.ucca.matching import LabelsByKey, Sides
from dialogentail.scorers.ucca.scores import Scores


def format_scores(scores: Scores) -> str:
    """The official program's layout."""
    paragraphs = []
    for eval_type, evaluator in scores.evaluators.items():
        paragraphs.append(f"Evaluation type: ({eval_type})")
        paragraphs += [
            f"{CONSTRUCTIONS[name].title if name in CONSTRUCTIONS else f'Category {_escaped(name)}'}:\n"
            f"Precision: {counts.p:.3} ({counts.num_matches}/{counts.num_guessed})\n"
            f"Recall: {counts.r:.3} ({counts.num_matches}/{counts.num_ref})\n"
            f"F1: {counts.f1:.3}"
            for name, counts in evaluator.results.items()
        ]
    first_type = next(iter(scores.evaluators))
    return "\n\n".join([*paragraphs, f"Average {first_type} F1 score: {scores.average_f1(first_type):.3f}"])


def format_confusion(scores: Scores) -> str:
    """The pairs of labels on primary edges, the most frequent first."""
    errors = scores.evaluators["labeled"].results["primary"].errors
    lines = [
        f"{count:>7}  {_escaped(guessed):<11}  {_escaped(ref)}"
        for (guessed, ref), count in sorted(errors.items(), key=lambda item: (-item[1], item[0]))
    ]
    return "\n".join(["Labels of regular edges:", "  count  guessed      reference", *lines])


def format_units(ref: Passage, primary: Sides, eval_type: str) -> str:
    """Which units match, and which only one side has."""
    matches = primary.matches(eval_type)
    lists = {
        "In both": {key: primary.ref[key] for key in matches},
        "Only in the guess": {key: labels for key, labels in primary.guessed.items() if key not in matches},
        "Only in the reference": {key: labels for key, labels in primary.ref.items() if key not in matches},
    }
    lines = [f"Passage {ref.id} ({eval_type})"]
    for title, units in lists.items():
        lines += [f"{title}:", *_unit_lines(units, ref)]
    return "\n".join(map(_escaped, lines))


def _unit_lines(units: LabelsByKey, ref: Passage) -> list[str]:
    return [
        f"  [{' '.join(['|'.join(sorted(units[key])), *(ref.tokens[position].text for position in sorted(key))])}]"
        for key in sorted(units, key=sorted)
    ]


def _escaped(text: str) -> str:
    """`text` with nothing that a terminal would obey."""
    return text if text.isprintable() else repr(text)[1:-1]
