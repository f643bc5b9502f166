"""The output folder: what it may hold before a run, how a finished model takes its place, and the training log."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator

from dialogentail.errors import InputError, newer_format
from dialogentail.io.files import write_text
from dialogentail.io.json_files import read_json
from dialogentail.report.style import canvas, save_figure
from dialogentail.train.runs import Recipe, ResumableFolder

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


LogRow = dict[str, Any]
"""``step``, ``epoch``, ``learning_rate``, ``train_loss`` and, where the model was validated, `VALIDATION_COLUMNS`."""

_SCORES = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "entailment_recall": "entailment recall",
    "auc_true_vs_neutral": "AUC, true against neutral",
}
VALIDATION_COLUMNS = {"eval_loss": "loss"} | {name: name for name in _SCORES}


class OutputFolder(ResumableFolder):
    """A run keeps all its files in a subfolder until it ends, so an earlier model survives a run that fails."""

    checkpoint_name = "unfinished_run/checkpoint.pt"
    resume_flag = "--resume"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.workspace = self.checkpoint.parent
        self._claim = self.workspace / "recipe.json"

    def holds_model(self) -> bool:
        return bool(self.files(_MODEL_FILES))

    def require_free(self) -> None:
        if self.checkpoint.exists():
            remedy = "Add --resume to go on with it, or --overwrite to start anew"
            raise InputError("holds an unfinished run", remedy=remedy, path=self.path)
        if self.holds_model():
            remedy = "Choose another --output_dir, or add --overwrite to replace it"
            raise InputError("already holds a model", remedy=remedy, path=self.path)

    def claim(self, recipe: Recipe) -> None:
        """Begin anew. The mark lets ``--resume`` go on even after a kill before the first checkpoint."""
        self.checkpoint.unlink(missing_ok=True)
        write_text(self._claim, json.dumps(recipe))

    def is_claimed_for(self, recipe: Recipe) -> bool:
        return self._claim.exists() and bool(read_json(self._claim) == recipe)

    def has_finished(self, recipe: Recipe) -> bool:
        return (self.path / _CONFIG).exists() and self.record().get("recipe") == recipe

    def record(self) -> dict[str, Any]:
        """How the model here was trained; empty if we did not train it."""
        path = self.path / _RECORD
        record = read_json(path) if path.exists() else None
        if not isinstance(record, dict) or not isinstance(version := record.get("format_version"), int):
            return {}
        if version > _RECORD_VERSION:
            raise newer_format("a training record", version, _RECORD_VERSION, path)
        return record

    @contextmanager
    def publishing(self, record: Mapping[str, Any]) -> Iterator[Path]:
        """Yield a folder for the new model's files, which then replace the old model's."""
        stage = self.workspace / "model"
        shutil.rmtree(stage, ignore_errors=True)
        write_text(stage / _RECORD, json.dumps({"format_version": _RECORD_VERSION, **record}, indent=2) + "\n")
        yield stage
        # The config goes first and comes last, so a kill in between never leaves a mixture that loads.
        self.remove(_MODEL_FILES + _COMPANION_FILES)
        for new in sorted(stage.iterdir(), key=lambda file: file.name == _CONFIG):
            new.replace(self.path / new.name)
        shutil.rmtree(self.workspace)


def write_log(log: list[LogRow], folder: Path) -> None:
    """Write ``training_log.csv`` and ``training_curve.png``."""
    table = pd.DataFrame(log)
    write_text(folder / "training_log.csv", table.to_csv(index=False, float_format="%.6g", lineterminator="\n"))
    validated = "eval_loss" in table
    with canvas(6.8 if validated else 3.4, 2.5) as (figure, losses):
        losses.plot(table["step"], table["train_loss"], linewidth=0.8, label="training")
        losses.set(xlabel="step", ylabel="loss")
        if validated:
            points = table.dropna(subset="eval_loss")
            losses.plot(points["step"], points["eval_loss"], marker=".", label="validation")
            grid = figure.add_gridspec(1, 2)
            losses.set_subplotspec(grid[0])
            scores = figure.add_subplot(grid[1], sharex=losses, xlabel="step", ylabel="validation", ylim=(-0.02, 1.02))
            for column, label in _SCORES.items():
                scores.plot(points["step"], points[column].astype(float), marker=".", label=label)
            scores.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        losses.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        losses.xaxis.set_major_locator(MaxNLocator(nbins=5, integer=True))
    save_figure(figure, folder / "training_curve.png")
