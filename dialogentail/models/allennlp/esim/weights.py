"""``weights.th``, read as tensors alone and written so that AllenNLP 0.8's torch can read it."""

import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath, atomic_path


def load_weights(network: nn.Module, file: Path, *, shown_as: StrPath) -> None:
    """Give a network made on the meta device the weights in `file`, all of which must fit."""
    weights = _read_tensors(file, shown_as)
    expected = {name: tuple(weight.shape) for name, weight in network.state_dict().items()}
    found = {name: tuple(weight.shape) for name, weight in weights.items()}
    for name in expected | found:
        if expected.get(name) != found.get(name):
            raise InputError(
                f"{name} is {found.get(name, 'absent')} here, but {expected.get(name, 'absent')} by the config",
                remedy="The weights, the config, the vocabulary and any ELMo options must be one model's",
                path=shown_as,
            )
        if not weights[name].isfinite().all():
            raise InputError(f"{name} holds NaN or infinity", remedy="Train the model again", path=shown_as)
    network.load_state_dict({name: weight.float() for name, weight in weights.items()}, assign=True)


def save_weights(network: nn.Module, file: Path) -> None:
    # Cloned because on a GPU an LSTM's weights are views of one buffer.
    weights = {name: weight.cpu().clone() for name, weight in network.state_dict().items()}
    with atomic_path(file) as scratch:
        torch.save(weights, scratch, _use_new_zipfile_serialization=False)


def _read_tensors(file: Path, shown_as: StrPath) -> dict[str, Tensor]:
    refusal = InputError(
        "is damaged, or holds more than tensors; pickled code is never run",
        remedy="Copy the model again",
        path=shown_as,
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            weights = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise refusal from error
    if not isinstance(weights, dict) or not all(isinstance(weight, Tensor) for weight in weights.values()):
        raise refusal
    return weights
