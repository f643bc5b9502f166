"""Time and peak memory of `dialogentail synthesize` for a million shuffled pairs.

The ConvAI2 validation dialogues are repeated to the size of the training set. With --mix, a quarter of the pairs come
from files as large as MultiNLI and Dialogue NLI, made by repeating the TaxiNLI sample.
"""

import argparse
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from dialogentail.datasets.corpora import CORPORA, load_corpus
from dialogentail.datasets.download import fetch
from dialogentail.logs.nli import read_nli_pairs
from dialogentail.paper.inferconvai import Recipe, synthesize_pairs

MNLI_ROWS, DNLI_ROWS = 393_000, 310_000
MIXED_PAIRS = 259_000  # what the default label counts take from those


def write_nli_file(path: Path, rows: int) -> Path:
    pairs = islice(cycle(read_nli_pairs(fetch("nli/taxinli10k.tsv"))), rows)
    with path.open("w", encoding="utf-8") as stream:
        for number, pair in enumerate(pairs):
            # Numbered, so that the reader cannot save memory by sharing the repeats.
            record = {"sentence1": f"{number} {pair.premise}", "sentence2": pair.hypothesis, "label": pair.label}
            print(json.dumps(record), file=stream)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument("--mix", action="store_true")
    args = parser.parse_args()

    pairs_in_a_copy = sum(1 for _ in synthesize_pairs(load_corpus("convai2"), Recipe(), seed=0))
    copies = max(math.ceil((args.pairs - MIXED_PAIRS * args.mix) / pairs_in_a_copy), 1)
    with tempfile.TemporaryDirectory() as folder:
        dialogues = Path(folder, "dialogues.txt")
        dialogues.write_bytes(fetch(CORPORA["convai2"].files[0]).read_bytes() * copies)
        command = [sys.executable, "-m", "dialogentail", "synthesize", dialogues, "--json"]
        if args.mix:
            command += ["--mnli_file", write_nli_file(Path(folder, "mnli.jsonl"), MNLI_ROWS)]
            command += ["--dnli_file", write_nli_file(Path(folder, "dnli.jsonl"), DNLI_ROWS)]
        start = time.perf_counter()
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        seconds = time.perf_counter() - start

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    written = sum(sum(counts.values()) for counts in json.loads(printed).values())
    cpu_seconds = usage.ru_utime + usage.ru_stime
    print(f"{written:,} pairs in {seconds:.1f} s ({cpu_seconds:.1f} s of CPU), peak memory {peak_bytes / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
