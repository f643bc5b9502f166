"""From files of dialogues to shuffled InferConvAI files: exclude, divide, synthesize, mix, write."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random

from tqdm import tqdm

from dialogentail.datasets.corpora import CORPORA, load_corpus
from dialogentail.datasets.overlap import RatedTurns, turn_key
from dialogentail.datasets.sources import refuse_reading_flags
from dialogentail.dialogue import Dialogue, Label
from dialogentail.errors import InputError
from dialogentail.logs.dialogues import read_dialogues
from dialogentail.logs.nli import write_nli_pairs
from dialogentail.logs.reading import ReadOptions
from dialogentail.paper.inferconvai import MixIn, Recipe, Style, sample_pairs, synthesize_pairs

logger = logging.getLogger(__name__)

_MIX_SUFFIXES = {(): "", ("mnli",): "_mnli", ("dnli",): "_dnli", ("mnli", "dnli"): "_MDnli"}


def synthesize(
    sources: Sequence[str],
    recipe: Recipe,
    *,
    options: ReadOptions,
    seed: int,
    output_dir: Path | None,
    validation_share: float | None,
    exclude: Sequence[str],
    mnli: MixIn | None,
    dnli: MixIn | None,
) -> dict[Path, Counter[Label]]:
    """Write the pairs of `sources`, files or corpus names, and return each TSV's path and label counts."""
    rng = Random(seed)
    dialogues = _usable_dialogues(sources, options, exclude)
    parts = {"": dialogues} if validation_share is None else _divide(dialogues, validation_share, rng)

    mix_ins = {source: mix_in for source, mix_in in (("mnli", mnli), ("dnli", dnli)) if mix_in}
    styles = [Style.of(dialogue.turns) for dialogue in dialogues] if mix_ins else []
    mixed = [pair for source, mix_in in mix_ins.items() for pair in sample_pairs(mix_in, source, styles, rng)]

    folder = output_dir or Path(sources[0]).parent
    stem = Path(sources[0].removesuffix(".gz")).stem + (f"_and_{len(sources) - 1}_more" if sources[1:] else "")
    counts = {}
    for part, members in parts.items():
        progress = tqdm(members, desc="synthesizing", unit=" dialogues", leave=False, disable=None)
        pairs = list(synthesize_pairs(progress, recipe, rng.getrandbits(64)))
        # Validation figures should tell how well dialogue is judged, so the other data goes to training alone.
        if part != "_valid":
            pairs += mixed
        rng.shuffle(pairs)
        tsv = folder / f"convai_nli_{stem}_ctx{recipe.context_size}{_MIX_SUFFIXES[tuple(mix_ins)]}{part}.tsv"
        rows = tqdm(pairs, desc="writing", unit=" pairs", leave=False, disable=None)
        write_nli_pairs(rows, tsv, tsv.with_suffix(".jsonl"))
        counts[tsv] = Counter(pair.label for pair in pairs)
    return counts


def _usable_dialogues(sources: Sequence[str], options: ReadOptions, exclude: Sequence[str]) -> list[Dialogue]:
    if all(source in CORPORA for source in sources):
        refuse_reading_flags(sources[0], options)
    rated = RatedTurns(exclude)
    read: list[Dialogue] = []
    for source in sources:
        read += load_corpus(source) if source in CORPORA else read_dialogues(source, options)
    dialogues = [dialogue for dialogue in read if sum(bool(turn.strip()) for turn in dialogue.turns) > 1]
    logger.info("Read %d dialogues.", len(read))
    if len(dialogues) < len(read):
        logger.info("Dropped %d with fewer than two turns.", len(read) - len(dialogues))
    if exclude:
        kept = [dialogue for dialogue in dialogues if not rated.shares_turn(dialogue.turns)]
        logger.info("Dropped %d that share a turn with %s.", len(dialogues) - len(kept), ", ".join(exclude))
        dialogues = kept
    if not dialogues:
        remedy = "Give at least one dialogue of two or more turns"
        raise InputError("no dialogue is left to make pairs from", remedy=remedy, path=", ".join(sources))
    return dialogues


def _divide(dialogues: list[Dialogue], validation_share: float, rng: Random) -> dict[str, list[Dialogue]]:
    """Copies of a dialogue stay together: ConvAI2's persona variants hold the same ones, spelled differently."""
    keys = [tuple(map(turn_key, dialogue.turns)) for dialogue in dialogues]
    distinct = list(dict.fromkeys(keys))
    if len(distinct) < 2:
        raise InputError("one dialogue cannot be split", remedy="Give more dialogues, or leave out --split")
    size = min(max(round(validation_share * len(distinct)), 1), len(distinct) - 1)
    held_out = set(rng.sample(distinct, size))
    parts: dict[str, list[Dialogue]] = {"_train": [], "_valid": []}
    for key, dialogue in zip(keys, dialogues, strict=True):
        parts["_valid" if key in held_out else "_train"].append(dialogue)
    return parts
