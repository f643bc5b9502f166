from random import Random

import numpy as np
import torch

from dialogentail.dialogue import LABELS
from dialogentail.models.judge.ensemble import CrossEncoder
from dialogentail.models.judge.folder import JudgeFolder
from dialogentail.train.judge import loop
from dialogentail.train.judge.data import TrainingExample
from tests.tiny_models import WORDS

CPU = torch.device("cpu")


def test_a_batch_teaches_the_same_in_parts_as_whole(tiny_judge, monkeypatch):
    random = Random(0)
    examples = [
        TrainingExample((" ".join(random.sample(WORDS, length)),), random.choice(WORDS), kind, random.random())
        for length in range(1, 6)
        for kind in ("true", "random", *LABELS)
    ]

    def scores_after(epochs, at_once):
        monkeypatch.setattr(loop, "_at_once", lambda device: at_once)
        network = CrossEncoder.load(JudgeFolder.read(tiny_judge), 0)
        for module in network.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0
        loop.fit(network, examples, loop.Schedule(epochs, batch_size=13, learning_rate=1e-3), CPU, seed=0)
        return loop.predict(network, examples, CPU)

    whole = scores_after(3, at_once=512)
    assert abs(whole - scores_after(1, at_once=512)).max() > 0.01
    np.testing.assert_allclose(scores_after(3, at_once=4), whole, atol=1e-4)
