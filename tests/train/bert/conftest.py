import json
import random

import pytest
from safetensors.torch import load_file
from transformers import AutoModel

from dialogentail.dialogue import LABELS
from tests.tiny_models import WORDS, save_with_tokenizer, tiny_model


@pytest.fixture(scope="session")
def pairs_file(tmp_path_factory):
    """49 pairs of varied length, so that an epoch in eights ends with a batch of one. A word gives each label away."""
    rng = random.Random(0)
    cues = {"entailment": "yes", "neutral": "ok", "contradiction": "no"}
    rows = [
        {"sentence1": " ".join(rng.sample(WORDS[:40], rng.randint(1, 9))), "sentence2": cues[name], "gold_label": name}
        for name in rng.choices(LABELS, weights=[1, 3, 1], k=49)
    ]
    path = tmp_path_factory.mktemp("pairs") / "pairs.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="session")
def encoder_without_dropout(tmp_path_factory):
    model = tiny_model(AutoModel, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    return save_with_tokenizer(model, tmp_path_factory.mktemp("encoder_without_dropout"))


@pytest.fixture(scope="session")
def flags(tiny_encoder, pairs_file):
    """The flags of a short run. Flags given after them win."""
    data = ["--model", tiny_encoder, "--train_dataset", pairs_file, "--eval_dataset", pairs_file]
    return [*map(str, data), "--train_batch_size=8", "--learning_rate=3e-3", "--max_steps=2", "--no_cuda"]


@pytest.fixture
def train(cli, flags, tmp_path):
    """Run ``train bert`` into ``tmp_path / folder``."""

    def run(*more, folder="model"):
        return cli("train", "bert", *flags, "--output_dir", tmp_path / folder, *more)

    return run


@pytest.fixture
def weights(tmp_path):
    return lambda folder="model": load_file(tmp_path / folder / "model.safetensors")
