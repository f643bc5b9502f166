"""Does the reply contradict its speaker, their persona, the user or the system prompt?"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.metrics.base import MetricOptions, Row
from dialogentail.models.checker.folder import SHIPPED, ConsistencyFolder, holds_consistency_model
from dialogentail.models.fingerprint import precision_setting
from dialogentail.models.transformer.checkpoint import find_checkpoint

if TYPE_CHECKING:
    from dialogentail.models.checker.checker import Reader

CONTRADICTED_BELOW = 0.5


class Consistency:
    """1 is consistent, as is a reply that nothing came before.

    Where the score is below 0.5, ``consistency_quote`` is the sentence of the reply at fault, and
    ``consistency_turn_quote`` the one that it contradicts. The other columns say where that stands.
    """

    columns = tuple(
        f"consistency{end}" for end in ("", "_turn", "_turn_index", "_turn_quote", "_source", "_quote", "_reason")
    )

    def __init__(self, options: MetricOptions) -> None:
        self._options, model = options, options.consistency_model
        self._nli = find_checkpoint(model) if model and not holds_consistency_model(model) else None
        if model and not self._nli and options.label_order and not options.entailment_model:
            cause = "is no NLI checkpoint, so --label_order does not apply to it"
            raise InputError(cause, remedy="Leave --label_order out", path=model)
        self._folder = ConsistencyFolder.read(model if model and not self._nli else SHIPPED)
        if self._nli:
            order = {"label_order": ",".join(options.label_order)} if options.label_order else {}
            checker = {"nli": self._nli.identity, **order}
        else:
            checker = {"checker": self._folder.identity, **self._folder.base_setting}
            if not self._folder.heeds_tools:  # Its numbers are as they were, and so its baselines and cache still hold.
                self.revision, self.reads = 2, ("system_prompt",)
        self.settings = {**checker, "turns": str(options.consistency_turns), **precision_setting(options.fast)}

    def score(self, examples: Sequence[Example]) -> list[Row]:
        rows: list[Row] = [dict.fromkeys(self.columns) for _ in examples]
        if not (places := [place for place, example in enumerate(examples) if _can_check(example)]):
            return rows
        from dialogentail.models.checker.contradictions import find_contradictions

        contradictions = find_contradictions(
            self._reader,
            [examples[place] for place in places],
            self._options.consistency_turns,
            bias=0.0 if self._nli else self._folder.bias,
            heeds_tools=self._folder.heeds_tools,
        )
        for place, found in zip(places, contradictions, strict=True):
            rows[place]["consistency"] = 1 - found.chance if found else 1.0
            if found and 1 - found.chance < CONTRADICTED_BELOW:
                rows[place].update(
                    consistency_turn=found.earlier.turn,
                    consistency_turn_index=found.earlier.place,
                    consistency_turn_quote=found.earlier.text,
                    consistency_source=found.earlier.source,
                    consistency_quote=found.quote,
                    consistency_reason="contradiction",
                )
        return rows

    @cached_property
    def _reader(self) -> "Reader":
        from dialogentail.models.checker.checker import Checker, NliChecker

        options, folder = self._options, self._folder
        if not self._nli:
            return Checker(folder.base, folder.weights, device=options.device, fast=options.fast)
        from dialogentail.models.transformer.nli import TransformerNli

        nli = TransformerNli(self._nli, label_order=options.label_order, device=options.device, fast=options.fast)
        return NliChecker(nli, folder.base)


def _can_check(example: Example) -> bool:
    """Among speakers who only have names, nothing says which one replies, and a score of 1 would be a guess."""
    roles = {turn.role for turn in example.history}
    return bool(example.response.strip()) and ("assistant" in roles or roles <= {None, "user"})
