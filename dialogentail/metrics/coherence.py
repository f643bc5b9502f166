"""Does the reply make sense after its history? Our two judges, which need no reference."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from dialogentail.dialogue import Example
from dialogentail.formats.files import StrPath
from dialogentail.metrics.base import MetricOptions, Row, part_names, parts
from dialogentail.models.fingerprint import precision_setting
from dialogentail.models.judge.folder import LARGE_JUDGE, SMALL_JUDGE, JudgeFolder

if TYPE_CHECKING:
    from dialogentail.models.judge.ensemble import Ensemble


class _Judged:
    """``<name>_truncated`` is 1 where the judge did not read all of the reply, or of the turn that it answers."""

    def __init__(self, name: str, folder: StrPath, options: MetricOptions) -> None:
        self._folder, self._options = JudgeFolder.read(folder), options
        self._name, self._parts = name, part_names(name, options.last_turns)
        self.columns = (*self._parts, f"{name}_truncated")
        self.settings = {"judge": self._folder.identity} | precision_setting(options.fast)

    def score(self, examples: Sequence[Example]) -> list[Row]:
        rows: list[Row] = [dict.fromkeys(self.columns) for _ in examples]
        if scorable := list(parts(examples, self._parts)):
            scores, cuts = self._ensemble.coherence([(turns, examples[index].response) for index, _, turns in scorable])
            for (index, part, _), score, was_cut in zip(scorable, scores.tolist(), cuts, strict=True):
                rows[index][part] = score
                if part == self._name:
                    rows[index][f"{part}_truncated"] = int(was_cut)
        return rows

    @cached_property
    def _ensemble(self) -> "Ensemble":
        from dialogentail.models.judge.ensemble import Ensemble

        return Ensemble(self._folder, self._options.device, self._options.fast)


class Coherence(_Judged):
    """From 0 to 1, by the small judge or by one adapted from it."""

    def __init__(self, options: MetricOptions) -> None:
        super().__init__("coherence", options.coherence_model or SMALL_JUDGE, options)


class CoherenceLarge(_Judged):
    """From 0 to 1, by the large judge that the small one learned from."""

    def __init__(self, options: MetricOptions) -> None:
        super().__init__("coherence_large", LARGE_JUDGE, options)
