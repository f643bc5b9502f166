"""A judge of format 2 or 3 while it is being adapted. It scores just as its folder will."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import torch
import torch.nn.functional as F

from dialogentail.dialogue import Example
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.coherence import Coherence
from dialogentail.models.judge.exchange import Exchange
from dialogentail.models.judge.folder import HeadsFolder
from dialogentail.models.judge.heads import Head, save_weights
from dialogentail.models.judge.judge import Evidence, Judge
from dialogentail.train.judge.loop import Schedule
from dialogentail.train.judge.optimizing import optimize, shuffled

DEFAULT_SCHEDULE = Schedule(epochs=10, batch_size=16, learning_rate=1e-3)

_ONE_REHEARSED_IN = 3
_PRIOR_ROWS = 20


class Learner(Coherence):
    """`heads` holds the tuned quality heads, by the name of their judge."""

    _REMEMBERED = None  # Every fold reads the same passages, and the encoder is nearly all of the work.

    def __init__(self, start: HeadsFolder, schedule: Schedule, device: torch.device, seed: int) -> None:
        super().__init__("coherence", start, MetricOptions(device=str(device)))
        self.heads: dict[str, Head] = {}
        self._first_corrections, self._schedule, self._seed = self.corrections, schedule, seed

    def judge(self, name: str) -> Judge:
        judge = super().judge(name)
        return replace(judge, quality=self.heads.get(name, judge.quality))

    def forget(self) -> None:
        self.heads, self.corrections = {}, self._first_corrections

    def evidence(self, examples: Sequence[Example]) -> Iterator[tuple[str, list[int], Evidence]]:
        """For each judge: its name, the places of the examples that it reads, and what it makes of them."""
        exchanges, places = [], defaultdict(list)
        for place, example in enumerate(examples):
            shown, fault = self._checked(example)
            exchanges.append(Exchange.of(shown.history, shown.response, shown.system_prompt))
            if not fault:  # Its verdict is settled, and says nothing of the networks.
                places[self.judge_name(exchanges[-1])].append(place)
        places.pop("none", None)
        for name, some in places.items():
            yield name, some, self.corrections.moved(name, self.judge(name).evidence([exchanges[at] for at in some]))

    def tune_quality(self, examples: Sequence[Example], goals: Sequence[float]) -> None:
        """`goals` are scores, from 0 to 1."""
        for name, places, evidence in list(self.evidence(examples)):
            judge, ours = self.judge(name), evidence.exchanges[::_ONE_REHEARSED_IN]
            # Rated rows seldom hold another conversation's reply: without some, the head would forget to score it low.
            others = Random(self._seed).choices(evidence.exchanges, k=len(ours))
            swapped = judge.evidence([replace(one, reply=other.reply) for one, other in zip(ours, others, strict=True)])
            inputs = torch.cat([evidence.inputs, swapped.inputs])
            logits = torch.from_numpy(np.concatenate([evidence.logits, swapped.logits])).float()
            wanted = torch.cat([torch.tensor([goals[place] for place in places]), logits[len(places) :].sigmoid()])
            self.heads[name] = self._tuned(judge.quality, inputs, logits, wanted)

    def write(self, path: Path) -> None:
        folder = self._folder.copy_to(path)
        for name, head in self.heads.items():
            save_weights(head, (folder if name == "english" else folder.multilingual or folder).quality)
        if self.corrections is not self._first_corrections:
            self.corrections.write(path)

    def _tuned(self, start: Head, inputs: torch.Tensor, logits: torch.Tensor, goals: torch.Tensor) -> Head:
        torch.manual_seed(self._seed)
        head, schedule = copy.deepcopy(start), self._schedule
        with torch.no_grad():
            added = logits - start(inputs)  # by precedents or for a refusal, which leaves the head that much less to do

        def loss(batch: torch.Tensor) -> torch.Tensor:
            # The fewer the rows, the more the head is held to what it knew.
            pairs = zip(head.parameters(), start.parameters(), strict=True)
            moved = torch.stack([(new - old.detach()).square().sum() for new, old in pairs]).sum()
            error = F.binary_cross_entropy_with_logits(head(inputs[batch]) + added[batch], goals[batch])
            return error + _PRIOR_ROWS / len(goals) * moved

        optimize(head, loss, shuffled(len(goals), schedule.epochs, schedule.batch_size), schedule.learning_rate, 0.0)
        return head
