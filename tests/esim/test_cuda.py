import json
import sys

import numpy as np
import pytest
import torch

from dialogentail.models.allennlp.elmo import ElmoEmbedder
from dialogentail.models.allennlp.esim import EsimClassifier

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(autouse=True)
def _without_spacy(monkeypatch):
    """The texts here are split at spaces, so a GPU machine needs no spaCy."""
    monkeypatch.setitem(sys.modules, "spacy", None)
    monkeypatch.setattr("dialogentail.train.esim.data.tokenize", str.split)
    monkeypatch.setattr("dialogentail.models.allennlp.esim.tokenize", str.split)


def test_elmo_gives_the_cpus_vectors(random_elmo):
    texts = ["hello", "the cat sat on the mat .", "São Paulo is far"]
    on_cpu, on_gpu = (
        np.concatenate(ElmoEmbedder(random_elmo, device).embed_words(texts)) for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-5)


@pytest.mark.parametrize("embedding", ["glove", "elmo"])
def test_training_recovering_and_scoring(cli, workbench, tmp_path, embedding):
    def train(epochs, *flags):
        settings = {
            "cuda_device": 0,
            "num_epochs": epochs,
            "patience": None,
            "validation_metric": "-loss",
            "learning_rate_scheduler.mode": "min",
        }
        return cli("train", "esim", "-s", tmp_path, *workbench.flags(embedding, trainer=settings), *flags)

    assert "on cuda:0" in train(1).err
    outcome = train(30, "--recover")
    assert "Recovering at epoch 1" in outcome.err
    assert json.loads(outcome.out)["best_validation_accuracy"] == 1
    assert {weight.device.type for weight in torch.load(tmp_path / "best.th").values()} == {"cpu"}
    on_cpu, on_gpu = (EsimClassifier(tmp_path, device=device).predict(workbench.probes) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-5)
    assert on_gpu.argmax(axis=1).tolist() == [0, 1, 2]
