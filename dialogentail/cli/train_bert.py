"""Fine-tune a transformer on entailment pairs, or evaluate one.

With neither --do_train nor --do_eval it trains, and evaluates if there are validation pairs.
Under torchrun it trains data-parallel.
"""

import argparse
import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from dialogentail.cli.parser import non_negative_int, positive_float, positive_int, proportion
from dialogentail.errors import InputError
from dialogentail.train.bert.settings import RunOptions, Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--do_train", action="store_true", help="train, and write the model to --output_dir")
    add("--do_eval", action="store_true", help="evaluate; alone, the model in --output_dir, or else --model")
    add("--output_dir", type=Path, metavar="DIR", help="the model's folder")
    add("--train_dataset", metavar="FILE", help="TSV or JSON lines, gzipped or not, or .tar.gz (default: InferConvAI)")
    add("--eval_dataset", metavar="FILE", help="the same (default: the validation pairs of the archive or InferConvAI)")
    add("--model", help=f"an encoder: hub name or folder (default: {Settings.model})")
    add("--resume", action="store_true", help="go on with the run in --output_dir, if there is one")
    add("--overwrite", action="store_true", help="replace the model or the unfinished run in --output_dir")
    add("--json", action="store_true", help="print the validation figures as JSON")

    learning = parser.add_argument_group("learning")
    for name, kind, meaning in (
        ("train_batch_size", positive_int, "pairs in one optimizer step, over all processes"),
        ("gradient_accumulation_steps", positive_int, "parts to cut each batch into, to save memory"),
        ("num_train_epochs", positive_float, "passes over the data; may be a fraction"),
        ("max_steps", positive_int, "train this many steps, in place of --num_train_epochs"),
        ("max_seq_length", positive_int, "tokens in a pair; the oldest history is cut first"),
        ("learning_rate", positive_float, "the peak rate"),
        ("warmup_proportion", proportion, "share of the steps over which the rate rises"),
        ("seed", _seed, "for the new head, the order of pairs and dropout"),
    ):
        default = getattr(Settings, name)
        learning.add_argument(
            f"--{name}", type=kind, metavar="N", help=meaning + f" (default: {default})" * bool(default)
        )
    learning.add_argument(
        "--class_weights",
        type=proportion,
        nargs="?",
        const=1.0,
        metavar="POWER",
        help="weigh each label by its count ** -POWER: from 0, no weights, to 1, balanced (the flag alone)",
    )

    add = parser.add_argument_group("running").add_argument
    add("--eval_batch_size", type=positive_int, metavar="N", help=f"default: {RunOptions.eval_batch_size}")
    add("--eval_steps", type=positive_int, metavar="N", help="steps between validations (default: up to ten in a run)")
    add(
        "--save_seconds",
        type=non_negative_int,
        metavar="N",
        help=f"time between checkpoints (default: {RunOptions.save_seconds})",
    )
    add("--cache_dir", metavar="DIR", help="where to keep models from the hub")
    add("--no_cuda", action="store_true", help="use the CPU even if there is a GPU")
    add("--local_rank", type=int, metavar="N", help="passed by torch.distributed.launch; LOCAL_RANK decides")


def run(args: argparse.Namespace) -> int:
    trains = args.do_train or not args.do_eval
    if trains and not args.output_dir:
        raise InputError("there is nowhere to write the model", remedy="Name a folder with --output_dir")
    settings, options = Settings(**_given(args, Settings)), RunOptions(**_given(args, RunOptions))

    from dialogentail.train.bert.data import Source, validation_source
    from dialogentail.train.bert.run import evaluate, fine_tune, joined

    validation = validation_source(args.train_dataset, args.eval_dataset, required=args.do_eval)
    with joined(cpu=args.no_cuda) as accelerator:
        if trains or not validation:
            training = Source(args.train_dataset, "train")
            figures = fine_tune(training, validation, args.output_dir, settings, options, accelerator)
        else:
            figures = evaluate(validation, args.output_dir, args.model, args.max_seq_length, options, accelerator)
        if figures and accelerator.is_main_process:
            print(json.dumps(asdict(figures)) if args.json else figures.as_text().rstrip())
    return 0


def _given(args: argparse.Namespace, kind: type[Settings | RunOptions]) -> dict[str, Any]:
    return {field.name: value for field in fields(kind) if (value := getattr(args, field.name)) is not None}


def _seed(text: str) -> int:
    if non_negative_int(text) >= 2**64:
        raise argparse.ArgumentTypeError(f"expected a number below 2**64, not {text!r}")
    return int(text)
