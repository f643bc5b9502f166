"""ELMo's published weights: bilm-tf's HDF5 layout, turned into AllenNLP's."""

from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from dialogentail.errors import InputError
from dialogentail.models.allennlp.elmo.bilm import DIRECTIONS, BiLm
from dialogentail.models.allennlp.elmo.characters import N_CHARACTERS
from dialogentail.models.allennlp.elmo_options import ElmoOptions


def load_bilm(options: ElmoOptions, weight_file: Path) -> BiLm:
    """A frozen biLM on the CPU."""
    try:
        with h5py.File(weight_file, "r") as file:
            weights = _character_weights(file, options) | _lstm_weights(file, options)
    except OSError as error:
        raise InputError("cut off, damaged or not an HDF5 file", remedy="Copy it again", path=weight_file) from error
    with torch.device("meta"):
        bilm = BiLm(options)
    bilm.load_state_dict({name: weight.contiguous() for name, weight in weights.items()}, assign=True)
    return bilm


def _character_weights(file: h5py.File, options: ElmoOptions) -> dict[str, Tensor]:
    cnn, projection = options.char_cnn, options.lstm.projection_dim
    size, dim = cnn.n_filters, cnn.embedding.dim
    characters = _read(file, "char_embed", N_CHARACTERS - 1, dim)
    weights = {
        "_char_embedding_weights": torch.cat([torch.zeros(1, dim), characters]),
        "_projection.weight": _read(file, "CNN_proj/W_proj", size, projection).T,
        "_projection.bias": _read(file, "CNN_proj/b_proj", projection),
    }
    for index, (width, count) in enumerate(cnn.filters):
        kernel = _read(file, f"CNN/W_cnn_{index}", 1, width, dim, count)
        weights[f"char_conv_{index}.weight"] = kernel[0].permute(2, 1, 0)
        weights[f"char_conv_{index}.bias"] = _read(file, f"CNN/b_cnn_{index}", count)
    for index in range(cnn.n_highway):
        # bilm-tf's gate lets the transformed value through and AllenNLP's the input, hence the minus.
        source, target = f"CNN_high_{index}", f"_highways._layers.{index}"
        transform, carry = (_read(file, f"{source}/W_{part}", size, size) for part in ("transform", "carry"))
        weights[f"{target}.weight"] = torch.cat([transform.T, -carry.T])
        transform, carry = (_read(file, f"{source}/b_{part}", size) for part in ("transform", "carry"))
        weights[f"{target}.bias"] = torch.cat([transform, -carry])
    return {f"_token_embedder.{name}": weight for name, weight in weights.items()}


def _lstm_weights(file: h5py.File, options: ElmoOptions) -> dict[str, Tensor]:
    cell, projection = options.lstm.dim, options.lstm.projection_dim
    weights = {}
    for number, direction in enumerate(DIRECTIONS):
        for depth in range(options.lstm.n_layers):
            source = f"RNN_{number}/RNN/MultiRNNCell/Cell{depth}/LSTMCell"
            target = f"_elmo_lstm.{direction}_layer_{depth}"
            from_input, from_state = _read(file, f"{source}/W_0", 2 * projection, 4 * cell).chunk(2)
            bias = _reorder_gates(_read(file, f"{source}/B", 4 * cell))
            bias[cell : 2 * cell] += 1  # TensorFlow adds the forget bias at run time
            weights[f"{target}.input_linearity.weight"] = _reorder_gates(from_input.T)
            weights[f"{target}.state_linearity.weight"] = _reorder_gates(from_state.T)
            weights[f"{target}.state_linearity.bias"] = bias
            weights[f"{target}.state_projection.weight"] = _read(file, f"{source}/W_P_0", cell, projection).T
    return weights


def _reorder_gates(gates: Tensor) -> Tensor:
    write, candidate, forget, read = gates.chunk(4)
    return torch.cat([write, forget, candidate, read])


def _read(file: h5py.File, name: str, *shape: int) -> Tensor:
    found = getattr(file.get(name), "shape", None)
    if found != shape:
        raise InputError(
            f"{name} is missing" if found is None else f"{name} has the shape {found}, but the options ask for {shape}",
            remedy="Use the options and the weights of one ELMo model",
            path=file.filename,
        )
    return torch.from_numpy(np.asarray(file[name], dtype=np.float32))
