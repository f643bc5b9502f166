"""The hub models that the metrics load when the user names none, and how to fetch them ahead of time."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.models.transformer.checkpoint import Checkpoint

_NEEDED = ("model.safetensors", "tokenizer.json", "tokenizer_config.json")
_FETCHED = ["config.json", "model.safetensors", "*token*.json", "vocab.*", "merges.txt", "spm.model"]


@dataclass(frozen=True)
class DefaultModel:
    checkpoint: Checkpoint
    megabytes: int
    terms: str
    metrics: tuple[str, ...]
    is_plain_bert: bool = False  # a BERT or RoBERTa with no head, which `load_backbone` can read by itself

    def download(self) -> Path:
        """Its folder in the hub's cache, fetched first if need be."""
        if folder := self.folder:
            return folder
        from huggingface_hub import snapshot_download

        name, revision = self.checkpoint.source, self.checkpoint.revision
        remedy = "Check the network, and that HF_HUB_OFFLINE is not set; `dialogentail models download` fetches ahead"
        try:
            snapshot_download(name, revision=revision, allow_patterns=_FETCHED)
        except Exception as error:  # The client lets through the errors of whichever HTTP library it has.
            raise InputError(f"cannot be downloaded ({type(error).__name__})", remedy=remedy, path=name) from error
        if not (folder := self.folder):  # With the hub out of reach, the client is content with a part.
            raise InputError("cannot be downloaded whole", remedy=remedy, path=name)
        return folder

    @property
    def folder(self) -> Path | None:
        """Where it is, if it has the very files that our own loaders read."""
        folder = self.checkpoint.folder
        return folder if folder and all((folder / name).is_file() for name in _NEEDED) else None


DEFAULT_MODELS = (
    DefaultModel(
        Checkpoint("sentence-transformers/all-MiniLM-L12-v2", "a50ef00143b4d5391434df20ae11632588ac25be"),
        134,
        "Apache-2.0",
        ("coherence_v1", "entailment"),
        is_plain_bert=True,
    ),
    DefaultModel(
        Checkpoint("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"),
        92,
        "Apache-2.0",
        (
            "coherence",
            "coherence_open",
            "semantic_similarity",
            "semantic_distance",
            "cosine",
            "average",
            "greedy",
            "extrema",
        ),
        is_plain_bert=True,
    ),
    DefaultModel(
        Checkpoint(
            "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
        ),
        480,
        "Apache-2.0",
        ("coherence", "coherence_open"),
        is_plain_bert=True,
    ),
    DefaultModel(
        Checkpoint("cross-encoder/nli-deberta-v3-base", "6c749ce3425cd33b46d187e45b92bbf96ee12ec7"),
        746,
        "Apache-2.0",
        ("coherence_large",),
    ),
    DefaultModel(
        Checkpoint("cross-encoder/nli-deberta-v3-xsmall", "a150876415327c80daeff35ca6f68f5ed8cf5c24"),
        295,
        "Apache-2.0",
        ("consistency", "grounding"),
    ),
    DefaultModel(
        Checkpoint("FacebookAI/roberta-large", "722cf37b1afa9454edce342e7895e588b6ff1d59"),
        1424,
        "MIT",
        ("coherence_large",),
    ),
)


def default_model(checkpoint: Checkpoint) -> DefaultModel | None:
    return next((model for model in DEFAULT_MODELS if model.checkpoint == checkpoint), None)


def models_for(names: Sequence[str]) -> list[DefaultModel]:
    """The models that `names` mean, each a metric's or a model's own; all of them for no name."""
    return [
        model for model in DEFAULT_MODELS if not names or {model.checkpoint.source, *model.metrics}.intersection(names)
    ]
