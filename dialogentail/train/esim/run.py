"""From a config file to ``model.tar.gz``."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from dialogentail.datasets.published import ELMO_OPTIONS, ELMO_WEIGHTS, vectors_file
from dialogentail.errors import InputError
from dialogentail.io.files import write_text
from dialogentail.models.allennlp.archive import CONFIG_FILE, locate, write_archive
from dialogentail.models.allennlp.config import ElmoConfig, parse
from dialogentail.models.allennlp.esim import save_weights
from dialogentail.models.device import pick_device
from dialogentail.models.fingerprint import fingerprint
from dialogentail.train.classification import warn_of_neglected_labels
from dialogentail.train.esim.config import Experiment, evaluate_config
from dialogentail.train.esim.data import count_vocabulary, initial_network, read_split
from dialogentail.train.esim.loop import Learner, SerializationFolder, TrainingLoop, prefixed

logger = logging.getLogger(__name__)

_SPLITS = ("train", "validation", "test")
# A recovered run may change these: they decide where it runs and when it ends, not what a step does.
_FREE_ON_RECOVERY = ("cuda_device", "num_epochs", "patience", "model_save_interval", "num_serialized_models_to_keep")


def train_esim(
    config_file: Path,
    output: Path,
    *,
    overrides: str = "",
    datasets: Mapping[str, str] | None = None,
    device: str | None = None,
    overwrite: bool = False,
    recover: bool = False,
) -> dict[str, Any]:
    """Train, write the archive and return the metrics. `datasets` replaces the config's paths, by split."""
    folder = SerializationFolder(output)
    paths = {f"{split}_data_path": path for split, path in (datasets or {}).items()}
    experiment = parse(Experiment, evaluate_config(config_file, overrides) | paths, config_file)
    if overwrite and config_file.resolve() == (output / CONFIG_FILE).resolve():
        raise InputError("would be replaced by the run", remedy="Copy it out of the folder first", path=config_file)
    with folder.locked():
        if recover:
            folder.require_recoverable()
        elif not overwrite:
            folder.require_free()
        place = pick_device(device) if device else _configured_device(experiment.trainer.cuda_device)
        return _train(experiment, _locate_files(experiment, config_file), folder, place, recover=recover)


def _train(
    experiment: Experiment,
    files: Mapping[str, Path],
    folder: SerializationFolder,
    device: torch.device,
    *,
    recover: bool,
) -> dict[str, Any]:
    config = experiment.as_json()
    recipe = _recipe(config, files)
    checkpoint = folder.saved_state(recipe) if recover else None
    if recover and not checkpoint:
        logger.info("%s holds nothing to recover; starting anew.", folder.path)
    splits = {name: read_split(files[key], name) for name in _SPLITS if (key := f"{name}_data_path") in files}
    vocabulary = count_vocabulary(experiment, splits)
    learner = Learner(initial_network(experiment, vocabulary, files), splits["train"], experiment.trainer, device)
    loop = TrainingLoop(experiment, splits, learner, folder, recipe)

    # Only now, with every input read and found good, does an earlier run give way.
    if checkpoint:
        loop.restore(checkpoint)
        logger.info("Recovering at epoch %d, batch %d.", loop.progress.epoch, loop.progress.batches_done)
    else:
        folder.clear()
        loop.save()
    folder.write_json(CONFIG_FILE, config)
    for name, text in vocabulary.as_files().items():
        write_text(folder.path / name, text)
    logger.info("Training on %s pairs, on %s.", f"{len(splits['train'].pairs):,}", device)
    metrics = loop.run()
    if experiment.evaluate_on_test:
        metrics |= prefixed("test", asdict(learner.evaluate(splits["test"], experiment.batching.batch_size)))

    save_weights(learner.network, folder.best_weights)
    elmo = experiment.elmo
    elmo_files = {f"{elmo[0]}.{key}": files[key] for key in ("options_file", "weight_file")} if elmo else {}
    write_archive(folder.archive, config, vocabulary, folder.best_weights, elmo_files)
    folder.write_json("metrics.json", metrics)
    confusion = metrics.get("best_validation_confusion")
    confusion = confusion or learner.evaluate(splits["train"].sample(), experiment.batching.batch_size).confusion
    warn_of_neglected_labels(confusion, "Set trainer.class_weights to 0.75, and trainer.validation_metric to +macro_f1")
    return metrics


def _configured_device(cuda_device: int | None) -> torch.device:
    if cuda_device == -1:
        return torch.device("cpu")
    if cuda_device is None:
        return pick_device()
    if cuda_device < torch.cuda.device_count():
        return torch.device("cuda", cuda_device)
    device = pick_device()
    logger.warning("The config asks for cuda_device %d, which is not here; using %s.", cuda_device, device)
    return device


def _locate_files(experiment: Experiment, config_file: Path) -> dict[str, Path]:
    """Every file that the config names, by the last part of its key."""
    named = {f"{split}_data_path": getattr(experiment, f"{split}_data_path") for split in _SPLITS}
    for embedder in experiment.model.text_field_embedder.token_embedders.values():
        if isinstance(embedder, ElmoConfig):
            named["options_file"] = embedder.options_file or ELMO_OPTIONS
            named["weight_file"] = embedder.weight_file or ELMO_WEIGHTS
        else:
            named["pretrained_file"] = embedder.pretrained_file
    return {key: _locate_file(key, location, config_file) for key, location in named.items() if location is not None}


def _locate_file(key: str, location: str, config_file: Path) -> Path:
    if key == "pretrained_file" and location in ("glove", "word2vec"):
        return vectors_file(location)
    if (file := locate(location, [config_file.parent])) is None:
        raise InputError(f"no such file, named by {key}", remedy="Check the path", path=location)
    return file


def _recipe(config: Mapping[str, Any], files: Mapping[str, Path]) -> dict[str, Any]:
    """All that decides the weights. A file counts by its content, so it may move."""
    settings = {key: value for key, value in _flattened(config) if key.rpartition(".")[2] not in files}
    for name in _FREE_ON_RECOVERY:
        settings.pop(f"trainer.{name}", None)
    return settings | {key: fingerprint(file) for key, file in files.items()}


def _flattened(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
