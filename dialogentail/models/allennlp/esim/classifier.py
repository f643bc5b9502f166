"""A trained ESIM archive as an entailment model."""

from collections.abc import Sequence

import numpy as np
import torch

from dialogentail.dialogue import LABELS
from dialogentail.formats.files import StrPath
from dialogentail.models.allennlp.archive import open_archive
from dialogentail.models.allennlp.elmo.bilm import BiLm
from dialogentail.models.allennlp.elmo.inference import MAX_TOKENS, exact_inference, token_batches
from dialogentail.models.allennlp.esim.embedders import Tokens
from dialogentail.models.allennlp.esim.network import Esim
from dialogentail.models.allennlp.esim.weights import load_weights
from dialogentail.models.allennlp.members import WEIGHTS_FILE
from dialogentail.models.device import pick_device
from dialogentail.models.nli import Pair
from dialogentail.text import tokenize


class EsimClassifier:
    """Loads ``model.tar.gz`` of AllenNLP 0.8 to 2.10 or of ``dialogentail train esim``, packed or not.

    `elmo_options` names ELMo's ``options.json`` for an archive that does not hold it.
    """

    def __init__(self, archive: StrPath, elmo_options: StrPath | None = None, device: str = "auto") -> None:
        place = pick_device(device)
        with open_archive(archive, elmo_options) as opened:
            with torch.device("meta"):
                bilm = BiLm(opened.elmo_options) if opened.elmo_options else None
                network = Esim(opened.config, opened.vocabulary, bilm)
            load_weights(network, opened.weights_file, shown_as=opened.path / WEIGHTS_FILE)
        self._network = network.requires_grad_(False).eval().to(place)

    def predict(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Probabilities of shape (pairs, 3) in the order of `LABELS`; NaN where history or reply has no token."""
        return self.predict_with_cuts(pairs)[0]

    def predict_with_cuts(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, list[bool]]:
        """The probabilities, and for each pair whether it lost its oldest history or the end of its reply."""
        whole = [(_newest_tokens(turns), tuple(tokenize(reply))) for turns, reply in pairs]
        read = [(premise[-MAX_TOKENS:], hypothesis[:MAX_TOKENS]) for premise, hypothesis in whole]
        # Longest first, with the replies to one history side by side so that they share its ELMo pass.
        ordered = sorted(filter(all, read), key=lambda pair: (-len(pair[0]), pair))
        scored: dict[tuple[Tokens, Tokens], np.ndarray] = {}
        for batch in token_batches({pair: len(pair[0]) + len(pair[1]) for pair in ordered}):
            with exact_inference():
                scored.update(zip(batch, self._network(batch).softmax(dim=-1).cpu().numpy(), strict=True))
        unscored = np.full(len(LABELS), np.nan, dtype=np.float32)
        probabilities = np.array([scored.get(pair, unscored) for pair in read]).reshape(-1, len(LABELS))
        return probabilities, [kept != given for kept, given in zip(read, whole, strict=True)]


def _newest_tokens(turns: Sequence[str]) -> Tokens:
    """The tokens of the last turns, going back no further than is needed to pass the limit."""
    tokens: list[str] = []
    for turn in reversed(turns):
        tokens[:0] = tokenize(turn)
        if len(tokens) > MAX_TOKENS:
            break
    return tuple(tokens)
