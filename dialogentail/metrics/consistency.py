"""Does the reply contradict its speaker, their persona, the user or the system prompt?"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.metrics.base import Metric, MetricOptions, Row
from dialogentail.models.checker.folder import SHIPPED, ConsistencyFolder, holds_consistency_model
from dialogentail.models.embedding import DEFAULT_EMBEDDING, find_embedding
from dialogentail.models.fingerprint import precision_setting
from dialogentail.models.transformer.checkpoint import find_checkpoint

if TYPE_CHECKING:
    from dialogentail.models.checker.checker import Checker
    from dialogentail.models.contradiction import ContradictionFinder

NLI_MODEL = "cross-encoder/nli-deberta-v3-base@6c749ce3425cd33b46d187e45b92bbf96ee12ec7"
CONTRADICTED_BELOW = 0.5
_MAX_TOKENS = 256


def latest(options: MetricOptions) -> Metric:
    """An NLI checkpoint has not learned the sources, so one that a user names runs as revision 1."""
    if options.consistency_model and not holds_consistency_model(options.consistency_model):
        return SelfConsistency(options)
    return Consistency(options)


class Consistency:
    """1 is consistent, as is a reply that nothing came before.

    Where the score is below 0.5, ``consistency_quote`` is the sentence of the reply at fault, and
    ``consistency_turn_quote`` the one that it contradicts. The other columns say where that stands.
    """

    columns = tuple(
        f"consistency{end}" for end in ("", "_turn", "_turn_index", "_turn_quote", "_source", "_quote", "_reason")
    )

    def __init__(self, options: MetricOptions) -> None:
        if options.consistency_model and options.label_order and not options.entailment_model:
            cause = "is no NLI checkpoint, so --label_order does not apply to it"
            raise InputError(cause, remedy="Leave --label_order out", path=options.consistency_model)
        self._options = options
        self._folder = ConsistencyFolder.read(options.consistency_model or SHIPPED)
        self.settings = {
            "checker": self._folder.identity,
            "turns": str(options.consistency_turns),
            **precision_setting(options.fast),
        }

    def score(self, examples: Sequence[Example]) -> list[Row]:
        rows: list[Row] = [dict.fromkeys(self.columns) for _ in examples]
        places = [place for place, example in enumerate(examples) if _can_check(example)]
        findings = (
            self._checker.check([examples[place] for place in places], self._options.consistency_turns)
            if places
            else []
        )
        for place, finding in zip(places, findings, strict=True):
            rows[place]["consistency"] = 1 - finding.chance if finding else 1.0
            if finding and 1 - finding.chance < CONTRADICTED_BELOW:
                rows[place].update(
                    consistency_turn=finding.earlier.turn,
                    consistency_turn_index=finding.earlier.place,
                    consistency_turn_quote=finding.earlier.text,
                    consistency_source=finding.earlier.source,
                    consistency_quote=finding.quote,
                    consistency_reason="contradiction",
                )
        return rows

    @cached_property
    def _checker(self) -> "Checker":
        from dialogentail.models.checker.checker import Checker

        return Checker(self._folder, self._options.device, self._options.fast)


class Said(NamedTuple):
    text: str
    place: int | None  # in the history; None for a line of the persona


class SelfConsistency:
    """Revision 1: an NLI model as published, against the speaker's own turns and persona alone."""

    revision = 1
    reads_system_prompt = False
    columns = ("consistency", "consistency_turn", "consistency_turn_index")

    def __init__(self, options: MetricOptions) -> None:
        if options.consistency_model and holds_consistency_model(options.consistency_model):
            cause = "cannot give the scores of revision 1 of consistency"
            remedy = "Score the baseline again with it, or leave out --consistency_model"
            raise InputError(cause, remedy=remedy, path=options.consistency_model)
        self._options = options
        self._checkpoint = find_checkpoint(options.consistency_model or NLI_MODEL)
        self._label_order = options.label_order if options.consistency_model else None
        self._embedding = find_embedding(DEFAULT_EMBEDDING, options.device, options.fast)
        self.settings = {
            "nli": self._checkpoint.identity,
            "turns": str(options.consistency_turns),
            **({"label_order": ",".join(self._label_order)} if self._label_order else {}),
            **self._embedding.settings,
        }

    def score(self, examples: Sequence[Example]) -> list[Row]:
        rows: list[Row] = [dict.fromkeys(self.columns) for _ in examples]
        scorable = [(row, example) for row, example in zip(rows, examples, strict=True) if _can_check(example)]
        if not scorable:
            return rows
        earlier = [self._said_before(example) for _, example in scorable]
        cases = [([said.text for said in before], e.response) for before, (_, e) in zip(earlier, scorable, strict=True)]
        for (row, _), before, chances in zip(scorable, earlier, self._finder.chances(cases), strict=True):
            worst = max(chances, default=0.0)
            row["consistency"] = 1 - worst
            if 1 - worst < CONTRADICTED_BELOW:
                row["consistency_turn"], row["consistency_turn_index"] = before[chances.index(worst)]
        return rows

    def _said_before(self, example: Example) -> list[Said]:
        recent = islice(own_turns(example), self._options.consistency_turns)
        return [*recent, *(Said(line, None) for line in example.persona)]

    @cached_property
    def _finder(self) -> "ContradictionFinder":
        from dialogentail.models.contradiction import ContradictionFinder
        from dialogentail.models.transformer.nli import TransformerNli

        options = self._options
        nli = TransformerNli(
            self._checkpoint,
            label_order=self._label_order,
            max_length=_MAX_TOKENS,
            device=options.device,
            fast=options.fast,
        )
        return ContradictionFinder(nli, self._embedding)


def _can_check(example: Example) -> bool:
    """Among speakers who only have names, nothing says which one replies, and a score of 1 would be a guess."""
    roles = {turn.role for turn in example.history}
    return bool(example.response.strip()) and ("assistant" in roles or roles <= {None, "user"})


def own_turns(example: Example) -> Iterator[Said]:
    """The replying speaker's turns, latest first: the assistant's or, where no role is given, every second one."""
    history = example.history
    if any(turn.role for turn in history):
        places = (place for place in reversed(range(len(history))) if history[place].role == "assistant")
    else:
        places = (place for place in range(len(history) - 2, -1, -2))
    return (Said(history[place].content, place) for place in places)
