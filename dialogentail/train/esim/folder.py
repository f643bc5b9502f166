"""The serialization folder: which files a run owns there, and when it may replace them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dialogentail.errors import InputError
from dialogentail.formats.files import write_text
from dialogentail.models.allennlp.members import ARCHIVE_NAME, CONFIG_FILE

_RUN_FILES = (
    *(ARCHIVE_NAME, CONFIG_FILE, "best.th", "training_state.th", "model_state_epoch_*.th"),
    *("metrics.json", "metrics_epoch_*.json", "vocabulary/*.txt"),
)


class RunFolder:
    """File names are AllenNLP's. Files of other names are the user's, and are never touched."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError("is a file", remedy="Give -s a folder", path=path)
        self.path = path
        self.archive = path / ARCHIVE_NAME
        self.best_weights = path / "best.th"
        self.checkpoint = path / "training_state.th"

    def epoch_weights(self, epoch: int) -> Path:
        return self.path / f"model_state_epoch_{epoch}.th"

    def write_json(self, name: str, value: Mapping[str, Any]) -> None:
        write_text(self.path / name, json.dumps(value, indent=2) + "\n")

    def require_free(self) -> None:
        if file := next(self._run_files(), None):
            remedy = "Add --recover to go on with that run or --overwrite to replace it, or choose another folder"
            raise InputError(f"already holds {file.name}", remedy=remedy, path=self.path)

    def require_recoverable(self) -> None:
        if not self.checkpoint.exists() and (file := next(self._run_files(), None)):
            remedy = "Use --overwrite to replace it, or choose another folder"
            raise InputError(
                f"holds {file.name}, but no {self.checkpoint.name} to go on from", remedy=remedy, path=self.path
            )

    def clear(self) -> None:
        for file in list(self._run_files()):
            file.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise InputError("is in use by another run", remedy="Choose another folder", path=self.path) from error
        with lock:
            yield

    def _run_files(self) -> Iterator[Path]:
        return (file for pattern in _RUN_FILES for file in self.path.glob(pattern))
