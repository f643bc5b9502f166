"""Replies from other conversations that resemble an exchange, by wording or by meaning."""

import re
from collections import defaultdict
from collections.abc import Sequence
from random import Random

import numpy as np
import torch

from dialogentail.train.judge.sources import Exchange

_NEIGHBOURS = 40
_QUERIES_AT_ONCE = 1024
_WORD = re.compile(r"[a-z]{4,}")


class Lookalikes:
    """Finds exchanges, by index. The vectors are those of each exchange's last turn and first true reply."""

    def __init__(self, exchanges: Sequence[Exchange], last_turns: torch.Tensor, replies: torch.Tensor) -> None:
        self._exchanges = exchanges
        self._neighbours = {
            "same_topic": _nearest(last_turns, replies),
            "retrieved": _nearest(last_turns, last_turns),
            "paraphrase": _nearest(replies, replies),
        }
        self._replies_with: dict[str, list[int]] = defaultdict(list)
        for index, exchange in enumerate(exchanges):
            for word in dict.fromkeys(_WORD.findall(exchange.truths[0].lower())):
                self._replies_with[word].append(index)

    def by_meaning(self, kind: str, index: int, random: Random) -> int:
        """An exchange whose reply is near this one's last turn (``same_topic``) or near its reply (``paraphrase``),
        or whose last turn is near this one's, as a retrieval bot would choose (``retrieved``).
        """
        return int(random.choice(self._neighbours[kind][index]))

    def by_wording(self, index: int, random: Random) -> int:
        """An exchange whose reply has one of the rarer words of this one's last turn."""
        words = _WORD.findall(self._exchanges[index].history[-1].lower())
        postings = sorted((p for word in words if len(p := self._replies_with.get(word, [])) > 2), key=len)
        return random.choice(random.choice(postings[:3])) if postings else random.randrange(len(self._exchanges))


def _nearest(queries: torch.Tensor, keys: torch.Tensor) -> np.ndarray:
    count = min(_NEIGHBOURS, len(keys))
    return torch.cat([(part @ keys.T).topk(count).indices for part in queries.split(_QUERIES_AT_ONCE)]).cpu().numpy()
