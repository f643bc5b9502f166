"""ELMo (Peters et al. 2018) in plain torch: the network, its published weights, and its use as an embedding.

Attribute names are AllenNLP's, so that its weights load as they are and give its numbers.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import h5py
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath
from dialogentail.models.allennlp.config import ElmoOptions, LstmOptions, read_elmo_options
from dialogentail.models.device import pick_device

SENTENCE_START, SENTENCE_END = "<S>", "</S>"
N_CHARACTERS = 262

_MARKERS = {SENTENCE_START: 256, SENTENCE_END: 257}
_WORD_START, _WORD_END, _PADDING = 258, 259, 260
_WORD_LENGTH = 50
# At full size a word's widest feature map takes 180 kB, and its encoding 2 kB.
_WORDS_AT_ONCE = 128
_WORDS_REMEMBERED = 50_000


def character_ids(word: str) -> list[int]:
    """The word's first 48 bytes, marked and padded. Each is shifted by one, as row 0 is AllenNLP's padding."""
    body = [_MARKERS[word]] if word in _MARKERS else word.encode("utf-8", "ignore")[: _WORD_LENGTH - 2]
    padding = [_PADDING] * (_WORD_LENGTH - 2 - len(body))
    return [character + 1 for character in (_WORD_START, *body, _WORD_END, *padding)]


class Highways(nn.Module):
    def __init__(self, size: int, count: int) -> None:
        super().__init__()
        self._layers = nn.ModuleList(nn.Linear(size, 2 * size) for _ in range(count))

    def forward(self, features: Tensor) -> Tensor:
        for layer in self._layers:
            transformed, keep = layer(features).chunk(2, dim=-1)
            features = torch.lerp(transformed.relu(), features, keep.sigmoid())
        return features


class CharacterEncoder(nn.Module):
    """Words to vectors, by convolutions over their bytes and highway layers. Frozen, it encodes a word only once."""

    def __init__(self, options: ElmoOptions) -> None:
        super().__init__()
        cnn = options.char_cnn
        self._char_embedding_weights = nn.Parameter(torch.zeros(N_CHARACTERS, cnn.embedding.dim))
        self._convolutions = [nn.Conv1d(cnn.embedding.dim, count, width) for width, count in cnn.filters]
        for index, convolution in enumerate(self._convolutions):
            self.add_module(f"char_conv_{index}", convolution)
        self._activation = torch.relu if cnn.activation == "relu" else torch.tanh
        self._highways = Highways(cnn.n_filters, cnn.n_highway)
        self._projection = nn.Linear(cnn.n_filters, options.lstm.projection_dim)
        self._remembered: dict[str, Tensor] = {}

    def forward(self, words: Sequence[str]) -> Tensor:
        """Distinct words to (words, projection)."""
        if self._char_embedding_weights.requires_grad:
            return self._encode(words)
        if len(self._remembered) > _WORDS_REMEMBERED:
            self._remembered.clear()
        if new := [word for word in words if word not in self._remembered]:
            self._remembered.update(zip(new, self._encode(new), strict=True))
        return torch.stack([self._remembered[word] for word in words])

    def _encode(self, words: Sequence[str]) -> Tensor:
        ids = torch.tensor([character_ids(word) for word in words], device=self._char_embedding_weights.device)
        features = torch.cat([self._convolve(chunk) for chunk in ids.split(_WORDS_AT_ONCE)])
        encoded: Tensor = self._projection(self._highways(self._activation(features)))
        return encoded

    def _convolve(self, ids: Tensor) -> Tensor:
        characters = self._char_embedding_weights[ids].transpose(1, 2)  # (words, embedding, 50)
        return torch.cat([convolution(characters).amax(dim=-1) for convolution in self._convolutions], dim=-1)


DIRECTIONS = ("forward", "backward")


class BiLmOutput(NamedTuple):
    layers: Tensor  # (1 + LSTM layers, all the sentences' tokens end to end, 2 x projection)
    state: Tensor  # (sentences, directions, LSTM layers, projection + cell)


class ProjectedLstm(nn.Module):
    def __init__(self, options: LstmOptions) -> None:
        super().__init__()
        self.options = options
        self.input_linearity = nn.Linear(options.projection_dim, 4 * options.dim, bias=False)
        self.state_linearity = nn.Linear(options.projection_dim, 4 * options.dim)
        self.state_projection = nn.Linear(options.dim, options.projection_dim, bias=False)

    def forward(self, inputs: Tensor, steps: Sequence[Tensor], state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the steps' outputs end to end, and each sentence's last state.

        `steps[t]` names the row of `inputs` that each sentence reads at time t. Sentences come longest first,
        so those still running are always the first rows and no work is spent on padding.
        """
        options = self.options
        input_gates = F.linear(inputs, self.input_linearity.weight, self.state_linearity.bias)
        hidden, cell = state.split([options.projection_dim, options.dim], dim=1)
        outputs, finished = [], []
        for rows in steps:
            if (running := len(rows)) < len(hidden):
                finished.append(torch.cat([hidden[running:], cell[running:]], dim=1))
                hidden, cell = hidden[:running], cell[:running]
            gates = input_gates.index_select(0, rows).addmm_(hidden, self.state_linearity.weight.T)
            write, forget, candidate, read = gates.chunk(4, dim=1)
            cell = _clip(torch.addcmul(forget.sigmoid() * cell, write.sigmoid(), candidate.tanh()), options.cell_clip)
            hidden = _clip(self.state_projection(read.sigmoid() * cell.tanh()), options.proj_clip)
            outputs.append(hidden)
        finished.append(torch.cat([hidden, cell], dim=1))
        return torch.cat(outputs), torch.cat(finished[::-1])


class BiLm(nn.Module):
    """The bidirectional language model: two stacks of projected, clipped LSTMs over encoded words."""

    def __init__(self, options: ElmoOptions) -> None:
        super().__init__()
        self.options = options
        self._token_embedder = CharacterEncoder(options)
        self._elmo_lstm = nn.ModuleDict(
            {
                f"{direction}_layer_{depth}": ProjectedLstm(options.lstm)
                for depth in range(options.lstm.n_layers)
                for direction in DIRECTIONS
            }
        )
        self.requires_grad_(False)

    def forward(self, sentences: Sequence[Sequence[str]], state: Tensor | None = None) -> BiLmOutput:
        """Every layer's vector for every token, each sentence starting from its row of `state`, or from zero."""
        marked = [(SENTENCE_START, *sentence, SENTENCE_END) for sentence in sentences]
        distinct: dict[str, int] = {}
        ids = [distinct.setdefault(word, len(distinct)) for sentence in marked for word in sentence]
        words = self._token_embedder(list(distinct))
        word_ids = torch.tensor(ids, device=words.device)
        if state is None:
            lstm = self.options.lstm
            state = words.new_zeros(len(sentences), len(DIRECTIONS), lstm.n_layers, lstm.projection_dim + lstm.dim)

        positions = torch.arange(len(ids)).split([len(sentence) for sentence in marked])
        forward = self._read("forward", words, word_ids, positions, state[:, 0])
        backward = self._read("backward", words, word_ids, [row.flip(0) for row in positions], state[:, 1])
        unmarked = torch.cat([row[1:-1] for row in positions]).to(words.device)
        return BiLmOutput(
            layers=torch.cat([forward[0][:, unmarked], backward[0][:, unmarked]], dim=-1),
            state=torch.stack([forward[1], backward[1]], dim=1),
        )

    def _read(
        self, direction: str, words: Tensor, word_ids: Tensor, positions: Sequence[Tensor], state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Run one direction's stack over each sentence's `positions`, in the order given."""
        packed = pack_sequence(list(positions), enforce_sorted=False)
        order, step_sizes = packed.data.to(words.device), packed.batch_sizes.tolist()
        state = state[packed.sorted_indices]
        # The first layer reads distinct words, so its input product is made once for each word, not each token.
        inputs, rows = words, word_ids[order]
        layers, last_states = [words[rows]], []
        for depth in range(self.options.lstm.n_layers):
            lstm = self._elmo_lstm[f"{direction}_layer_{depth}"]
            outputs, last_state = lstm(inputs, rows.split(step_sizes), state[:, depth])
            inputs = outputs + inputs if depth else outputs
            rows = torch.arange(len(inputs), device=words.device)
            layers.append(inputs)
            last_states.append(last_state)
        return torch.stack(layers)[:, order.argsort()], torch.stack(last_states, dim=1)[packed.unsorted_indices]


def _clip(values: Tensor, limit: float | None) -> Tensor:
    return values.clamp(-limit, limit) if limit else values


def load_bilm(options: ElmoOptions, weight_file: Path) -> BiLm:
    """A frozen biLM on the CPU, from the published weights: bilm-tf's HDF5 layout, turned into AllenNLP's."""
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


MAX_TOKENS = 512
"""The most tokens read of one text. AllenNLP has no limit, but time and memory must have one."""

# At full size the LSTM's input product takes 64 kB a token.
_TOKENS_PER_BATCH = 4096

T = TypeVar("T")


def token_batches(lengths: dict[T, int]) -> Iterator[Sequence[T]]:
    """The keys, in their order, in batches of a bounded number of tokens, padding included."""
    batch: list[T] = []
    longest = 0
    for item, length in lengths.items():
        if batch and (len(batch) + 1) * max(longest, length) > _TOKENS_PER_BATCH:
            yield batch
            batch, longest = [], 0
        batch.append(item)
        longest = max(longest, length)
    if batch:
        yield batch


@contextmanager
def exact_inference() -> Iterator[None]:
    """cuDNN would round convolutions and LSTMs to TF32, and a GPU's scores would differ from a CPU's."""
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


class ElmoEmbedder:
    """The mean of ELMo's layers over words split at white space, as in the paper. Every text starts from a zero state.

    `folder` holds ``options.json`` and ``weights.hdf5``; the names may have a prefix, as the published ones do.
    """

    def __init__(self, folder: StrPath, device: str = "auto") -> None:
        place = pick_device(device)
        options = read_elmo_options(_only_file(Path(folder), "*options.json"))
        self._bilm = load_bilm(options, _only_file(Path(folder), "*.hdf5")).to(place)

    def embed_sentences(self, texts: Sequence[str]) -> list[np.ndarray | None]:
        means = {words: vectors.mean(axis=0) for words, vectors in self._embed(texts)}
        return [means.get(_words(text)) for text in texts]

    def embed_words(self, texts: Sequence[str]) -> list[np.ndarray]:
        vectors = dict(self._embed(texts))
        vectors[()] = np.zeros((0, 2 * self._bilm.options.lstm.projection_dim), dtype=np.float32)
        return [vectors[_words(text)] for text in texts]

    def _embed(self, texts: Sequence[str]) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
        """Each distinct sentence that has words, with their vectors."""
        sentences = sorted(filter(None, map(_words, texts)), key=len, reverse=True)
        for batch in token_batches({sentence: len(sentence) + 2 for sentence in sentences}):
            with exact_inference():
                vectors = self._bilm(batch).layers.mean(dim=0).cpu()
            for sentence, rows in zip(batch, vectors.split([len(sentence) for sentence in batch]), strict=True):
                yield sentence, rows.numpy()


def _words(text: str) -> tuple[str, ...]:
    """The last words, since a text this long is a history and its newest turns matter most."""
    return tuple(text.split()[-MAX_TOKENS:])


def _only_file(folder: Path, pattern: str) -> Path:
    files = [file for file in folder.glob(pattern) if not file.name.startswith(".")]
    if len(files) != 1:
        raise InputError(
            f"holds {len(files)} files named {pattern}",
            remedy="An ELMo folder has one options.json and one weights.hdf5",
            path=folder,
        )
    return files[0]
