"""The one run that makes the shipped weights: gather pairs, tune low-rank adapters on them, and set the threshold."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from random import Random
from typing import Any, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import logit
from torch import nn
from transformers import get_linear_schedule_with_warmup

from dialogentail.datasets.corpora import load_corpus
from dialogentail.datasets.overlap import RatedTurns
from dialogentail.datasets.rated import ALL_REPORT_SETS, load_rated
from dialogentail.dialogue import Example
from dialogentail.formats.files import write_text
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.consistency import NLI_MODEL
from dialogentail.models.consistency.checker import Checker, PairClassifier
from dialogentail.models.consistency.folder import DESCRIPTION, WEIGHTS, ConsistencyFolder
from dialogentail.models.consistency.passages import choose_pairs
from dialogentail.models.contradiction import ContradictionFinder
from dialogentail.models.device import pick_device
from dialogentail.models.embedding import DEFAULT_EMBEDDING, find_embedding
from dialogentail.models.judge.differences import Tensors, save_differences
from dialogentail.models.transformer.batching import Batch
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.nli import TransformerNli
from dialogentail.models.transformer.packed import fast_dtype
from dialogentail.train.batches import length_grouped_batches
from dialogentail.train.consistency import persona, tasks
from dialogentail.train.consistency.cases import Case, TrainingPair, training_pairs
from dialogentail.train.consistency.written import Writer
from dialogentail.train.runs import ResumableFolder

logger = logging.getLogger(__name__)

Item = TypeVar("Item")

BASE = "cross-encoder/nli-deberta-v3-xsmall@a150876415327c80daeff35ca6f68f5ed8cf5c24"
_CASES = {"written": 6500, "swapped": 1100, "changed": 600, "true": 500, "borrowed": 2600, "chat": 900, "answers": 300}
_VALIDATION_REPLIES, _FALSE_ALARMS = 400, 0.015  # for each source, but theirs overlap
_WARMUP, _STEPS_PER_CHECKPOINT = 0.05, 50


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    share: float = 1.0
    base: str = BASE
    layers: int = 9
    rank: int = 16
    batch_size: int = 16
    learning_rate: float = 8e-4


class Workspace(ResumableFolder):
    checkpoint_name = "checkpoint.pt"
    resume_flag = "resuming"

    def pairs(self, settings: Settings) -> Path:
        return self.path / f"pairs-seed{settings.seed}-share{settings.share:g}.json"

    def clear(self) -> None:
        self.remove([self.checkpoint_name, "pairs-seed*.json", DESCRIPTION, WEIGHTS])


def build(workspace: Workspace, settings: Settings, device: str = "auto") -> ConsistencyFolder:
    """Goes on from whatever `workspace` holds of the same run."""
    report_turns = RatedTurns(ALL_REPORT_SETS)
    if not (path := workspace.pairs(settings)).exists():
        write_text(path, json.dumps(gather_pairs(settings, report_turns, device)))
    pairs = [TrainingPair(*row) for row in json.loads(path.read_bytes())]
    folder = ConsistencyFolder(workspace.path, settings.base, biases={})
    save_differences(tune(pairs, settings, workspace, pick_device(device)), folder.weights)
    validation = list(tasks.true_replies(tasks.load_task_dialogues("validation", report_turns)))
    validation = _sample(validation, round(_VALIDATION_REPLIES * settings.share), Random(settings.seed))
    writer = Writer(Random(settings.seed), held_out=True)
    sound = [replace(case.example, system_prompt=writer.prompt()) for case in validation]
    folder = replace(folder, biases=choose_biases(folder, sound, device))
    folder.write_description()
    return folder


def gather_pairs(settings: Settings, report_turns: RatedTurns, device: str) -> list[TrainingPair]:
    random = Random(settings.seed)
    count = {name: max(round(size * settings.share), 2) for name, size in _CASES.items()}
    embedding = find_embedding(DEFAULT_EMBEDDING, device, fast=True)

    cases = Writer(random).cases(count["written"])
    dialogues = tasks.load_task_dialogues("train", report_turns)
    twins = [twin for twin in tasks.swapped_replies(dialogues, random) if twin[0].about]
    cases += [case for twin in _sample(twins, count["swapped"], random) for case in twin]
    true = list(tasks.true_replies(dialogues))
    for kind in ("changed", "true"):
        cases += _sample([case for case in true if case.kind == kind], count[kind], random)

    chats = [each for name in ("convai2", "topical-chat") for each in load_corpus(name)]
    chats = [each for each in chats if not report_turns.shares_turn(each.turns)]
    chats = [each for each in chats if each.self_persona or random.random() < 0.3]  # Topical-Chat is far the larger.
    teacher = ContradictionFinder(TransformerNli(find_checkpoint(NLI_MODEL), device=device, fast=True), embedding)
    cases += persona.borrowed_turns(chats, count["borrowed"], embedding, teacher, random)
    cases += persona.true_turns(chats, count["chat"], random)
    answers = [each for each in load_rated("oasst1").examples if len(" ".join((*each.turns, each.response))) < 1200]
    answers = [each for each in answers if not report_turns.overlaps(each)]
    cases += [Case("answer", each) for each in _sample(answers, count["answers"], random)]

    pairs = list(training_pairs(cases, embedding, random))
    kinds = Counter(f"{pair.kind}{' (contradiction)' * (pair.chance > 0.5)}" for pair in pairs)
    logger.info("%d pairs: %s", len(pairs), ", ".join(f"{size} {kind}" for kind, size in sorted(kinds.items())))
    return pairs


class Adapted(nn.Module):
    """A frozen linear layer and a low-rank addition (Hu et al. 2022), kept apart: the first needs no gradient."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(rank, frozen.in_features) * frozen.in_features**-0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = self.frozen(inputs) + F.linear(F.linear(inputs, self.down), self.up)
        return outputs


def tune(pairs: Sequence[TrainingPair], settings: Settings, workspace: Workspace, device: torch.device) -> Tensors:
    """One pass over `pairs`. There is no dropout, so a resumed run needs no random state."""
    torch.manual_seed(settings.seed)
    classifier = PairClassifier(settings.base)
    model: Any = classifier.model.requires_grad_(False)
    tuned = {module for layer in model.base_model.encoder.layer[-settings.layers :] for module in layer.modules()}
    adapters = {
        name: Adapted(module, settings.rank)
        for name, module in model.named_modules()
        if module in tuned and isinstance(module, nn.Linear)
    }
    for name, adapter in adapters.items():
        model.set_submodule(name, adapter)
    model.to(device)
    weights = {f"{name}.weight.{end}": getattr(each, end) for name, each in adapters.items() for end in ("down", "up")}

    sequences = classifier.encode([(pair.premise, pair.hypothesis) for pair in pairs])
    chances = torch.tensor([pair.chance for pair in pairs], dtype=torch.float32, device=device)
    batches = length_grouped_batches([len(s.ids) for s in sequences], settings.batch_size, seed=settings.seed, epoch=0)
    optimizer = torch.optim.AdamW(weights.values(), settings.learning_rate, (0.9, 0.98), weight_decay=0, fused=True)
    scheduler = get_linear_schedule_with_warmup(optimizer, int(_WARMUP * len(batches)), len(batches))
    recipe = asdict(settings) | {"pairs": hashlib.sha256(json.dumps(pairs).encode()).hexdigest()[:16]}
    if state := workspace.saved_state(recipe):
        for name, weight in weights.items():
            weight.data.copy_(state["weights"][name])
        optimizer.load_state_dict(state["optimizer"])
        scheduler.load_state_dict(state["scheduler"])

    in_bfloat16 = device.type == "cuda" or fast_dtype(device) == torch.bfloat16
    losses = []
    for step, indices in list(enumerate(batches, 1))[scheduler.last_epoch :]:
        batch = Batch.of([sequences[index] for index in indices], model.config.pad_token_id, device)
        with torch.autocast(device.type, torch.bfloat16, enabled=in_bfloat16):
            logits = model(input_ids=batch.ids, token_type_ids=batch.type_ids, attention_mask=batch.mask.long()).logits
        loss = F.binary_cross_entropy_with_logits(classifier.log_odds(logits.float()), chances[indices])
        loss.backward()
        nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        if step % _STEPS_PER_CHECKPOINT == 0 or step == len(batches):
            progress = {"optimizer": optimizer.state_dict(), "scheduler": scheduler.state_dict()}
            workspace.save_state(
                recipe, {"weights": {name: each.detach() for name, each in weights.items()}, **progress}
            )
            logger.info("Step %d of %d: loss %.3f", step, len(batches), np.mean(losses[-_STEPS_PER_CHECKPOINT:]))
    return {name: weight.detach().cpu().half() for name, weight in weights.items()}


def choose_biases(folder: ConsistencyFolder, sound: Sequence[Example], device: str) -> dict[str, float]:
    """Contradictions are far rarer in use than in training, so lower the odds until few `sound` replies are flagged.

    Task dialogues have no persona, so that source keeps the odds that it learned.
    """
    embedding = find_embedding(DEFAULT_EMBEDDING, device, fast=True)
    pairs = choose_pairs(sound, embedding, MetricOptions.consistency_turns)
    checker, biases = Checker(folder, device, fast=True), {}
    for source in ("self", "user", "system"):
        findings = checker.likeliest([[pair for pair in group if pair.earlier.source == source] for group in pairs])
        chances = np.array([found.chance if found else 0.0 for found in findings])
        biases[source] = round(float(logit(1 - max(np.quantile(chances, 1 - _FALSE_ALARMS), 0.5))), 2)
        logger.info("%s: %.1f%% flagged before a bias of %.2f", source, 100 * np.mean(chances > 0.5), biases[source])
    return biases


def _sample(items: Sequence[Item], count: int, random: Random) -> list[Item]:
    return random.sample(items, min(max(count, 1), len(items)))
