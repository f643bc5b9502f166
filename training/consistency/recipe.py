"""The run that makes the shipped weights: tune low-rank adapters, tune them against false alarms, set the threshold."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from random import Random
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from scipy.special import logit

from dialogentail.datasets.corpora import load_corpus
from dialogentail.datasets.overlap import RatedTurns
from dialogentail.datasets.rated import ALL_REPORT_SETS
from dialogentail.dialogue import LABELS, Dialogue
from dialogentail.io.files import write_text
from dialogentail.io.json_files import read_json
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.checker.checker import Checker, load_base
from dialogentail.models.checker.contradictions import find_contradictions
from dialogentail.models.checker.folder import DESCRIPTION, WEIGHTS, ConsistencyFolder
from dialogentail.models.checker.network import Network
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
from training import lora
from training.consistency import chats, look_alikes, persona, tasks
from training.consistency.cases import Case, TrainingExample, training_examples
from training.consistency.written import Writer
from training.steps import BuildFolder, Step

logger = logging.getLogger(__name__)

Item = TypeVar("Item")

BASE = "cross-encoder/nli-deberta-v3-xsmall@a150876415327c80daeff35ca6f68f5ed8cf5c24"
TEACHER = "cross-encoder/nli-deberta-v3-base@6c749ce3425cd33b46d187e45b92bbf96ee12ec7"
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
    # The second pass. What it repeats of the first keeps that from being forgotten.
    "look-alikes": 650,  # of twins
    "support": 450,
    "later true": 750,
    "later changed": 400,
    "later swapped": 330,
    "chats again": 430,
    "scenes again": 400,
    "validation": 1000,
}
_FALSE_ALARMS, _FLAGS_OF_AN_AGENT = 0.01, 0.02  # Some of a real agent's replies do contradict.
_ADDED_LEARNING_RATE, _SECOND_LEARNING_RATE = 2e-3, 3e-4
_POINTER_WEIGHT = 0.3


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


class Checkpoints(ResumableFolder):
    checkpoint_name = "checkpoint.pt"
    resume_flag = "resuming"


class Build(BuildFolder):
    results = ("teacher.json", "first", "second", DESCRIPTION, WEIGHTS)

    def __init__(self, path: Path, settings: Settings, device: str = "auto") -> None:
        super().__init__(path)
        self._settings, self._device = settings, device
        self._folder = ConsistencyFolder(path, settings.base)
        self._labels, self._first = path / "teacher.json", path / "first" / WEIGHTS

    def build(self, first_pass: ConsistencyFolder | None = None) -> ConsistencyFolder:
        """The adapters of `first_pass` stand in for the first two steps, which take most of the time."""
        steps = [
            Step("label close statements", self._labels, self._label),
            Step("tune the adapters", self._first, self._tune),
            Step("tune them against false alarms", self._folder.weights, self._tune_further),
            Step("set the threshold", self.path / DESCRIPTION, self._set_threshold),
        ]
        flags = f"--seed {self._settings.seed} --share {self._settings.share:g}"
        if first_pass:
            self._first, steps, flags = first_pass.weights, steps[2:], f"{flags} --first_pass {first_pass.identity}"
        self.run(steps, flags, self._settings.seed)
        return ConsistencyFolder.read(self.path)

    def clear(self) -> None:
        with self.locked():
            passes = [
                f"{name}/{file}" for name in ("first", "second") for file in (Checkpoints.checkpoint_name, WEIGHTS)
            ]
            self.remove(["build.json", self._labels.name, *passes, DESCRIPTION, WEIGHTS])

    def _label(self, result: Path) -> None:
        embedding = find_embedding(DEFAULT_EMBEDDING, self._device, fast=True)
        teacher = TransformerNli(find_checkpoint(TEACHER), device=self._device, fast=True)
        count, random = self._settings.count("teacher"), Random(self._settings.seed)
        write_text(
            result, json.dumps(persona.labelled_pairs(_talk(self._report_turns), count, embedding, teacher, random))
        )

    def _tune(self, result: Path) -> None:
        settings, random = self._settings, Random(self._settings.seed)
        cases = [
            *written_cases(settings, random),
            *task_cases(settings, self._report_turns, random),
            *chat_cases(settings, self._report_turns, self._labels, random),
        ]
        save_differences(tune(cases, settings, Checkpoints(result.parent), random, self._device), result)

    def _tune_further(self, result: Path) -> None:
        settings, random = replace(self._settings, learning_rate=_SECOND_LEARNING_RATE), Random(self._settings.seed)
        cases = list(second_pass_cases(settings, self._report_turns, random))
        checkpoints = Checkpoints(self.path / "second")
        save_differences(tune(cases, settings, checkpoints, random, self._device, load_file(self._first)), result)

    def _set_threshold(self, _: Path) -> None:
        """Contradictions are far rarer in use than in training, so lower the odds until few true replies fail."""
        true = tasks.true_replies(tasks.load_task_dialogues("validation", self._report_turns))
        airline = [each for each in tasks.airline_replies(held_out=False) if each.extra["trial"] == 0]
        checker, biases = Checker(self._folder.base, self._folder.weights, device=self._device), [0.0]
        for replies, share in (([case.example for case in true], _FALSE_ALARMS), (airline, _FLAGS_OF_AN_AGENT)):
            some = replies[: self._settings.count("validation")]
            findings = find_contradictions(checker, some, MetricOptions.consistency_turns)
            biases.append(-float(logit(np.quantile([found.chance if found else 0.0 for found in findings], 1 - share))))
            logger.info("A bias of %.2f flags %.1f%% of %d replies", biases[-1], 100 * share, len(some))
        replace(self._folder, bias=round(min(biases), 2)).write_description()

    @cached_property
    def _report_turns(self) -> RatedTurns:
        return RatedTurns(ALL_REPORT_SETS)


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


def chat_cases(settings: Settings, report_turns: RatedTurns, labels: Path, random: Random) -> Iterator[Case]:
    talk = _talk(report_turns)
    pairs = [
        (persona.Statement(*earlier), persona.Statement(*later), chance) for earlier, later, chance in read_json(labels)
    ]
    yield from persona.borrowed_turns(talk, pairs * 2, random)  # each in two contexts
    yield from persona.true_turns("small talk", talk, settings.count("small talk"), random)
    answers = _corpora(report_turns, "mtrag", "deepseek-answers", "taskmaster", "dolly")
    yield from persona.true_turns("answer", answers, settings.count("answers"), random)


def second_pass_cases(settings: Settings, report_turns: RatedTurns, random: Random) -> Iterator[Case]:
    yield from chain(*look_alikes.written_look_alikes(settings.count("look-alikes"), random))
    yield from _take(list(look_alikes.support_replies()), settings.count("support"), random)
    dialogues = tasks.load_task_dialogues("train", report_turns, later=True)
    # A reply with no digit in it is seldom taken for a contradiction, and so teaches little.
    true = [case for case in tasks.true_replies(dialogues) if any(map(str.isdigit, case.example.response))]
    for kind in ("true", "changed"):
        yield from _take([case for case in true if case.kind == kind], settings.count(f"later {kind}"), random)
    yield from chain(*_take(list(tasks.swapped_replies(dialogues, random)), settings.count("later swapped"), random))
    yield from chain(*_take(chats.written_chats(), settings.count("chats again"), random))
    yield from Writer(random).cases(settings.count("scenes again"))


def _talk(report_turns: RatedTurns) -> list[Dialogue]:
    # Topical-Chat is far the largest.
    return [*_corpora(report_turns, "convai2", "synthetic-persona-chat"), *_corpora(report_turns, "topical-chat")[::2]]


def _corpora(report_turns: RatedTurns, *names: str) -> list[Dialogue]:
    return [each for name in names for each in load_corpus(name) if not report_turns.shares_turn(each.turns)]


def tune(
    cases: Iterable[Case],
    settings: Settings,
    checkpoints: Checkpoints,
    random: Random,
    device_name: str = "auto",
    start: Tensors | None = None,
) -> Tensors:
    """One pass over `cases`. From `start`, the lowest third of the layers stays as it is, which saves much time."""
    network, maker = load_base(settings.base)
    examples = list(training_examples(cases, maker, random))
    kinds = Counter(f"{each.kind}{' (contradiction)' * (each.chance > 0.5)}" for each in examples)
    logger.info("%d windows: %s", len(examples), ", ".join(f"{size} {kind}" for kind, size in sorted(kinds.items())))

    device = pick_device(device_name)
    dtype = torch.bfloat16 if device.type == "cuda" or fast_dtype(device) == torch.bfloat16 else torch.float32
    low_rank = lora.add_adapters(network.requires_grad_(False), "body.layers", settings.rank, dtype)
    network.to(device)
    # These start at zero, so each is its own difference.
    added: Tensors = {f"{name}.delta": network.get_parameter(name) for name in ("body.marks", "head.pointer")}
    if start:
        kept = tuple(f"body.layers.{layer}." for layer in range(len(network.body.layers) // 3))
        for name, weight in (low_rank | added).items():
            weight.requires_grad_(name in low_rank and not name.startswith(kept)).data.copy_(start[name])
        groups = [({name: each for name, each in low_rank.items() if each.requires_grad}, settings.learning_rate)]
    else:
        added = {name: weight.requires_grad_() for name, weight in added.items()}
        groups = [(low_rank, settings.learning_rate), (added, _ADDED_LEARNING_RATE)]

    order = length_grouped_batches(
        [len(each.ids) for each in examples], settings.batch_size, seed=settings.seed, epoch=0
    )
    batches = [[examples[index] for index in batch] for batch in order]
    recipe = asdict(settings) | {"examples": hashlib.sha256(json.dumps(examples).encode()).hexdigest()[:16]}
    return (start or {}) | lora.tune(
        groups, batches, lambda batch: _loss(network, batch, device, dtype), checkpoints, recipe
    )


def _loss(
    network: Network, examples: Sequence[TrainingExample], device: torch.device, dtype: torch.dtype
) -> torch.Tensor:
    """Whether there is a contradiction and, on each side of one, whether the pointer is within the right sentences."""
    batch = Batch.of([Tokens(each.ids, each.marks) for each in examples], network.body.config.pad_token_id, device)
    with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
        states = network.body(batch.ids, batch.type_ids, batch.mask).last_hidden_state
    log_odds, blame = network.head(states)
    chances = torch.tensor([each.chance for each in examples], dtype=torch.float32, device=device)
    loss = F.binary_cross_entropy_with_logits(log_odds[:, LABELS.index("contradiction")], chances, reduction="sum")
    for row, example in zip(blame, examples, strict=True):
        if example.about:
            separator = example.marks.index(0, 1)  # Only the special tokens have no mark.
            sides = row[1:separator], row[separator + 1 : len(example.ids) - 1]
            for places, side in zip((example.about, example.claim), sides, strict=True):
                loss += _POINTER_WEIGHT * (side.logsumexp(0) - row[places].logsumexp(0))
    return loss / len(examples)


def _take(items: Sequence[Item], count: int, random: Random) -> list[Item]:
    """`count` of `items`, none of them again before all have been taken."""
    rounds, rest = divmod(count, len(items))
    return [*items] * rounds + random.sample(items, rest)
