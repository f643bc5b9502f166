"""The kinds of edge that are scored apart, and how those of a guess match the reference's: by key, not by edge."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from dialogentail.errors import InputError
from dialogentail.scorers.ucca.graph import TERMINAL, Edge, Kind, Passage, Positions


@dataclass(frozen=True)
class Candidate:
    """An edge that counts. Its tokens' texts and tags, by position, are always those of the reference."""

    edge: Edge
    ref: Passage
    tags_by_position: Mapping[int, str]

    @cached_property
    def key(self) -> Positions:
        """What an edge of the other passage must share with this one to match it."""
        return (self.edge.source if _is_implicit(self) else self.edge.child).word_positions()

    @cached_property
    def positions(self) -> Positions:
        return self.edge.child.token_positions()

    @property
    def texts(self) -> set[str]:
        return {self.ref.tokens[position].text.lower() for position in self.positions}

    @property
    def tags(self) -> set[str]:
        return {self.tags_by_position[position] for position in self.positions}


def candidates(passage: Passage, ref: Passage, tags_by_position: Mapping[int, str]) -> list[Candidate]:
    return [
        Candidate(edge, ref, tags_by_position)
        for edge in passage.edges()
        if not (edge.has(TERMINAL, "LA", "LR") or edge.child.is_token or edge.child.kind is Kind.LINKAGE)
    ]


def _has_words(edge: Edge) -> bool:
    return not (edge.child.implicit or edge.has("U") or edge.child.kind is Kind.PUNCTUATION_UNIT)


def _is_primary(candidate: Candidate) -> bool:
    return not candidate.edge.remote and _has_words(candidate.edge)


def _is_remote(candidate: Candidate) -> bool:
    return candidate.edge.remote and _has_words(candidate.edge)


def _is_implicit(candidate: Candidate) -> bool:
    return not candidate.edge.remote and candidate.edge.child.implicit


def _is_multiword(candidate: Candidate) -> bool:
    return _is_primary(candidate) and len(candidate.edge.child.edges_with(TERMINAL)) > 1


def _is_main_relation(candidate: Candidate) -> bool:
    inner_labels = {label for edge in candidate.edge.child.edges for label in edge.labels}
    return candidate.edge.has("P", "S") and inner_labels <= {"C", "F", TERMINAL} and "to" not in candidate.texts


def _is_expletive(candidate: Candidate) -> bool:
    return candidate.edge.has("F") and candidate.texts <= {"it", "there"}


def _verb_labelled(label: str) -> Callable[[Candidate], bool]:
    return lambda candidate: candidate.edge.has(label) and candidate.tags == {"VERB"}


def _predicate_tagged(tag: str) -> Callable[[Candidate], bool]:
    return lambda candidate: _is_main_relation(candidate) and candidate.tags & {"NOUN", "ADJ"} == {tag}


@dataclass(frozen=True)
class Construction:
    title: str
    includes: Callable[[Candidate], bool]
    needs_tags: bool = False


CONSTRUCTIONS = {
    "primary": Construction("Regular edges", _is_primary),
    "remote": Construction("Remote edges", _is_remote),
    "implicit": Construction("Implicit edges", _is_implicit),
    "mwe": Construction("Multi-word expressions", _is_multiword),
    "main_rel": Construction("Main relations", _is_main_relation),
    "expletives": Construction("Expletives", _is_expletive),
    "aspectual_verbs": Construction("Aspectual verbs", _verb_labelled("D"), needs_tags=True),
    "light_verbs": Construction("Light verbs", _verb_labelled("F"), needs_tags=True),
    "pred_nouns": Construction("Predicate nouns", _predicate_tagged("NOUN"), needs_tags=True),
    "pred_adjs": Construction("Predicate adjectives", _predicate_tagged("ADJ"), needs_tags=True),
}
ALWAYS_SCORED = ("primary", "remote", "implicit")
CATEGORIES = "categories"  # stands for a row for each label


def choose_constructions(names: Iterable[str]) -> list[str]:
    """Those that are always scored, then `names`."""
    chosen = list(dict.fromkeys((*ALWAYS_SCORED, *names)))
    known = (*CONSTRUCTIONS, CATEGORIES)
    for name in chosen:
        if name not in known:
            raise InputError(f"there is no construction {name!r}", remedy=f"Choose from: {', '.join(known)}")
    return chosen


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
        if _is_remote(candidate):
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
