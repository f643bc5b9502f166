"""Counts of matches, the precision, recall and F1 that follow from them, and the text of the report."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from dialogentail.scorers.ucca.graph import Passage
from dialogentail.scorers.ucca.matching import ALWAYS_SCORED, CONSTRUCTIONS, LabelsByKey, Sides

_NUMBERS = ("p", "r", "f1", "num_matches", "num_guessed", "num_ref", "num_only_guessed", "num_only_ref")


@dataclass(frozen=True)
class Counts:
    """The result for one construction. `errors` counts (guessed, reference) labels, for labeled primary edges only."""

    num_matches: int = 0
    num_guessed: int = 0
    num_ref: int = 0
    errors: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def num_only_guessed(self) -> int:
        return self.num_guessed - self.num_matches

    @property
    def num_only_ref(self) -> int:
        return self.num_ref - self.num_matches

    @property
    def p(self) -> float:
        return self.num_matches / self.num_guessed if self.num_guessed else 1.0

    @property
    def r(self) -> float:
        return self.num_matches / self.num_ref if self.num_ref else 1.0

    @property
    def f1(self) -> float:
        return 2 * self.p * self.r / (self.p + self.r) if self.p and self.r else 0.0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.num_matches + other.num_matches,
            self.num_guessed + other.num_guessed,
            self.num_ref + other.num_ref,
            self.errors + other.errors,
        )


@dataclass(frozen=True)
class Evaluator:
    """The counts of one evaluation type, by construction or category label."""

    results: dict[str, Counts]


@dataclass(frozen=True)
class Scores:
    """``evaluators[eval_type].results[construction]`` holds the counts."""

    evaluators: dict[str, Evaluator]

    @staticmethod
    def aggregate(scores: Iterable["Scores"]) -> "Scores":
        """Add up the counts of several passages."""
        totals: dict[str, dict[str, Counts]] = {}
        for part in scores:
            for eval_type, evaluator in part.evaluators.items():
                total = totals.setdefault(eval_type, {})
                for name, counts in evaluator.results.items():
                    total[name] = total.get(name, Counts()) + counts
        return Scores({eval_type: Evaluator(_categories_last(total)) for eval_type, total in totals.items()})

    def average_f1(self, eval_type: str = "labeled") -> float:
        """The F1 of primary, remote and implicit edges together."""
        return sum((self.evaluators[eval_type].results[name] for name in ALWAYS_SCORED), Counts()).f1

    def to_dict(self) -> dict[str, dict[str, dict[str, Any]]]:
        """What ``--json`` prints."""
        return {
            eval_type: {name: _fields(counts) for name, counts in evaluator.results.items()}
            for eval_type, evaluator in self.evaluators.items()
        }


def _categories_last(results: dict[str, Counts]) -> dict[str, Counts]:
    return {name: results[name] for name in sorted(results, key=lambda name: "" if name in CONSTRUCTIONS else name)}


def _fields(counts: Counts) -> dict[str, Any]:
    errors = [[*labels, count] for labels, count in sorted(counts.errors.items())]
    return {name: getattr(counts, name) for name in _NUMBERS} | {"errors": errors}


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
