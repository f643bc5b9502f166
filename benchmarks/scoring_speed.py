"""Pairs scored a second: ours beside the 2019 loop and sentence-transformers' CrossEncoder, in one run.

Needs the [bench] extra. Every pair is distinct, so that nobody gains from repeats; tokenizing is timed, loading is not.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
import transformers
from scipy.stats import spearmanr
from sentence_transformers import CrossEncoder

from dialogentail.datasets.sources import load_source
from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.formats.examples import ReadOptions
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.device import pick_device
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.loading import load_classifier
from dialogentail.models.transformer.nli import label_columns
from dialogentail.models.transformer.packed import fast_dtype
from dialogentail.scoring import CHUNK_SIZE

Scorer = Callable[[Sequence[Example]], np.ndarray]

PROBABILITIES = ("entailment", "entailment_neutral", "entailment_contradiction")
RATIOS = [
    ("entailment", "2019 loop"),
    ("entailment", "CrossEncoder"),
    ("entailment --fast", "CrossEncoder"),
    ("entailment", "CrossEncoder, batches of 256"),
    ("entailment --fast", "CrossEncoder, float16, batches of 256"),
    ("coherence", "2019 loop, BERT-base"),
    ("coherence --fast", "2019 loop, BERT-base"),
]


@dataclass
class Contender:
    score: Scorer
    examples: Sequence[Example]
    pairs_a_second: float = 0.0
    scores: np.ndarray | None = None

    def race(self) -> None:
        start = time.perf_counter()
        self.scores = self.score(self.examples)
        self.pairs_a_second = max(self.pairs_a_second, len(self.examples) / (time.perf_counter() - start))


def distinct_examples(sources: Sequence[str], count: int) -> list[Example]:
    """A seeded sample of the sources' rows; past their number, histories are paired with other rows' replies."""
    rows = [e for source in sources for e in load_source(source, ReadOptions()).examples if e.response and e.history]
    rows = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
    distinct: dict[tuple[tuple[str, ...], str], Example] = {}
    for shift in range(len(rows)):
        for row, other in zip(rows, rows[shift:] + rows[:shift], strict=True):
            distinct.setdefault((row.turns, other.response), replace(row, response=other.response))
        if len(distinct) >= count:
            break
    return list(islice(distinct.values(), count))


def text_pairs(examples: Sequence[Example]) -> list[tuple[str, str]]:
    return [(" ".join(example.turns), example.response) for example in examples]


def ours(name: str, options: MetricOptions, columns: Sequence[str]) -> Scorer:
    """A metric fed in chunks, as `dialogentail score` feeds it."""
    metric = create_metric(name, options)

    def score(examples: Sequence[Example]) -> np.ndarray:
        chunks = (examples[start : start + CHUNK_SIZE] for start in range(0, len(examples), CHUNK_SIZE))
        return np.array([[row[column] for column in columns] for chunk in chunks for row in metric.score(chunk)])

    return score


def loop_of_2019(model: torch.nn.Module, tokenizer: transformers.PreTrainedTokenizerBase, device: str) -> Scorer:
    """Batches of 16 in the file's order, every pair padded to 128 tokens."""
    model.to(device).eval()

    @torch.no_grad()
    def score(examples: Sequence[Example]) -> np.ndarray:
        outputs = []
        for start in range(0, len(examples), 16):
            pairs = text_pairs(examples[start : start + 16])
            batch = tokenizer(pairs, padding="max_length", truncation=True, max_length=128, return_tensors="pt")
            outputs.append(model(**batch.to(device)).logits.softmax(-1).cpu().numpy())
        return np.concatenate(outputs)

    return score


def cross_encoder(model: CrossEncoder, columns: list[int], batch_size: int = 32) -> Scorer:
    settings = {"batch_size": batch_size, "apply_softmax": True, "show_progress_bar": False}
    return lambda examples: model.predict(text_pairs(examples), **settings)[:, columns]


def line_up(args: argparse.Namespace, device: str, examples: Sequence[Example]) -> dict[str, Contender]:
    checkpoint = find_checkpoint(args.model)
    pretrained = load_classifier(checkpoint)
    columns = label_columns([name for _, name in sorted(pretrained.model.config.id2label.items())], None, checkpoint)
    options = MetricOptions(entailment_model=args.model, coherence_model=args.coherence_model, device=device)
    peer = {"revision": checkpoint.revision, "device": device, "max_length": pretrained.max_length}
    float32 = CrossEncoder(checkpoint.source, **peer, model_kwargs={"dtype": torch.float32})
    scorers = {
        "entailment": ours("entailment", options, PROBABILITIES),
        "entailment --fast": ours("entailment", replace(options, fast=True), PROBABILITIES),
        "CrossEncoder": cross_encoder(float32, columns),
    }
    if device != "cpu":
        float16 = CrossEncoder(checkpoint.source, **peer, model_kwargs={"dtype": torch.float16})
        scorers["CrossEncoder, batches of 256"] = cross_encoder(float32, columns, 256)
        scorers["CrossEncoder, float16, batches of 256"] = cross_encoder(float16, columns, 256)
    try:
        coherence = ours("coherence", options, ["coherence"])
        coherence(examples[:1])
        scorers["coherence"] = coherence
        scorers["coherence --fast"] = ours("coherence", replace(options, fast=True), ["coherence"])
    except InputError as error:
        print(f"coherence is left out: {error}")

    # With padding, neither the weights nor the text change the cost: random weights and a few rows measure it.
    bert_base = transformers.BertConfig(vocab_size=len(pretrained.tokenizer), num_labels=3)
    padded = {
        "2019 loop": pretrained.model,
        "2019 loop, BERT-base": transformers.BertForSequenceClassification(bert_base),
    }
    few = examples[: 64 if device == "cpu" else 2048]
    return {name: Contender(scorer, examples) for name, scorer in scorers.items()} | {
        name: Contender(loop_of_2019(model, pretrained.tokenizer, device), few) for name, model in padded.items()
    }


def report(contenders: dict[str, Contender]) -> None:
    print("\nPairs a second")
    for name, contender in contenders.items():
        print(f"  {name:<42}{contender.pairs_a_second:>10,.1f}")
    print("\nRatios")
    for first, second in RATIOS:
        if first in contenders and second in contenders:
            print(f"  {contenders[first].pairs_a_second / contenders[second].pairs_a_second:6.2f}x  {first} / {second}")
    scores = {name: contender.scores for name, contender in contenders.items()}
    print("\nAgreement")
    difference = abs(scores["entailment"] - scores["CrossEncoder"]).max()
    print(f"  entailment and CrossEncoder differ by at most {difference:.1e}")
    for name in ("entailment", "coherence"):
        if name in scores:
            exact, fast = scores[name], scores[f"{name} --fast"]
            labels = f", {np.mean(exact.argmax(1) == fast.argmax(1)):.1%} of labels the same" * (name == "entailment")
            print(
                f"  {name} --fast: Spearman {spearmanr(exact[:, 0], fast[:, 0]).statistic:.4f} with the exact scores,"
                f" largest difference {abs(exact - fast).max():.3f}{labels}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="cross-encoder/nli-MiniLM2-L6-H768", help="NLI checkpoint: name or folder")
    parser.add_argument("--coherence_model", help="a judge's folder (default: the one that ships)")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rows", type=int, default=600, help="on a GPU, give 20000 or so")
    parser.add_argument("--repeats", type=int, default=3, help="rounds; each contender's best counts")
    parser.add_argument(
        "--data",
        nargs="+",
        default=["grade-convai2", "grade-dailydialog", "grade-empathetic"],
        help="rated sets or files to draw pairs from; demo needs no download",
    )
    args = parser.parse_args()

    device = pick_device(args.device)
    examples = distinct_examples(args.data, args.rows)
    contenders = line_up(args, str(device), examples)
    hardware = f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"
    if device.type == "cuda":
        hardware = torch.cuda.get_device_name(device)
    print(f"{args.model}, {len(examples):,} pairs, on {device} ({hardware}); --fast uses {fast_dtype(device)}")
    for contender in contenders.values():
        contender.score(contender.examples[:16])
    # Taking turns spreads any drift in the machine's speed over all contenders.
    for _ in range(args.repeats):
        for contender in contenders.values():
            contender.race()
    report(contenders)


if __name__ == "__main__":
    main()
