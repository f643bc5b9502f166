"""ELMo's bidirectional language model: two stacks of projected, clipped LSTMs over encoded words.

Attribute names are AllenNLP's, so that its weights load as they are.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence

from dialogentail.models.allennlp.elmo.characters import SENTENCE_END, SENTENCE_START, CharacterEncoder
from dialogentail.models.allennlp.elmo_options import ElmoOptions, LstmOptions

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
