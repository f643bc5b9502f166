"""The output folder: what it may hold before a run, and how a finished model takes its place."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dialogentail.errors import InputError
from dialogentail.formats.files import write_text
from dialogentail.formats.json_files import read_json
from dialogentail.train.checkpoints import load_checkpoint

EVAL_RESULTS = "eval_results.txt"
_RECORD = "training.json"
_RECORD_VERSION = 1
_CONFIG = "config.json"
_MODEL_FILES = (_CONFIG, "bert_config.json", "model*.safetensors*", "pytorch_model*.bin*")
# Left beside a new model, these would be taken for parts of it.
_COMPANION_FILES = (
    *(_RECORD, EVAL_RESULTS, "modules.json", "sentence_bert_config.json", "added_tokens.json", "merges.txt"),
    *("special_tokens_map.json", "tokenizer.json", "tokenizer_config.json", "vocab.json", "vocab.txt"),
)


class OutputFolder:
    """A run keeps all its files in a subfolder until it ends, so an earlier model survives a run that fails.

    A *recipe* is all that decides the weights: the settings and a digest of the training pairs.
    """

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError("is a file", remedy="Give --output_dir a folder", path=path)
        self.path = path
        self.workspace = path / "unfinished_run"
        self.checkpoint = self.workspace / "checkpoint.pt"
        self._claim = self.workspace / "recipe.json"

    def holds_model(self) -> bool:
        return any(self._files(_MODEL_FILES))

    def require_free(self) -> None:
        if self.checkpoint.exists():
            remedy = "Add --resume to go on with it, or --overwrite to start anew"
            raise InputError("holds an unfinished run", remedy=remedy, path=self.path)
        if self.holds_model():
            remedy = "Choose another --output_dir, or add --overwrite to replace it"
            raise InputError("already holds a model", remedy=remedy, path=self.path)

    def claim(self, recipe: Mapping[str, Any]) -> None:
        """Begin anew. The mark lets ``--resume`` go on even after a kill before the first checkpoint."""
        self.checkpoint.unlink(missing_ok=True)
        write_text(self._claim, json.dumps(recipe))

    def is_claimed_for(self, recipe: Mapping[str, Any]) -> bool:
        return self._claim.exists() and bool(read_json(self._claim) == recipe)

    def has_finished(self, recipe: Mapping[str, Any]) -> bool:
        return (self.path / _CONFIG).exists() and self.record().get("recipe") == recipe

    def unfinished_run(self, recipe: Mapping[str, Any]) -> dict[str, Any] | None:
        """The checkpoint, if there is one. It must be of `recipe`."""
        if not self.checkpoint.exists():
            return None
        state = load_checkpoint(self.checkpoint)
        began = state.get("recipe", {})
        if changes := [f"{key} {began.get(key)}, not {now}" for key, now in recipe.items() if began.get(key) != now]:
            remedy = "Repeat its flags and data, or start anew with --overwrite in place of --resume"
            raise InputError(f"the unfinished run has {'; '.join(changes)}", remedy=remedy, path=self.path)
        return state

    def record(self) -> dict[str, Any]:
        """How the model here was trained; empty if we did not train it."""
        path = self.path / _RECORD
        record = read_json(path) if path.exists() else None
        if not isinstance(record, dict) or not isinstance(version := record.get("format_version"), int):
            return {}
        if version > _RECORD_VERSION:
            cause = f"has format {version}, and this release reads up to {_RECORD_VERSION}"
            raise InputError(cause, remedy="Upgrade dialogentail", path=path)
        return record

    @contextmanager
    def publishing(self, record: Mapping[str, Any]) -> Iterator[Path]:
        """Yield a folder for the new model's files, which then replace the old model's."""
        stage = self.workspace / "model"
        shutil.rmtree(stage, ignore_errors=True)
        write_text(stage / _RECORD, json.dumps({"format_version": _RECORD_VERSION, **record}, indent=2) + "\n")
        yield stage
        # The config goes first and comes last, so a kill in between never leaves a mixture that loads.
        for old in list(self._files(_MODEL_FILES + _COMPANION_FILES)):
            old.unlink()
        for new in sorted(stage.iterdir(), key=lambda file: file.name == _CONFIG):
            new.replace(self.path / new.name)
        shutil.rmtree(self.workspace)

    def _files(self, patterns: tuple[str, ...]) -> Iterator[Path]:
        return (file for pattern in patterns for file in self.path.glob(pattern))
