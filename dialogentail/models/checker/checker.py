"""Reads windows with an entailment network: how far what came before entails or contradicts the reply, and where."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer

from dialogentail.errors import InputError
from dialogentail.models.checker.network import Network
from dialogentail.models.checker.windows import Window, WindowMaker
from dialogentail.models.defaults import default_model
from dialogentail.models.judge.differences import add_differences
from dialogentail.models.nli import NliModel
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.encoder import Encoder


class Verdict(NamedTuple):
    """Log-odds, and the places in the window of the two sentences that clash most."""

    entailment: float
    contradiction: float
    earlier: int = 0
    reply: int = 0


class Reader(Protocol):
    maker: WindowMaker

    def read(self, windows: Sequence[Window]) -> list[Verdict]: ...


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
    """Our own network. Without `adapters` it is the checkpoint `base`, and points at nothing."""

    def __init__(self, base: str, adapters: Path | None = None, *, device: str = "auto", fast: bool = False) -> None:
        network, self.maker = load_base(base)
        try:
            add_differences(network, load_file(adapters) if adapters else {})
        except (OSError, SafetensorError, ValueError, RuntimeError) as error:
            remedy = "Copy the model's folder again, whole"
            raise InputError(f"cannot be loaded ({error})", remedy=remedy, path=adapters) from error
        self._encoder = Encoder(network.body, device, fast)
        self._head = network.head.requires_grad_(False)

    def read(self, windows: Sequence[Window]) -> list[Verdict]:
        states = self._encoder.token_states([window.tokens for window in windows])
        return list(map(self._verdict, windows, states))

    def _verdict(self, window: Window, states: np.ndarray) -> Verdict:
        (entailment, _, contradiction), blame = self._head(torch.from_numpy(states))
        by_sentence = torch.stack([blame[span].logsumexp(0) for span in window.spans])
        earlier, reply = (int(side.argmax()) for side in by_sentence.split([len(window.earlier), len(window.reply)]))
        return Verdict(float(entailment), float(contradiction), earlier, reply)


class NliChecker:
    """Any NLI model in the network's place. It cannot point, so a window that it flags is read again pair by pair."""

    def __init__(self, nli: NliModel, base: str) -> None:
        self._nli, self.maker = nli, load_base(base)[1]

    def read(self, windows: Sequence[Window]) -> list[Verdict]:
        texts = [([sentence.text for sentence in window.earlier], " ".join(window.reply)) for window in windows]
        chances = torch.from_numpy(self._nli.predict(texts)).double()
        return [
            Verdict(entailment, contradiction, *(self._clash(window) if contradiction > 0 else ()))
            for window, (entailment, _, contradiction) in zip(windows, chances.logit(1e-12).tolist(), strict=True)
        ]

    def _clash(self, window: Window) -> tuple[int, int]:
        pairs = [([earlier.text], reply) for earlier, reply in product(window.earlier, window.reply)]
        return divmod(int(self._nli.predict(pairs)[:, -1].argmax()), len(window.reply))
