"""Scores with all the members of a judge."""

from collections.abc import Sequence
from functools import cache
from itertools import compress

import numpy as np
from scipy.special import expit, softmax

from dialogentail.dialogue import LABELS
from dialogentail.models.judge.folder import JudgeFolder
from dialogentail.models.judge.member import MAX_REPLY_WORDS, MAX_TOKENS, MAX_TURNS, Member
from dialogentail.models.nli import Pair
from dialogentail.models.transformer.batching import prepared_ahead
from dialogentail.models.transformer.encoder import Encoder
from dialogentail.models.transformer.pairs import recent_turns
from dialogentail.text import normalize


class Panel:
    """Gives coherence and, if the judge has the three labels among its outputs, serves as an `NliModel`."""

    def __init__(self, folder: JudgeFolder, device: str = "auto", fast: bool = False) -> None:
        self._outputs = folder.outputs
        self._members = [Member.load(folder, index) for index in range(len(folder.bases))]
        self._encoders = [Encoder(member.encoder, device, fast) for member in self._members]

    def coherence(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, list[bool]]:
        """Scores from 0 to 1, and whether part of each reply, or of the turn that it answers, went unread."""
        normalized = cache(normalize)  # Turns recur: across systems, and from one reply of a log to the next.
        recent = [(recent_turns(turns[-MAX_TURNS:], MAX_TOKENS)[0], reply) for turns, reply in pairs]
        pairs = [([normalized(turn) for turn in turns], normalized(reply)) for turns, reply in recent]
        logits, overflowed = self.logits(pairs)
        # Losing older turns is usual and costs little, so an overflow counts only if the last turn alone causes one.
        last_turns = [(turns[-1:], reply) for turns, reply in compress(pairs, overflowed)]
        cuts = np.array([_is_long(reply) for _, reply in pairs], bool)
        for member in self._members:
            cuts[overflowed] |= np.array([sequence.truncated for sequence in member.encode(last_turns)], bool)
        return np.asarray(expit(logits[:, 0])), cuts.tolist()

    def predict(self, pairs: Sequence[Pair]) -> np.ndarray:
        return self.predict_with_cuts(pairs)[0]

    def predict_with_cuts(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, list[bool]]:
        normalized = cache(normalize)
        histories = [recent_turns(turns, MAX_TOKENS) for turns, _ in pairs]
        # InferConvAI's premise is one text, with no mark between its turns.
        premises = [[normalized(" ".join(turns))] for turns, _ in histories]
        replies = [normalized(reply) for _, reply in pairs]
        logits, overflowed = self.logits(list(zip(premises, replies, strict=True)))
        cuts = [
            history_cut or tokens_cut or _is_long(reply)
            for (_, history_cut), tokens_cut, reply in zip(histories, overflowed, replies, strict=True)
        ]
        return softmax(logits[:, [self._outputs.index(label) for label in LABELS]], axis=1), cuts

    def logits(self, normalized: Sequence[Pair]) -> tuple[np.ndarray, list[bool]]:
        """The members' mean logits, (pairs, outputs), and whether each pair was too long for any of them."""
        logits = np.zeros((len(normalized), len(self._outputs)), np.float32)
        overflowed = np.zeros(len(normalized), bool)
        for member, encoder in zip(self._members, self._encoders, strict=True):
            weight, bias = member.head.weight.detach().numpy(), member.head.bias.detach().numpy()
            start = 0
            for sequences in prepared_ahead(member.encode, normalized):
                rows = slice(start, start + len(sequences))
                logits[rows] += encoder.first_token_states(sequences) @ weight.T + bias
                overflowed[rows] |= [sequence.truncated for sequence in sequences]
                start = rows.stop
        return logits / len(self._members), overflowed.tolist()


def _is_long(reply: str) -> bool:
    return len(reply.split(maxsplit=MAX_REPLY_WORDS)) > MAX_REPLY_WORDS
