"""Speed and peak memory of the paper's ESIM + ELMo, with random weights of the published shape.

Trains `esim_elmo.jsonnet` for one short epoch, then scores with its archive and embeds with its ELMo. Each stage has
a process of its own, so that peaks do not mix. The scores mean nothing; the work is that of the real weights.
"""

import argparse
import json
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import h5py
import numpy as np

from dialogentail.datasets.rated import load_rated
from dialogentail.dialogue import LABELS, Example, NliPair
from dialogentail.logs.nli import write_nli_pairs
from dialogentail.report.tables import format_table

CONFIG = Path(__file__).resolve().parents[1] / "training/configs/esim_elmo.jsonnet"
FILTERS = [[1, 32], [2, 32], [3, 64], [4, 128], [5, 256], [6, 512], [7, 1024]]
CHARACTER, FEATURES, CELL, PROJECTION = 16, 2048, 4096, 512
ALONE_EVERY = 24

Rates = dict[str, float]
Clock = Callable[[], float]


def write_random_elmo(folder: Path) -> None:
    cnn = {"embedding": {"dim": CHARACTER}, "filters": FILTERS, "n_highway": 2, "activation": "relu"}
    lstm = {"dim": CELL, "projection_dim": PROJECTION, "n_layers": 2, "cell_clip": 3, "proj_clip": 3}
    (folder / "options.json").write_text(json.dumps({"char_cnn": cnn, "lstm": lstm | {"use_skip_connections": True}}))
    shapes = {
        "char_embed": (261, CHARACTER),
        "CNN_proj/W_proj": (FEATURES, PROJECTION),
        "CNN_proj/b_proj": (PROJECTION,),
    }
    for index, (width, count) in enumerate(FILTERS):
        shapes |= {f"CNN/W_cnn_{index}": (1, width, CHARACTER, count), f"CNN/b_cnn_{index}": (count,)}
    for index in range(2):
        for part in ("transform", "carry"):
            shapes |= {f"CNN_high_{index}/W_{part}": (FEATURES, FEATURES), f"CNN_high_{index}/b_{part}": (FEATURES,)}
        for depth in range(2):
            cell = f"RNN_{index}/RNN/MultiRNNCell/Cell{depth}/LSTMCell"
            shapes |= {
                f"{cell}/W_0": (2 * PROJECTION, 4 * CELL),
                f"{cell}/B": (4 * CELL,),
                f"{cell}/W_P_0": (CELL, PROJECTION),
            }
    random = np.random.default_rng(0)
    with h5py.File(folder / "weights.hdf5", "w") as file:
        for name, shape in shapes.items():
            file[name] = random.standard_normal(shape, dtype=np.float32) * 0.03


def train(folder: Path, examples: list[Example], device: str, now: Clock) -> Rates:
    from dialogentail.train.esim.run import train_esim

    pairs = [NliPair(" ".join(each.turns), each.response, LABELS[row % 3]) for row, each in enumerate(examples)]
    write_nli_pairs(pairs, folder / "pairs.tsv", folder / "pairs.jsonl")
    overrides = {
        "model.text_field_embedder.token_embedders.elmo": {
            "options_file": str(folder / "options.json"),
            "weight_file": str(folder / "weights.hdf5"),
        },
        "train_data_path": str(folder / "pairs.jsonl"),
        "validation_data_path": None,
        "trainer": {"num_epochs": 1, "patience": None, "learning_rate_scheduler": None},
    }
    start = now()
    train_esim(CONFIG, folder / "run", overrides=json.dumps(overrides), device=device)
    return {"train, loading and archiving included (pairs)": len(pairs) / (now() - start)}


def score(folder: Path, examples: list[Example], device: str, now: Clock) -> Rates:
    from dialogentail.models.allennlp.esim import EsimClassifier

    model = EsimClassifier(folder / "run/model.tar.gz", device=device)
    pairs = [(each.turns, each.response) for each in examples]
    model.predict([(["warm"], "up")])
    start = now()
    together = model.predict(pairs)
    middle = now()
    alone = np.concatenate([model.predict([pair]) for pair in pairs[::ALONE_EVERY]])
    end = now()
    print(
        f"Largest difference between a pair alone and in a batch: {np.abs(alone - together[::ALONE_EVERY]).max():.1e}"
    )
    return {
        "score in batches (pairs)": len(pairs) / (middle - start),
        "score one by one (pairs)": len(alone) / (end - middle),
    }


def embed(folder: Path, examples: list[Example], device: str, now: Clock) -> Rates:
    from dialogentail.models.allennlp.elmo import ElmoEmbedder

    embedder, texts = ElmoEmbedder(folder, device), sorted({each.response for each in examples})
    start = now()
    embedder.embed_sentences(texts)
    return {"embed with ELMo (words)": sum(len(text.split()) for text in texts) / (now() - start)}


def peak_megabytes() -> int:
    """On Linux, which counts in kilobytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rated_set", default="zhao-personachat", help="where the texts come from")
    parser.add_argument("--pairs", type=int, default=192)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--cpu_time", action="store_true", help="count CPU seconds, for one thread on a busy machine")
    args = parser.parse_args()
    examples = load_rated(args.rated_set).examples[: args.pairs]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        write_random_elmo(folder := Path(scratch))
        for stage in (train, score, embed):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                clock = time.process_time if args.cpu_time else time.perf_counter
                rates = process.submit(stage, folder, examples, args.device, clock).result()
                peak = process.submit(peak_megabytes).result()
            rows += [[name, f"{rate:.1f}", peak] for name, rate in rates.items()]
        print(f"model.tar.gz: {(folder / 'run/model.tar.gz').stat().st_size // 10**6} MB")
    print(format_table(rows, ["work", "per second", "peak memory (MB)"]))


if __name__ == "__main__":
    main()
