"""Pairs scored a second: ours beside the 2019 loop, sentence-transformers' CrossEncoder and other runtimes, in one run.

Needs the [bench] extra. Every pair is distinct, so that nobody gains from repeats; tokenizing is timed, loading is not.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import transformers
from scipy.stats import spearmanr
from sentence_transformers import CrossEncoder

from dialogentail.datasets.sources import load_source
from dialogentail.dialogue import Example
from dialogentail.logs.reading import ReadOptions
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.device import pick_device
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.encoder import Encoder
from dialogentail.models.transformer.loading import load_classifier, load_tokenizer
from dialogentail.models.transformer.nli import label_columns
from dialogentail.models.transformer.packed import fast_dtype
from dialogentail.models.transformer.pairs import Tokens
from dialogentail.scores import CHUNK_SIZE

Scorer = Callable[[Sequence[Example]], np.ndarray]

PROBABILITIES = ("entailment", "entailment_neutral", "entailment_contradiction")
JUDGES = ("coherence_v1", "coherence")
LONG_REPLY_WORDS = 200
RATIOS = [
    ("entailment", "2019 loop"),
    ("entailment", "CrossEncoder"),
    ("entailment --fast", "CrossEncoder"),
    ("entailment", "CrossEncoder, batches of 256"),
    ("entailment --fast", "CrossEncoder, float16, batches of 256"),
    *(("entailment --fast", peer) for peer in ("ONNX Runtime", "ONNX Runtime, int8", "OpenVINO", "OpenVINO, int8")),
    *((f"{name} --fast", name) for name in ("entailment", *JUDGES)),
    *((judge + flag, "2019 loop, BERT-base") for judge in JUDGES for flag in ("", " --fast")),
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


def ours(name: str, options: MetricOptions, columns: Sequence[str] = ()) -> Scorer:
    """A metric fed in chunks, as `dialogentail score` feeds it."""
    metric = create_metric(name, options)
    columns = columns or metric.columns[:1]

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
    if args.runtimes:
        from runtimes import runtimes

        with tempfile.TemporaryDirectory() as folder:
            for name, predict in runtimes(pretrained, text_pairs(examples[:64]), Path(folder)).items():
                scorers[name] = lambda examples, predict=predict: predict(text_pairs(examples))[:, columns]
    for judge in JUDGES:
        scorers[judge] = ours(judge, options)
        scorers[f"{judge} --fast"] = ours(judge, replace(options, fast=True))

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
    print("\nAgreement with the exact scores")
    for name, contender in contenders.items():
        if not name.startswith("2019") and name not in ("entailment", *JUDGES):
            exact = contenders[name.removesuffix(" --fast") if name.endswith("--fast") else "entailment"].scores
            spearman, gap = (
                spearmanr(exact[:, 0], contender.scores[:, 0]).statistic,
                abs(exact - contender.scores).max(),
            )
            print(f"  {name:<42}Spearman {spearman:.4f}, largest difference {gap:.1e}")


def report_long_replies(contenders: dict[str, Contender], examples: Sequence[Example], model: str) -> None:
    tokenizer = load_tokenizer(find_checkpoint(model))
    tokens = sum(len(tokenizer.encode(example.response, verbose=False)) for example in examples)
    print(f"\nTokens of reply a second, on {len(examples)} assistants' replies of {tokens // len(examples)} on average")
    for name in ("coherence", "coherence --fast"):  # the others read only a part of such a reply
        contender = Contender(contenders[name].score, examples)
        contender.race()
        print(f"  {name:<42}{contender.pairs_a_second * tokens / len(examples):>10,.0f}")


def report_text_preparation(options: MetricOptions, examples: Sequence[Example]) -> None:
    """What is left when the network takes no time, and so the most that any GPU could reach. One cold pass."""
    row_each = Encoder._row_each

    def without_network(self: Encoder, _: object, sequences: Sequence[Tokens], size: int) -> np.ndarray:
        return row_each(self, lambda batch: torch.ones(len(batch.ids), size), sequences, size)

    print("\nRows a second without the network")
    for judge in JUDGES:
        with mock.patch.object(Encoder, "_row_each", without_network):
            contender = Contender(ours(judge, options), examples[1:])
            contender.score(examples[:1])
            contender.race()
        print(f"  {judge:<42}{contender.pairs_a_second:>10,.0f}")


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
    parser.add_argument("--long_data", default="oasst1", help="a rated set or log with assistants' long replies")
    parser.add_argument("--runtimes", action="store_true", help="add ONNX Runtime and OpenVINO, on the CPU")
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
    replies = load_source(args.long_data, ReadOptions()).examples
    long_replies = [example for example in replies if len(example.response.split()) >= LONG_REPLY_WORDS]
    report_long_replies(contenders, long_replies[: args.rows // 10], args.model)
    report_text_preparation(MetricOptions(coherence_model=args.coherence_model), distinct_examples(args.data, 1200))


if __name__ == "__main__":
    main()
