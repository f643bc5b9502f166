"""The two jobs of ``train bert``, from names of files and models to a finished folder."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from accelerate import Accelerator, DistributedDataParallelKwargs
from transformers import PreTrainedModel

from dialogentail.dialogue import LABELS, NliPair
from dialogentail.errors import InputError
from dialogentail.io.files import write_text
from dialogentail.models.device import pick_device
from dialogentail.models.transformer.checkpoint import Checkpoint, find_checkpoint
from dialogentail.models.transformer.loading import Pretrained, load_classifier, load_for_fine_tuning
from dialogentail.models.transformer.nli import label_columns
from dialogentail.train.bert.data import Source, TokenizedPairs
from dialogentail.train.bert.folder import EVAL_RESULTS, OutputFolder, write_log
from dialogentail.train.bert.loop import Learner, Progress, predict, train
from dialogentail.train.bert.settings import RunOptions, Settings
from dialogentail.train.classification import Figures, classification_figures, training_sample, warn_of_neglected_labels
from dialogentail.version import __version__

logger = logging.getLogger(__name__)

_IF_A_LABEL_IS_NEGLECTED = "Train for longer, or with --class_weights 0.75"


def fine_tune(
    training: Source,
    validation: Source | None,
    output_dir: Path,
    settings: Settings,
    options: RunOptions,
    accelerator: Accelerator,
) -> Figures | None:
    """Train `settings.model` and write it to `output_dir`. Returns the final figures, if there is a `validation`."""
    folder = OutputFolder(output_dir)
    if not (options.resume or options.overwrite):
        folder.require_free()
    if Path(settings.model).resolve() == output_dir.resolve():
        raise InputError("is the model to train from", remedy="Choose another --output_dir", path=output_dir)

    # Both files are read first, so that a bad line shows before any model is downloaded.
    texts = [source.read() for source in (training, validation) if source]
    base = find_checkpoint(settings.model, options.cache_dir)
    pretrained = classifier_to_train(base, settings.seed)
    max_length = _usable_length(pretrained, settings.max_seq_length)
    sample = training_sample(texts[0])
    pairs = _tokenize(texts.pop(0), training, pretrained, max_length)
    held_out = _tokenize(texts.pop(), validation, pretrained, max_length) if validation else None
    learner = Learner(pretrained.model, pairs, settings, accelerator)
    validate = partial(_validate, pretrained, held_out, options.eval_batch_size, accelerator) if held_out else None

    recipe = asdict(settings) | {"training_data": pairs.digest()}
    with folder.locked() if accelerator.is_main_process else nullcontext():
        progress = _find_place(folder, recipe, learner, options)
        if progress is None:
            logger.info("The run in %s has already finished.", output_dir)
            return evaluate(validation, output_dir, None, max_length, options, accelerator) if validation else None

        def save() -> None:
            if accelerator.is_main_process:
                folder.save_state(recipe, {"progress": asdict(progress), **learner.state()})
                write_log(progress.log, folder.workspace)

        total = settings.total_steps(len(pairs))
        logger.info("Training on %s from step %d to %d.", describe_hardware(accelerator), progress.step, total)
        # By default ten points make the curve, unless validation would then read more pairs than training.
        eval_steps = options.eval_steps or max(math.ceil(total / 10), settings.steps_per_epoch(len(held_out or ())))
        figures = train(
            learner, progress, validate=validate, eval_steps=eval_steps, save=save, save_seconds=options.save_seconds
        )
        if accelerator.is_main_process:
            record = {
                "recipe": recipe,
                "base_model": base.identity,
                "train_dataset": _describe(training, pairs),
                "eval_dataset": _describe(validation, held_out) if validation and held_out else None,
                "hardware": describe_hardware(accelerator),
            }
            _publish(folder, pretrained, record, progress, figures)
    checked = figures or _validate(
        pretrained, TokenizedPairs(sample, pretrained.tokenizer, max_length), options.eval_batch_size, accelerator
    )
    warn_of_neglected_labels(checked.confusion, _IF_A_LABEL_IS_NEGLECTED)
    return figures


def evaluate(
    validation: Source,
    output_dir: Path | None,
    model: str | None,
    max_length: int | None,
    options: RunOptions,
    accelerator: Accelerator,
) -> Figures:
    """Evaluate the model in `output_dir`, or else `model`, and write the figures to `output_dir` if there is one.

    As in 2019, `model` names the tokenizer of a folder that has none. `max_length` defaults to that of training.
    """
    folder = OutputFolder(output_dir) if output_dir else None
    if folder and folder.holds_model():
        name, tokenizer = str(folder.path), model
    elif folder and folder.checkpoint.exists():
        raise InputError("holds an unfinished run", remedy="Finish it with --do_train --resume", path=folder.path)
    elif model:
        name, tokenizer = model, None
    else:
        remedy = "Name a trained model with --output_dir or --model, or add --do_train"
        raise InputError("there is no model to evaluate", remedy=remedy, path=output_dir)
    trained_with = OutputFolder(Path(name)).record().get("recipe", {})
    texts = validation.read()
    pretrained = _classifier_to_evaluate(find_checkpoint(name, options.cache_dir), tokenizer)
    max_length = _usable_length(pretrained, max_length or trained_with.get("max_seq_length", Settings.max_seq_length))
    pairs = _tokenize(texts, validation, pretrained, max_length)
    accelerator.prepare_model(pretrained.model, evaluation_mode=True)
    figures = _validate(pretrained, pairs, options.eval_batch_size, accelerator)
    if folder and accelerator.is_main_process:
        write_text(folder.path / EVAL_RESULTS, figures.as_text())
    warn_of_neglected_labels(figures.confusion, _IF_A_LABEL_IS_NEGLECTED)
    return figures


def _find_place(folder: OutputFolder, recipe: dict[str, Any], learner: Learner, options: RunOptions) -> Progress | None:
    """Where the run starts, with `learner` brought there; None if it is resumed after its end."""
    saved = folder.saved_state(recipe) if options.resume else None
    begun = saved or (options.resume and folder.is_claimed_for(recipe))
    finished = options.resume and not begun and folder.has_finished(recipe)
    if not (begun or finished or options.overwrite):
        folder.require_free()
    learner.accelerator.wait_for_everyone()  # every process has seen the folder as it was
    if finished:
        return None
    if saved:
        learner.restore(saved)
        return Progress(**saved["progress"])
    if learner.accelerator.is_main_process:
        folder.claim(recipe)
    return Progress()


def _publish(
    folder: OutputFolder, pretrained: Pretrained, record: dict[str, Any], progress: Progress, figures: Figures | None
) -> None:
    speed = round(progress.pairs / progress.seconds, 1)
    effort = {"steps": progress.step, "training_seconds": round(progress.seconds, 1), "pairs_per_second": speed}
    versions = {"dialogentail": __version__, "torch": torch.__version__, "transformers": transformers.__version__}
    transformers.logging.disable_progress_bar()  # saving draws one even into a log file
    with folder.publishing({**record, **effort, "versions": versions}) as stage:
        pretrained.model.save_pretrained(stage)
        pretrained.tokenizer.save_pretrained(stage)
        write_log(progress.log, stage)
        if figures:
            write_text(stage / EVAL_RESULTS, figures.as_text())
    logger.info("Wrote the model to %s, after training at %s pairs a second.", folder.path, speed)


def _tokenize(texts: list[NliPair], source: Source, pretrained: Pretrained, max_length: int) -> TokenizedPairs:
    pairs = TokenizedPairs(texts, pretrained.tokenizer, max_length)
    logger.info("%s: %d pairs, %d of them cut to %d tokens.", source, len(pairs), pairs.truncated, max_length)
    return pairs


def _validate(pretrained: Pretrained, pairs: TokenizedPairs, batch_size: int, accelerator: Accelerator) -> Figures:
    probabilities = predict(pretrained.model, pairs, batch_size, accelerator)
    if not np.isfinite(probabilities).all():
        raise InputError("the model's outputs are not finite", remedy="Train it with a lower --learning_rate")
    return classification_figures(pairs.labels, probabilities)


def _describe(source: Source, pairs: TokenizedPairs) -> dict[str, Any]:
    counts = np.bincount(pairs.labels, minlength=len(LABELS)).tolist()
    return {"name": str(source), "labels": dict(zip(LABELS, counts, strict=True)), "truncated": pairs.truncated}


@contextmanager
def joined(*, cpu: bool) -> Iterator[Accelerator]:
    """Work with the other processes, if ``torchrun`` started any. Only the first of them gives notices."""
    device = "cpu" if cpu else pick_device().type
    precision = "no"
    if device == "cuda":
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # Some encoders hold weights that classification never touches.
    parallel = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    accelerator = Accelerator(cpu=device == "cpu", mixed_precision=precision, kwargs_handlers=[parallel])
    if not accelerator.is_main_process:
        logging.getLogger("dialogentail").setLevel(logging.ERROR)
    try:
        yield accelerator
        accelerator.wait_for_everyone()
    except torch.OutOfMemoryError as error:
        remedy = "Raise --gradient_accumulation_steps, or lower --eval_batch_size or --max_seq_length"
        raise InputError("the device ran out of memory", remedy=remedy) from error
    finally:
        accelerator.end_training()


def describe_hardware(accelerator: Accelerator) -> str:
    device = accelerator.device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    precision = "fp32" if accelerator.mixed_precision == "no" else accelerator.mixed_precision
    return f"{accelerator.num_processes} x {name} ({precision})"


def classifier_to_train(checkpoint: Checkpoint, seed: int) -> Pretrained:
    """An encoder gets a new head; an entailment model keeps the one that it has."""
    torch.manual_seed(seed)
    pretrained = load_for_fine_tuning(checkpoint)
    with suppress(InputError):  # outputs that are not named after the labels have no order to keep
        _sort_outputs(pretrained.model, checkpoint)
    config, names = pretrained.model.config, list[str](LABELS)
    config.id2label = dict(enumerate(names))
    config.label2id = {name: index for index, name in enumerate(names)}
    config.problem_type = "single_label_classification"
    return pretrained


def _classifier_to_evaluate(checkpoint: Checkpoint, fallback_tokenizer: str | None) -> Pretrained:
    pretrained = load_classifier(checkpoint, fallback_tokenizer=fallback_tokenizer)
    try:
        _sort_outputs(pretrained.model, checkpoint)
    except InputError as error:
        error.remedy = f"Its config.json must name {', '.join(LABELS)} in id2label"
        raise
    return pretrained


def _usable_length(pretrained: Pretrained, wanted: int) -> int:
    if wanted > pretrained.max_length:
        logger.info("The model reads at most %d tokens, not the %d asked for.", pretrained.max_length, wanted)
    return min(wanted, pretrained.max_length)


@torch.no_grad()
def _sort_outputs(model: PreTrainedModel, checkpoint: Checkpoint) -> None:
    names = [str(name) for _, name in sorted((model.config.id2label or {}).items())]
    columns = label_columns(names, None, checkpoint)
    *_, output_layer = (m for m in model.modules() if isinstance(m, torch.nn.Linear) and m.out_features == len(LABELS))
    for parameter in output_layer.parameters():
        parameter.copy_(parameter[columns])
