"""Finds a transformer checkpoint and tells which one it is, without loading it or importing torch."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath
from dialogentail.io.json_files import read_json
from dialogentail.models.fingerprint import identify

PINNED_REVISIONS = {
    "cross-encoder/nli-MiniLM2-L6-H768": "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d",
    "google-bert/bert-base-cased": "cd5ef92a9fb2f889e972770a36d4ed042daf221e",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
CONFIG_NAMES = ("config.json", "bert_config.json")
# No attention mask hides padding from these. XLNet's head reads the last position, which is why its tokenizer pads on
# the left; the others convolve, pool or mix over positions.
SENSITIVE_TO_PADDING = frozenset({"convbert", "fnet", "funnel", "mobilebert", "nystromformer", "xlnet", "yoso"})

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_BERT_NAMES = re.compile(r"bert-(base|large)-(multilingual-)?(un)?cased")
# Logs, optimizer states and evaluation results may change without making it another model.
_MODEL_FILES = ("*config.json", "model*.safetensors", "pytorch_model*.bin", "*token*", "vocab*", "merges*", "*.model")
_TOKENIZER_FILES = (
    ("tokenizer.json",),
    ("vocab.txt",),
    ("vocab.json", "merges.txt"),
    ("spm.model",),
    ("spiece.model",),
)


@dataclass(frozen=True)
class Checkpoint:
    """A folder, or a hub model at one commit."""

    source: str
    revision: str | None = None
    cache_dir: str | None = None

    @property
    def identity(self) -> str:
        """The name with the commit or, for a folder, with a hash of its content.

        Scores stored for a model `SENSITIVE_TO_PADDING` without the mark ``+unpadded`` depended on their batch. The
        mark keeps them from being served from the cache or taken as a baseline.
        """
        name = f"{self.source}@{self.revision[:12]}" if self.revision else identify(Path(self.source), _MODEL_FILES)
        return f"{name}+unpadded" if self._model_type() in SENSITIVE_TO_PADDING else name

    def _model_type(self) -> str | None:
        if self.source in PINNED_REVISIONS:  # None is sensitive, and asking the hub would slow every default run.
            return None
        folder = self.folder or _config_on_hub(self.source, self.revision or "main", self.cache_dir).parent
        config = folder / "config.json"
        match read_json(config) if config.is_file() else None:
            case {"model_type": str(model_type)}:
                return model_type
        return None

    @property
    def folder(self) -> Path | None:
        """Where its files are, if they are all here. A commit never changes, so the hub need not be asked about it."""
        if not self.revision:
            return Path(self.source)
        from huggingface_hub import snapshot_download

        with suppress(FileNotFoundError):
            found = snapshot_download(
                self.source,
                revision=self.revision,
                cache_dir=self.cache_dir,
                allow_patterns="config.json",
                local_files_only=True,
            )
            snapshot = Path(found)
            return snapshot if _is_whole(snapshot) else None
        return None


def find_checkpoint(name: StrPath, cache_dir: str | None = None) -> Checkpoint:
    """The checkpoint in the folder `name`, or else on the hub as ``owner/model`` or ``owner/model@revision``."""
    path = Path(name).expanduser()
    if path.is_dir():
        if not any((path / config).is_file() for config in CONFIG_NAMES):
            raise InputError("has no config.json", remedy="Name the folder that the model was saved in", path=path)
        return Checkpoint(str(path), cache_dir=cache_dir)
    if path.exists():
        raise InputError("is a file, not a checkpoint", remedy="Name the model's folder", path=path)
    repository, _, revision = str(name).partition("@")
    if not _HUB_NAME.fullmatch(repository):
        raise InputError("there is no such file or folder", remedy="Check the path", path=path)
    if _BERT_NAMES.fullmatch(repository):
        repository = f"google-bert/{repository}"
    revision = revision or PINNED_REVISIONS.get(repository, "main")
    if not re.fullmatch(r"[0-9a-f]{40}", revision):
        revision = _config_on_hub(repository, revision, cache_dir).parent.name
    return Checkpoint(repository, revision, cache_dir)


def _is_whole(snapshot: Path) -> bool:
    """An interrupted download leaves some of the files. The hub's client cannot tell which of them a model needs."""
    weights = [["model.safetensors"], ["pytorch_model.bin"]]
    weights += [list(read_json(index)["weight_map"].values()) for index in snapshot.glob("*.index.json")]
    return all(
        any(all((snapshot / name).is_file() for name in names) for names in choices)
        for choices in ([["config.json"]], weights, _TOKENIZER_FILES)
    )


def _config_on_hub(repository: str, revision: str, cache_dir: str | None) -> Path:
    """The local copy of the config, whose folder is named after the commit."""
    from huggingface_hub import hf_hub_download

    try:
        # Unlike a query, a download is answered from the local cache when the hub is out of reach.
        return Path(hf_hub_download(repository, "config.json", revision=revision, cache_dir=cache_dir))
    except Exception as error:  # The client lets through the errors of whichever HTTP library it has.
        raise InputError(
            f"is not a path here, and no model of this name could be had from the Hugging Face hub"
            f" ({type(error).__name__})",
            remedy="Check the name and the network, or name the model's folder",
            path=repository,
        ) from error
