"""The dialogues and ratings that the judges learn from, less all that overlaps a report set, and what is held out."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dialogentail.datasets.corpora import CORPORA, NON_COMMERCIAL, load_corpus, load_dailydialog_pp
from dialogentail.datasets.overlap import RatedTurns, turn_key
from dialogentail.datasets.rated import FIT_SETS, REPORT_SETS, load_rated
from dialogentail.dialogue import Dialogue
from dialogentail.text import normalize
from dialogentail.train.judge.data import TrainingExample

_NEVER_LEARNED = (*REPORT_SETS, "decode")
_ONE_DIALOGUE_IN, _ONE_RATED_CONTEXT_IN = 25, 5
# Enough for a correlation within each fit set, however small a trial is.
_FEWEST_RATED_ROWS = 50


@dataclass(frozen=True, slots=True)
class Exchange:
    """A history with replies that people gave to it, and other texts that are known not to be replies to it."""

    history: tuple[str, ...]
    truths: tuple[str, ...]
    later_turns: tuple[str, ...] = ()
    adversarial: tuple[str, ...] = ()


def exchanges(dialogues: Iterable[Dialogue]) -> list[Exchange]:
    return [
        Exchange(dialogue.turns[:place], (dialogue.turns[place],), dialogue.turns[place + 1 :])
        for dialogue in dialogues
        for place in range(1, len(dialogue.turns))
    ]


class Sources:
    """Normalized training material: a `share` of each corpus or, with `permissive_only`, of those known to allow
    commercial use.
    """

    def __init__(self, *, permissive_only: bool = False, share: float = 1.0) -> None:
        # Fit sets too: a judge that had seen their true replies would look too good on the ratings held out.
        self._rated_turns = RatedTurns([*_NEVER_LEARNED, *FIT_SETS])
        self._permissive_only = permissive_only
        self._step = round(1 / share)
        self.training: dict[str, list[Dialogue]] = {}
        self.held_out: dict[str, list[Dialogue]] = {}
        for name, corpus in CORPORA.items():
            if permissive_only and corpus.terms == NON_COMMERCIAL:
                continue
            dialogues = load_corpus(name)[:: self._step]
            kept = [d.turns for d in dialogues if d.turns and not self._rated_turns.shares_turn(d.turns)]
            self.training[name], self.held_out[name] = [], []
            for turns in kept:
                side = self.held_out if _is_held_out(turns[0], _ONE_DIALOGUE_IN) else self.training
                side[name].append(Dialogue(_normalized(turns)))

    def training_exchanges(self) -> dict[str, list[Exchange]]:
        by_corpus = {name: exchanges(dialogues) for name, dialogues in self.training.items()}
        if not self._permissive_only:
            # DailyDialog++ takes its contexts from DailyDialog, held-out dialogues among them.
            held_out = {turn_key(turn) for dialogue in self.held_out["dailydialog"] for turn in dialogue.turns}
            by_corpus["dailydialog-pp"] = [
                Exchange(_normalized(item.context), _normalized(item.positives), (), _normalized(item.adversarial))
                for item in load_dailydialog_pp()[:: self._step]
                if held_out.isdisjoint(map(turn_key, item.context))
                and not self._rated_turns.shares_turn([*item.context, *item.positives, *item.adversarial])
            ]
        return by_corpus


def rated_examples(share: float = 1.0) -> tuple[list[TrainingExample], list[TrainingExample]]:
    """A `share` of the fit sets, rated from 0 to 1, as rows to learn from and rows held out. `kind` names the set."""
    report_turns = RatedTurns(_NEVER_LEARNED)
    training: list[TrainingExample] = []
    held_out: list[TrainingExample] = []
    for name in FIT_SETS:
        rated = load_rated(name)
        assert rated.scale is not None
        low, high = rated.scale
        for row in rated.examples:
            if row.rating is None or report_turns.shares_turn([*row.turns, row.response, *row.references]):
                continue
            side = held_out if _is_held_out(row.turns[-1], _ONE_RATED_CONTEXT_IN) else training
            side.append(
                TrainingExample(
                    _normalized(row.turns), normalize(row.response), name, (row.rating - low) / (high - low)
                )
            )
    return _thinned(training, share), _thinned(held_out, share)


def _thinned(rows: list[TrainingExample], share: float) -> list[TrainingExample]:
    return rows[:: min(round(1 / share), len(rows) // _FEWEST_RATED_ROWS)]


def _normalized(turns: Sequence[str]) -> tuple[str, ...]:
    return tuple(normalize(turn) for turn in turns if turn.strip())


def _is_held_out(turn: str, one_in: int) -> bool:
    """Decided by the text, so that a context found in two sets falls on one side."""
    return zlib.crc32(turn_key(turn).encode()) % one_in == 0
