"""Wrote ``format_2.tar.xz``: two tiny judges of format 2, and the rows that release 07edd40 gave with them.

It runs only in a checkout of that release, from its root: ``python PATH/record_format_2.py PATH/format_2.tar.xz``
"""

import json
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import torch
from transformers import AutoModel

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.judge import features, heads, judge
from dialogentail.models.judge.exchange import Exchange
from dialogentail.models.judge.folder import HeadsFolder
from dialogentail.models.judge.vectors import PassageEncoder
from tests.tiny_models import WORDS, save_with_tokenizer, tiny_model


def text(start, sentences):
    return " ".join(" ".join(WORDS[(start + 5 * at) % 50 :][: 3 + (start + at) % 9]) + "." for at in range(sentences))


CHATS = [[text(7 * row + turn, 1 + (row + turn) % 4) for turn in range(2 + row % 5)] for row in range(16)]
CHATS += [
    [text(1, 40), text(2, 45)],
    [text(3, 30), text(4, 25), "Why?", text(4, 25)],
    [text(5, 1), "I like tea a lot. " * 6],
    [text(6, 1), "```\nprint(tea)\nprint(tea)\nprint(tea)\n```\nHere it is:"],
    ["Do you like tea and dogs?", "Do you like tea and dogs?"],
    ["Как дела у тебя сегодня?", "Всё хорошо, спасибо, что спросил."],
    ["Where is my order?", "Hi {customer_name}, your order is on its"],
]


def filled(network, inputs=None):
    """With weights that repeat, which pack into a few kilobytes."""
    for name, weight in network.named_parameters():
        pattern = torch.randn(251) * (0.3 if weight.ndim < 2 or name == "out" else weight.shape[-1] ** -0.5)
        weight.data = pattern.repeat(weight.numel() // 251 + 1)[: weight.numel()].view_as(weight).clone()
    network.standardize.fit(inputs)
    return network.eval()


def write(name, builds_on_v1, examples):
    folder, embed = HeadsFolder(Path(name), "encoder", builds_on_v1), PassageEncoder("encoder", "cpu")
    exchanges = [Exchange.of(example.history, example.response) for example in examples]
    vectors = torch.from_numpy(embed([turn for chat in CHATS for turn in chat]))
    readers = [heads.Readers(vectors.shape[1]).eval() for _ in range(heads.FOLDS)]
    for copy in readers:
        filled(copy.classifier, vectors), filled(copy.relevance, vectors)
    measured = judge.Measured.of(exchanges, embed, readers)
    faults = {}
    for reason, groups in features.EVIDENCE.items():
        faults[reason] = head = filled(heads.Head(measured.inputs(groups).shape[1]), measured.inputs(groups))
        head.linear.bias.data -= head(measured.inputs(groups)).detach().sort().values[-4:-2].mean()
    detectors = heads.Detectors(readers, faults)
    first = judge.Ensemble(judge.JudgeFolder.read(judge.SMALL_JUDGE), "cpu").raw_logits if builds_on_v1 else None
    inputs = judge.Evidence.of(exchanges, measured, detectors, first).inputs
    heads.save_weights(detectors, folder.detectors)
    heads.save_weights(filled(heads.Head(inputs.shape[1]), inputs), folder.quality)
    folder.write_description()
    return create_metric("coherence", MetricOptions(coherence_model=name, device="cpu")).score(examples)


if __name__ == "__main__":
    with tarfile.open(sys.argv[1], "w:xz") as archive, tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        torch.manual_seed(0)
        save_with_tokenizer(tiny_model(AutoModel, hidden_size=8, intermediate_size=8, num_hidden_layers=2), "encoder")
        examples = [Example(tuple(map(Turn, history)), reply) for *history, reply in CHATS]
        rows = {name: write(name, name == "stacked", examples) for name in ("open", "stacked")}
        Path("expected.json").write_text(json.dumps({"chats": CHATS, "rows": rows}))
        archive.add(".")
