import json
import random
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest

CONFIGS = Path(__file__).resolve().parents[2] / "training" / "configs"
CUES = {"entailment": "yes", "neutral": "maybe", "contradiction": "never"}
NOUNS = ["cats", "dogs", "tea", "jazz", "chess", "rain", "films", "books"]


@pytest.fixture(scope="session")
def oracles(shared):
    return shared / "oracles" / "allennlp"


@pytest.fixture(scope="session")
def random_elmo(tmp_path_factory):
    """A folder with a tiny biLM in the published layout, whose vectors have 8 values."""
    folder = tmp_path_factory.mktemp("elmo")
    cnn = {"embedding": {"dim": 4}, "filters": [[1, 4], [3, 8]], "n_highway": 1, "activation": "relu"}
    lstm = {"dim": 6, "projection_dim": 4, "n_layers": 2, "cell_clip": 3, "proj_clip": 3, "use_skip_connections": True}
    (folder / "options.json").write_text(json.dumps({"char_cnn": cnn, "lstm": lstm}))
    shapes = {"char_embed": (261, 4), "CNN_proj/W_proj": (12, 4), "CNN_proj/b_proj": (4,)}
    for index, (width, count) in enumerate(cnn["filters"]):
        shapes |= {f"CNN/W_cnn_{index}": (1, width, 4, count), f"CNN/b_cnn_{index}": (count,)}
    for part in ("transform", "carry"):
        shapes |= {f"CNN_high_0/W_{part}": (12, 12), f"CNN_high_0/b_{part}": (12,)}
    for direction, depth in np.ndindex(2, 2):
        cell = f"RNN_{direction}/RNN/MultiRNNCell/Cell{depth}/LSTMCell"
        shapes |= {f"{cell}/W_0": (8, 24), f"{cell}/B": (24,), f"{cell}/W_P_0": (6, 4)}
    draw = np.random.default_rng(0)
    with h5py.File(folder / "weights.hdf5", "w") as file:
        for name, shape in shapes.items():
            file[name] = draw.normal(scale=0.5, size=shape).astype(np.float32)
    return folder


@dataclass
class Workbench:
    """The shipped configs shrunk to a toy task, in which a reply's first word gives its label."""

    folder: Path

    def flags(self, embedding, **overrides):
        """All that ``train esim`` needs but ``-s``. In an override's name, ``__`` stands for a dot."""
        dotted = {key.replace("__", "."): value for key, value in overrides.items()}
        return ["--config", self.folder / f"{embedding}.jsonnet", "--overrides", json.dumps(dotted)]

    @property
    def probes(self):
        """A pair of each label, in the order of LABELS."""
        return [(["i like tea", "and rain"], f"{cue} i like jazz") for cue in CUES.values()]


@pytest.fixture(scope="session")
def workbench(tmp_path_factory, random_elmo):
    folder, draw = tmp_path_factory.mktemp("workbench"), random.Random(0)
    for name, size in (("train", 96), ("valid", 24)):
        # The commonest label is not the first of LABELS, so the vocabulary's order differs from ours.
        labels = (["contradiction"] * 3 + ["neutral"] * 2 + ["entailment"]) * (size // 6)
        rows = [
            {
                "sentence1": "i like " + " and ".join(draw.sample(NOUNS, draw.randint(1, 2))),
                "sentence2": f"{CUES[label]} i like {draw.choice(NOUNS)}",
                "gold_label": label,
            }
            for label in labels
        ]
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    vectors = (" ".join([word, *(f"{draw.gauss(0, 1):.3f}" for _ in range(8))]) for word in [*NOUNS, *CUES.values()])
    (folder / "vectors.txt").write_text("\n".join(vectors) + "\n")
    embedders = {
        "glove": "tokens+: {pretrained_file: 'vectors.txt', embedding_dim: 8}",
        "elmo": f"elmo+: {{options_file: '{random_elmo}/options.json', weight_file: '{random_elmo}/weights.hdf5'}}",
    }
    for name, embedder in embedders.items():
        (folder / f"{name}.jsonnet").write_text(f"""
            (import '{CONFIGS}/esim_{name}.jsonnet') {{
              train_data_path: 'train.jsonl',
              validation_data_path: 'valid.jsonl',
              vocabulary: {{}},
              model+: {{
                dropout: 0.1,
                text_field_embedder+: {{token_embedders+: {{{embedder}}}}},
                encoder+: {{input_size: 8, hidden_size: 8}},
                projection_feedforward+: {{input_dim: 64, hidden_dims: 8}},
                inference_encoder+: {{input_size: 8, hidden_size: 8}},
                output_feedforward+: {{input_dim: 64, hidden_dims: 16, dropout: 0}},
                output_logit+: {{input_dim: 16}},
              }},
              iterator+: {{batch_size: 16}},
              trainer+: {{num_epochs: 2, optimizer+: {{lr: 0.02}}, learning_rate_scheduler+: {{patience: 3}}}},
            }}""")
    return Workbench(folder)
