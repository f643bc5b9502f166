"""Match the edges of a guess with those of its reference. Keys are counted, not edges."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from dialogentail.scorers.ucca.constructions import Candidate, is_remote
from dialogentail.scorers.ucca.graph import Positions

EVAL_TYPES = ("labeled", "unlabeled", "weak_labeled")

_WEAKLY_EQUAL = ({"P", "S"}, {"H", "C"}, {"N", "L"}, {"F", "R"})

LabelsByKey = dict[Positions, set[str]]


@dataclass(frozen=True)
class Sides:
    """The edges of one construction in the two passages."""

    guessed: LabelsByKey
    ref: LabelsByKey

    def matches(self, eval_type: str) -> set[Positions]:
        shared = self.guessed.keys() & self.ref.keys()
        if eval_type == "unlabeled":
            return shared
        if eval_type == "weak_labeled":
            return {key for key in shared if _widened(self.guessed[key]) & self.ref[key]}
        return {key for key in shared if self.guessed[key] & self.ref[key]}


def _widened(labels: set[str]) -> set[str]:
    return labels.union(*(pair for pair in _WEAKLY_EQUAL if pair & labels))


def labels_by_key(candidates: Iterable[Candidate]) -> LabelsByKey:
    labels: LabelsByKey = {}
    for candidate in candidates:
        labels.setdefault(candidate.key, set()).update(candidate.edge.labels)
    return labels


def by_category(guessed: list[Candidate], ref: list[Candidate], categories: LabelsByKey) -> dict[str, Sides]:
    """A row for each label. An edge enters the rows that `categories` gives its key, whatever its own label."""
    guessed_rows, ref_rows = _category_rows(guessed, categories), _category_rows(ref, categories)
    labels = sorted({label for labels in categories.values() for label in labels})
    return {label: Sides(guessed_rows[label], ref_rows[label]) for label in labels}


def _category_rows(candidates: list[Candidate], categories: LabelsByKey) -> defaultdict[str, LabelsByKey]:
    rows: defaultdict[str, LabelsByKey] = defaultdict(dict)
    for candidate in candidates:
        if is_remote(candidate):
            continue
        keys = {label: candidate.key for label in categories.get(candidate.key, ()) if label != "U"}
        # The official row U looks up positions with punctuation among keys without, so it finds only empty units.
        if "U" in categories.get(candidate.positions, ()):
            keys["U"] = candidate.positions
        for label, key in keys.items():
            rows[label].setdefault(key, set()).update(candidate.edge.labels)
    return rows


def confusion(guessed: list[Candidate], ref: list[Candidate]) -> Counter[tuple[str, str]]:
    """How often each pair of guessed and reference labels falls on the same key."""
    guessed_labels, ref_labels = (labels_by_key(filter(_tops_its_chain, side)) for side in (guessed, ref))
    keys = {candidate.key for candidate in (*guessed, *ref)}
    return Counter((_shown(guessed_labels.get(key)), _shown(ref_labels.get(key))) for key in keys)


def _tops_its_chain(candidate: Candidate) -> bool:
    parent = candidate.edge.source
    return not parent.incoming or parent.word_positions() != candidate.key


def _shown(labels: set[str] | None) -> str:
    return "|".join(sorted(labels)) if labels else "<UNMATCHED>"
