"""The one run that makes the shipped weights: gather cases, tune low-rank adapters on them, and set the threshold."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from random import Random
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import logit
from torch import nn
from transformers import get_linear_schedule_with_warmup

from dialogentail.datasets.corpora import load_corpus
from dialogentail.datasets.overlap import RatedTurns
from dialogentail.datasets.rated import ALL_REPORT_SETS
from dialogentail.dialogue import Dialogue, Example
from dialogentail.io.files import write_text
from dialogentail.io.json_files import read_json
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.consistency import NLI_MODEL
from dialogentail.models.consistency.checker import Checker, load_base
from dialogentail.models.consistency.folder import DESCRIPTION, WEIGHTS, ConsistencyFolder
from dialogentail.models.consistency.network import Network
from dialogentail.models.contradiction import ContradictionFinder
from dialogentail.models.device import pick_device
from dialogentail.models.embedding import DEFAULT_EMBEDDING, find_embedding
from dialogentail.models.judge.differences import Tensors, save_differences
from dialogentail.models.transformer.batching import Batch
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.nli import TransformerNli
from dialogentail.models.transformer.packed import fast_dtype
from dialogentail.models.transformer.pairs import Tokens
from dialogentail.train.batches import length_grouped_batches
from dialogentail.train.runs import ResumableFolder
from training.consistency import chats, persona, tasks
from training.consistency.cases import Case, TrainingExample, training_examples
from training.consistency.written import Writer

logger = logging.getLogger(__name__)

Item = TypeVar("Item")

BASE = "cross-encoder/nli-deberta-v3-xsmall@a150876415327c80daeff35ca6f68f5ed8cf5c24"
_COUNTS = {
    "scenes": 15000,
    "chats": 10600,  # of twins, so each written chat comes up three times
    "earlier replies": 1500,
    "sgd swapped": 2600,
    "multiwoz swapped": 2400,
    "change ignored": 400,
    "changed": 2200,
    "true": 1600,
    "teacher": 12000,
    "small talk": 1800,
    "answers": 1200,
    "validation": 1000,
}
_FALSE_ALARMS = 0.015
_ADDED_LEARNING_RATE = 2e-3
_WARMUP, _POINTER_WEIGHT, _STEPS_PER_CHECKPOINT = 0.04, 0.3, 100


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    share: float = 1.0
    base: str = BASE
    rank: int = 32
    batch_size: int = 16
    learning_rate: float = 7e-4

    def count(self, name: str) -> int:
        return max(round(_COUNTS[name] * self.share), 2)


class Workspace(ResumableFolder):
    checkpoint_name = "checkpoint.pt"
    resume_flag = "resuming"

    def teacher_labels(self, settings: Settings) -> Path:
        return self.path / f"teacher-seed{settings.seed}-share{settings.share:g}.json"

    def clear(self) -> None:
        self.remove([self.checkpoint_name, "teacher-seed*.json", DESCRIPTION, WEIGHTS])


def build(workspace: Workspace, settings: Settings, device: str = "auto") -> ConsistencyFolder:
    """Goes on from whatever `workspace` holds of the same run."""
    report_turns, random = RatedTurns(ALL_REPORT_SETS), Random(settings.seed)
    network, maker = load_base(settings.base)
    cases = [
        *written_cases(settings, random),
        *task_cases(settings, report_turns, random),
        *chat_cases(settings, report_turns, workspace, device, random),
    ]
    examples = list(training_examples(cases, maker, random))
    kinds = Counter(f"{each.kind}{' (contradiction)' * (each.chance > 0.5)}" for each in examples)
    logger.info("%d windows: %s", len(examples), ", ".join(f"{size} {kind}" for kind, size in sorted(kinds.items())))

    folder = ConsistencyFolder(workspace.path, settings.base)
    save_differences(tune(network, examples, settings, workspace, pick_device(device)), folder.weights)
    sound = [case.example for case in tasks.true_replies(tasks.load_task_dialogues("validation", report_turns))]
    folder = replace(folder, bias=choose_bias(folder, sound[: settings.count("validation")], device))
    folder.write_description()
    return folder


def written_cases(settings: Settings, random: Random) -> Iterator[Case]:
    yield from Writer(random).cases(settings.count("scenes"))
    written = chats.written_chats()
    yield from chats.lengthened(_take(written, settings.count("chats"), random), random)
    yield from _take(list(chats.earlier_replies(written)), settings.count("earlier replies"), random)


def task_cases(settings: Settings, report_turns: RatedTurns, random: Random) -> Iterator[Case]:
    dialogues = tasks.load_task_dialogues("train", report_turns)
    for corpus in ("sgd", "multiwoz"):
        some = [dialogue for dialogue in dialogues if dialogue.corpus == corpus]
        twins = [twin for _ in range(8) for twin in tasks.swapped_replies(some, random)]  # another value each time
        yield from (case for twin in _take(twins, settings.count(f"{corpus} swapped"), random) for case in twin)
    cases = [*tasks.true_replies(dialogues), *tasks.ignored_changes(dialogues)]
    for kind in ("change ignored", "changed", "true"):
        yield from _take([case for case in cases if case.kind == kind], settings.count(kind), random)


def chat_cases(
    settings: Settings, report_turns: RatedTurns, workspace: Workspace, device: str, random: Random
) -> Iterator[Case]:
    def load(*names: str) -> list[Dialogue]:
        return [each for name in names for each in load_corpus(name) if not report_turns.shares_turn(each.turns)]

    # Topical-Chat is far the largest.
    talk = [*load("convai2", "synthetic-persona-chat"), *load("topical-chat")[::2]]
    if not (path := workspace.teacher_labels(settings)).exists():
        embedding = find_embedding(DEFAULT_EMBEDDING, device, fast=True)
        teacher = ContradictionFinder(TransformerNli(find_checkpoint(NLI_MODEL), device=device, fast=True), embedding)
        labelled = persona.labelled_pairs(talk, settings.count("teacher"), embedding, teacher, Random(settings.seed))
        write_text(path, json.dumps(labelled))
    pairs = [
        (persona.Statement(*earlier), persona.Statement(*later), chance) for earlier, later, chance in read_json(path)
    ]
    yield from persona.borrowed_turns(talk, pairs * 2, random)  # each in two contexts
    yield from persona.true_turns("small talk", talk, settings.count("small talk"), random)
    answers = load("mtrag", "deepseek-answers", "taskmaster", "dolly")
    yield from persona.true_turns("answer", answers, settings.count("answers"), random)


class Adapted(nn.Module):
    """A frozen linear layer and a low-rank addition (Hu et al. 2022), kept apart: the first needs no gradient."""

    def __init__(self, frozen: nn.Linear, rank: int, dtype: torch.dtype) -> None:
        super().__init__()
        outputs, inputs = frozen.weight.shape
        self.frozen = frozen.to(dtype)
        self.down = nn.Parameter(torch.randn(rank, inputs) * inputs**-0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(0, -2).to(self.frozen.weight.dtype)
        outputs: torch.Tensor = self.frozen(rows).addmm_(F.linear(rows, self.down), self.up.T.to(rows.dtype))
        return outputs.view(*inputs.shape[:-1], -1)


def tune(
    network: Network,
    examples: Sequence[TrainingExample],
    settings: Settings,
    workspace: Workspace,
    device: torch.device,
) -> Tensors:
    """One pass over `examples`. There is no dropout, so a resumed run needs no random state."""
    torch.manual_seed(settings.seed)
    dtype = torch.bfloat16 if device.type == "cuda" or fast_dtype(device) == torch.bfloat16 else torch.float32
    network.requires_grad_(False)
    adapters = {
        name: Adapted(module, settings.rank, dtype)
        for name, module in network.named_modules()
        if name.startswith("body.layers") and isinstance(module, nn.Linear)
    }
    for name, adapter in adapters.items():
        network.set_submodule(name, adapter)
    network.to(device)
    low_rank = {f"{name}.weight.{end}": getattr(each, end) for name, each in adapters.items() for end in ("down", "up")}
    # These start at zero, so each is its own difference.
    added = {f"{name}.delta": network.get_parameter(name).requires_grad_() for name in ("body.marks", "head.pointer")}
    weights = low_rank | added

    lengths = [len(each.ids) for each in examples]
    batches = length_grouped_batches(lengths, settings.batch_size, seed=settings.seed, epoch=0)
    optimizer = torch.optim.AdamW(low_rank.values(), settings.learning_rate, (0.9, 0.98), weight_decay=0, fused=True)
    optimizer.add_param_group({"params": list(added.values()), "lr": _ADDED_LEARNING_RATE})
    scheduler = get_linear_schedule_with_warmup(optimizer, int(_WARMUP * len(batches)), len(batches))
    recipe = asdict(settings) | {"examples": hashlib.sha256(json.dumps(examples).encode()).hexdigest()[:16]}
    if state := workspace.saved_state(recipe):
        for name, weight in weights.items():
            weight.data.copy_(state["weights"][name])
        optimizer.load_state_dict(state["optimizer"])
        scheduler.load_state_dict(state["scheduler"])

    losses = []
    for step, indices in list(enumerate(batches, 1))[scheduler.last_epoch :]:
        loss = _loss(network, [examples[index] for index in indices], device, dtype)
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


def _loss(
    network: Network, examples: Sequence[TrainingExample], device: torch.device, dtype: torch.dtype
) -> torch.Tensor:
    """Whether there is a contradiction and, on each side of one, whether the pointer is within the right sentences."""
    batch = Batch.of([Tokens(each.ids, each.marks) for each in examples], network.body.config.pad_token_id, device)
    with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
        states = network.body(batch.ids, batch.type_ids, batch.mask).last_hidden_state
    log_odds, blame = network.head(states)
    chances = torch.tensor([each.chance for each in examples], dtype=torch.float32, device=device)
    loss = F.binary_cross_entropy_with_logits(log_odds, chances, reduction="sum")
    for row, example in zip(blame, examples, strict=True):
        if example.about:
            separator = example.marks.index(0, 1)  # Only the special tokens have no mark.
            sides = row[1:separator], row[separator + 1 : len(example.ids) - 1]
            for places, side in zip((example.about, example.claim), sides, strict=True):
                loss += _POINTER_WEIGHT * (side.logsumexp(0) - row[places].logsumexp(0))
    return loss / len(examples)


def choose_bias(folder: ConsistencyFolder, sound: Sequence[Example], device: str) -> float:
    """Contradictions are far rarer in use than in training, so lower the odds until few `sound` replies are flagged."""
    findings = Checker(folder, device, fast=True).check(sound, MetricOptions.consistency_turns)
    chances = np.array([found.chance if found else 0.0 for found in findings])
    bias = round(float(logit(1 - max(np.quantile(chances, 1 - _FALSE_ALARMS), 0.5))), 2)
    logger.info(
        "%.1f%% of %d true replies are flagged before a bias of %.2f", 100 * np.mean(chances > 0.5), len(sound), bias
    )
    return bias


def _take(items: Sequence[Item], count: int, random: Random) -> list[Item]:
    """`count` of `items`, none of them again before all have been taken."""
    rounds, rest = divmod(count, len(items))
    return [*items] * rounds + random.sample(items, rest)
