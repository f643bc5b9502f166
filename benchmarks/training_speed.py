"""Training pairs a second with dynamic padding, against the same steps with every pair padded to 128 tokens.

Both learn from the same batches, in turns, so that a change in the machine's load falls on both alike.
"""

import argparse
import itertools
import time
from collections import Counter

from dialogentail.cli.parser import Parser, positive_int
from dialogentail.models.device import pick_device
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.train.bert.data import Source, TokenizedPairs
from dialogentail.train.bert.loop import Learner, batches_from
from dialogentail.train.bert.run import classifier_to_train, describe_hardware, joined
from dialogentail.train.bert.settings import Settings

FULL_LENGTH = 128
WARMUP_STEPS = 3


class FullyPadded(TokenizedPairs):
    def width(self, rows):
        return FULL_LENGTH


def seconds_for(learner: Learner, batches: list) -> float:
    start = time.perf_counter()
    for number, batch in enumerate(batches):
        learner.step(number, batch, learner.settings.learning_rate)
    next(learner.model.parameters()).sum().item()  # waits for the device to finish
    return time.perf_counter() - start


def main(args: argparse.Namespace) -> None:
    settings = Settings(model=args.model, train_batch_size=args.batch_size)
    texts = Source(args.dataset, "train").read()
    pretrained = classifier_to_train(find_checkpoint(args.model), settings.seed)
    ways = {
        "dynamic padding": TokenizedPairs(texts, pretrained.tokenizer, FULL_LENGTH),
        f"padded to {FULL_LENGTH}": FullyPadded(texts, pretrained.tokenizer, FULL_LENGTH),
    }
    with joined(cpu=pick_device(args.device).type == "cpu") as accelerator:
        learner = Learner(pretrained.model, ways["dynamic padding"], settings, accelerator)
        stream = batches_from(0, learner)
        warmup = list(itertools.islice(stream, WARMUP_STEPS))
        rounds = [list(itertools.islice(stream, args.steps)) for _ in range(args.rounds)]
        seconds = Counter()
        for batches, (name, pairs) in itertools.product([warmup, *rounds], ways.items()):
            learner.pairs = pairs
            taken = seconds_for(learner, batches)
            if batches is not warmup:
                seconds[name] += taken
        timed = [batch for batches in rounds for batch in batches]
        print(f"{args.model} on {describe_hardware(accelerator)}: {len(timed)} steps of {args.batch_size} pairs")

    count = sum(map(len, timed))
    for name, pairs in ways.items():
        width = sum(pairs.width(batch) * len(batch) for batch in timed) / count
        print(f"{name:<16}{count / seconds[name]:>10,.1f} pairs/s{width:>8.1f} tokens a pair")
    dynamic, padded = seconds.values()
    print(f"{'ratio':<16}{padded / dynamic:>10.2f}")


if __name__ == "__main__":
    parser = Parser(description=__doc__)
    parser.add_argument("--dataset", help="entailment pairs (default: InferConvAI)")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda", "mps"], default="auto")
    parser.add_argument("--batch_size", type=positive_int, default=32)
    parser.add_argument("--steps", type=positive_int, default=8, help="steps in each turn")
    parser.add_argument("--rounds", type=positive_int, default=3, help="turns that each way gets")
    main(parser.parse_args())
