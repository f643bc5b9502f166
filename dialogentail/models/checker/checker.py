"""Finds the likeliest contradiction of each reply: how likely it is, and the two sentences that clash."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.models.checker.folder import ConsistencyFolder
from dialogentail.models.checker.network import Network
from dialogentail.models.checker.sentences import Sentence
from dialogentail.models.checker.windows import Window, WindowMaker
from dialogentail.models.defaults import default_model
from dialogentail.models.judge.differences import add_differences
from dialogentail.models.transformer.batching import prepared_ahead
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.encoder import Encoder

_REPLIES_HELD_AT_ONCE = 256


class Finding(NamedTuple):
    chance: float
    earlier: Sentence
    quote: str


def load_base(base: str) -> tuple[Network, WindowMaker]:
    """The network as the checkpoint `base` has it, and the maker of its inputs."""
    checkpoint = find_checkpoint(base)
    folder: Path | None = default.download() if (default := default_model(checkpoint)) else checkpoint.folder
    if not folder:
        raise InputError("is not the base of any consistency model", remedy="Upgrade dialogentail", path=base)
    network = Network(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    return network, WindowMaker(tokenizer, network.body.words.weight.numpy())


class Checker:
    def __init__(self, folder: ConsistencyFolder, device: str = "auto", fast: bool = False) -> None:
        network, self._maker = load_base(folder.base)
        try:
            add_differences(network, load_file(folder.weights))
        except (OSError, SafetensorError, ValueError, RuntimeError) as error:
            remedy = "Copy the model's folder again, whole"
            raise InputError(f"cannot be loaded ({error})", remedy=remedy, path=folder.weights) from error
        self._encoder = Encoder(network.body, device, fast)
        self._head, self._bias = network.head.requires_grad_(False), folder.bias

    def check(self, examples: Sequence[Example], turns: int) -> Iterator[Finding | None]:
        """None for a reply that nothing came before."""

        def windows(some: Sequence[Example]) -> list[list[Window]]:
            return [self._maker.windows(example, turns) for example in some]

        for groups in prepared_ahead(windows, examples, largest=_REPLIES_HELD_AT_ONCE):
            states = iter(self._encoder.token_states([window.tokens for group in groups for window in group]))
            for group in groups:
                findings = [self._finding(window, torch.from_numpy(next(states))) for window in group]
                yield max(findings, key=lambda finding: finding.chance, default=None)

    def _finding(self, window: Window, states: torch.Tensor) -> Finding:
        log_odds, blame = self._head(states)
        by_sentence = torch.stack([blame[span].logsumexp(0) for span in window.spans])
        earlier, reply = (int(side.argmax()) for side in by_sentence.split([len(window.earlier), len(window.reply)]))
        return Finding(float((log_odds.double() + self._bias).sigmoid()), window.earlier[earlier], window.reply[reply])
