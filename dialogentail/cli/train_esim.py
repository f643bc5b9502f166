"""Train ESIM from an AllenNLP config (0.8 or 2.x), and write DIR/model.tar.gz for --esim_model."""

import argparse
import json
import logging
from pathlib import Path

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        *("-s", "--serialization_output", "--serialization_dir"),
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder for the model, its checkpoints and metrics.json",
    )
    add("-c", "--config", type=Path, required=True, metavar="FILE", help="Jsonnet or JSON; see training/configs")
    add("-o", "--overrides", default="", metavar="JSON", help="""such as '{"trainer.num_epochs": 3}'""")
    add("--train_dataset", metavar="FILE", help="pairs to train on, in place of the config's")
    add("--eval_dataset", metavar="FILE", help="pairs to validate on, in place of the config's")
    add("--device", help="auto, cpu, cuda, cuda:N or mps, in place of the config's cuda_device")
    earlier_run = parser.add_mutually_exclusive_group().add_argument
    earlier_run("-w", "--overwrite", action="store_true", help="replace the run in DIR")
    earlier_run("-r", "--recover", action="store_true", help="go on with the run in DIR from its last checkpoint")


def run(args: argparse.Namespace) -> int:
    from dialogentail.train.esim.run import train_esim

    datasets = {"train": args.train_dataset, "validation": args.eval_dataset}
    metrics = train_esim(
        args.config,
        args.serialization_output,
        overrides=args.overrides,
        datasets={split: path for split, path in datasets.items() if path is not None},
        device=args.device,
        overwrite=args.overwrite,
        recover=args.recover,
    )
    print(json.dumps(metrics, indent=2))
    logger.info("Wrote %s.", args.serialization_output / "model.tar.gz")
    return 0
