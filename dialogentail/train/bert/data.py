"""Which pairs a run reads."""

from dataclasses import dataclass

from dialogentail.datasets.published import inferconvai
from dialogentail.dialogue import NliPair
from dialogentail.errors import InputError
from dialogentail.formats.nli import read_nli_pairs


@dataclass(frozen=True)
class Source:
    """One split of a file or archive, or of InferConvAI where there is no `path`."""

    path: str | None
    split: str

    def __str__(self) -> str:
        return self.path or f"InferConvAI {self.split}"

    def read(self) -> list[NliPair]:
        pairs = read_nli_pairs(self.path or inferconvai(self.split), self.split)
        if not pairs:
            raise InputError("holds no labelled pairs", remedy="Name a file of entailment pairs", path=str(self))
        return pairs


def validation_source(train_dataset: str | None, eval_dataset: str | None, *, required: bool) -> Source | None:
    """The pairs named, or else those that come with the training pairs; InferConvAI's only if some are `required`."""
    if eval_dataset:
        return Source(eval_dataset, "validation")
    if train_dataset and train_dataset.lower().endswith((".tar", ".tar.gz", ".tgz")):
        return Source(train_dataset, "validation")
    return Source(None, "validation") if required or not train_dataset else None
