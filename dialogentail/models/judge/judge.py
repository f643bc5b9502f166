"""The judge of formats 2 and 3: a frozen encoder, a detector for each fault, and a head fitted to people's ratings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from dialogentail.errors import InputError
from dialogentail.models.judge.ensemble import Ensemble
from dialogentail.models.judge.exchange import Exchange, may_be_foreign, passages, words_of
from dialogentail.models.judge.features import GROUPS, Seen
from dialogentail.models.judge.folder import DESCRIPTION, SMALL_JUDGE, Features, HeadsFolder, JudgeFolder
from dialogentail.models.judge.heads import Detectors, Head, Readers, Relevance, load_weights
from dialogentail.models.judge.vectors import Batch, Embed, PassageEncoder, remembering
from dialogentail.models.judge.wording import is_scripted
from dialogentail.models.language import is_plainly_english
from dialogentail.models.nli import Pair

FirstJudge = Callable[[Sequence[Pair]], np.ndarray]
"""The logits of the small judge of format 1."""

ExactFault = tuple[str, str]
"""A reason and its quote, from a check that needs no model."""

REASONS = ("loop", "repeat", "garbled", "forgot", "no_answer", "stale", "drift", "off_topic")
"""What a detector can name, in order of precedence: a garbled reply is off the topic too, but that says less."""

REFUSED = "refused"
"""The one detector that finds no fault."""

_BATCH = 1024
_QUOTE_CHARACTERS, _GLANCE = 240, 1200
_SHORTEST_ECHO = 5  # words
_LEXICAL = ("loop", "repeat")
_EXCUSABLE = ("repeat", "no_answer", "stale", "drift", "off_topic")  # in a refusal, or in wording that was ordered
_CAUSES_OF_A_CUT = ("loop", "garbled")
_DERIVED = ("off_topic", "v1", "v1_if_short")  # what only the quality head can read
_BARELY_SOUND = 0.2  # as a logit
# What the surest detector adds to 1 / score, by its margin. Doubts cost next to nothing, as they disagree with people's
# ratings. From zero up, where it names its fault, the score is under 0.5 whatever the quality.
_MARGINS, _PENALTIES = (-0.5, 0.0, 4.0), (0.0, 1.0, 4.0)


class Verdict(NamedTuple):
    score: float
    reason: str | None = None
    quote: str | None = None
    refused: bool | None = None

    @classmethod
    def of_fault(cls, fault: ExactFault) -> Self:
        """For a reply that no network can judge."""
        return cls(1 / (2 + _PENALTIES[-1]), *fault)


class Measured(NamedTuple):
    """For each exchange, a row of each group of features, and the passage that each fault's group would quote."""

    groups: dict[str, np.ndarray]
    places: dict[str, np.ndarray]
    meanings: np.ndarray

    @classmethod
    @torch.no_grad()
    def of(cls, batch: Batch, readers: Sequence[Readers], names: Iterable[str]) -> Self:
        table = torch.from_numpy(batch.vectors).flatten(1)
        kinds = torch.stack([copy.classifier(table) for copy in readers]).mean(0).softmax(1).numpy()
        kinds[0] = 0
        parts, order = [], []
        for reading in batch.readings():
            inputs = Relevance.inputs(reading)
            relevance = torch.stack([copy.relevance(inputs) for copy in readers]).mean(0)
            ratings = torch.stack([copy.rater(inputs) if copy.rater else torch.zeros(len(inputs)) for copy in readers])
            seen = Seen(reading, kinds, relevance.numpy(), ratings.mean(0).numpy())
            measures = {name: GROUPS[name](seen) for name in names}
            places = {name: measure.at for name, measure in measures.items() if measure.at is not None}
            parts.append(cls({name: each.values for name, each in measures.items()}, places, reading.of_reply[:, 0]))
            order += reading.places
        return cls.joined(parts).select(np.argsort(order).tolist())

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        groups = {name: np.concatenate([part.groups[name] for part in parts]) for name in parts[0].groups}
        places = {name: np.concatenate([part.places[name] for part in parts]) for name in parts[0].places}
        return cls(groups, places, np.concatenate([part.meanings for part in parts]))

    def select(self, rows: Sequence[int]) -> Self:
        index = np.asarray(rows, int)
        groups, places = ({name: each[index] for name, each in some.items()} for some in (self.groups, self.places))
        return type(self)(groups, places, self.meanings[index])


def inputs_of(groups: Mapping[str, np.ndarray], names: Iterable[str]) -> torch.Tensor:
    return torch.from_numpy(np.column_stack([groups[name] for name in names]).astype(np.float32, copy=False))


def measured_groups(folder: HeadsFolder) -> list[str]:
    """Those of `GROUPS` that its heads need."""
    named = {name for names in folder.features.values() for name in names}
    return [name for name in GROUPS if name in named or (name == "shortness" and "v1_if_short" in named)]


@dataclass(frozen=True)
class Evidence:
    """All that is known of some exchanges, from which their verdicts follow."""

    exchanges: Sequence[Exchange]
    reasons: tuple[str, ...]
    margins: np.ndarray  # (exchanges, reasons), above zero where a detector is sure
    refusals: np.ndarray | None  # the margins of that detector, where the judge has one
    inputs: torch.Tensor  # of the quality head
    logits: np.ndarray
    meanings: np.ndarray  # of the replies
    places: Mapping[str, np.ndarray]
    faults: Sequence[ExactFault | None]

    def scores(self) -> np.ndarray:
        """`off_topic` costs nothing here: the quality head reads that detector, and knows when to heed it."""
        surest = self.margins[:, [reason != "off_topic" for reason in self.reasons]].max(1, initial=-np.inf)
        penalties = np.interp(np.where(list(map(bool, self.faults)), np.inf, surest), _MARGINS, _PENALTIES)
        return np.asarray(1 / (1 + np.exp(-self.logits.astype(np.float64)) + penalties))

    def verdicts(self) -> list[Verdict]:
        scores = self.scores()
        sure = (self.margins > 0) & (scores < 0.5)[:, None]
        named = [self.reasons[row.index(True)] if True in row else None for row in sure.tolist()]
        refused = [None] * len(scores) if self.refusals is None else (self.refusals > 0).tolist()
        verdicts = []
        for row, (score, reason, fault) in enumerate(zip(scores.tolist(), named, self.faults, strict=True)):
            if fault and not (fault[0] == "cut_off" and reason in _CAUSES_OF_A_CUT):
                verdicts.append(Verdict(score, *fault, refused[row] and fault[0] != "no_answer"))
            else:
                verdicts.append(Verdict(score, reason, self.quote(row, reason) if reason else None, refused[row]))
        return verdicts

    def quote(self, row: int, reason: str) -> str:
        """The passage that shows the fault, or else the first, and the next ones as far as they fit."""
        reply, at = self.exchanges[row].reply, int(self.places[reason][row]) if reason in self.places else 0
        first, *later = passages(reply)[at : at + 3]
        end = max([first.end, *(part.end for part in later if part.end <= first.start + _QUOTE_CHARACTERS)])
        return reply[first.start : end]


@dataclass(frozen=True)
class Judge:
    """The encoders run on the chosen device. The small networks, a hundredth of the work, stay on the CPU."""

    folder: HeadsFolder
    embed: Embed
    detectors: Detectors
    quality: Head
    first: FirstJudge | None = None

    @classmethod
    def load(cls, folder: HeadsFolder, device: str, fast: bool, remembered: int | None) -> Self:
        """It keeps the vectors of the latest `remembered` passages; with None, of all."""
        detectors, quality = load_weights(Detectors.like, folder.detectors), load_weights(Head.like, folder.quality)
        _check_features(folder, [*detectors.faults, "quality"])
        first = Ensemble(JudgeFolder.read(SMALL_JUDGE), device, fast).raw_logits if folder.builds_on_v1 else None
        embed = PassageEncoder(folder.encoder, device, fast, multilingual=bool(folder.languages))
        return cls(folder, remembering(embed, remembered), detectors, quality, first)

    def evidence(self, exchanges: Sequence[Exchange], faults: Sequence[ExactFault | None] = ()) -> Evidence:
        """`faults`, if given, holds what the exact checks found in each exchange."""
        return self.weigh(exchanges, measure(exchanges, self.folder, self.embed, self.detectors.readers), faults)

    @torch.no_grad()
    def weigh(
        self, exchanges: Sequence[Exchange], measured: Measured, faults: Sequence[ExactFault | None] = ()
    ) -> Evidence:
        features = self.folder.features
        found, groups = detect(self.detectors, features, measured)
        if "v1" in features["quality"]:
            pairs = [exchange.pair for exchange in exchanges]
            groups["v1"] = self.first(pairs) if self.first else np.zeros((len(pairs), 1))
            groups["v1_if_short"] = groups["shortness"] * groups["v1"][:, :1]
        inputs = inputs_of(groups, features["quality"])
        logits = self.quality(inputs).numpy()

        reasons = tuple(reason for reason in REASONS if reason in found)
        margins = np.column_stack([found[reason] for reason in reasons])
        if (refusals := found.get(REFUSED)) is not None:
            refusals = np.minimum(refusals, -found.get("forgot", -np.inf))
            excuses = np.where(list(map(is_scripted, exchanges)), _MARGINS[-1], refusals)
            # Both steps are smooth, so that the last bits of a margin, which vary with the batch, cannot move a score.
            excusable = [reason in _EXCUSABLE for reason in reasons]
            margins[:, excusable] = np.minimum(margins[:, excusable], -4 * excuses[:, None])
            logits = logits + np.interp(excuses, _MARGINS[:2], (0, 1)) * np.maximum(_BARELY_SOUND - logits, 0)
        # An echo has the highest cosine there is, so it would be the easiest way to game the quality head.
        margins[list(map(_is_echo, exchanges)), reasons.index("no_answer")] = _MARGINS[-1]
        faults = faults or [None] * len(exchanges)
        evidence = Evidence(
            exchanges, reasons, margins, refusals, inputs, logits, measured.meanings, measured.places, faults
        )
        if not self.folder.languages:
            _spare_other_languages(
                evidence, may_be_foreign if self.folder.version == 2 else _may_be_foreign_at_a_glance
            )
        return evidence


def measure(exchanges: Sequence[Exchange], folder: HeadsFolder, embed: Embed, readers: Sequence[Readers]) -> Measured:
    starts, names = range(0, len(exchanges), _BATCH), measured_groups(folder)
    batches = (Batch(exchanges[start : start + _BATCH], embed, bool(folder.languages)) for start in starts)
    return Measured.joined([Measured.of(batch, readers, names) for batch in batches])


@torch.no_grad()
def detect(
    detectors: Detectors, features: Features, measured: Measured
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each detector's margins, and the groups that the quality head may read, of which one is such a margin."""
    found = {name: head(inputs_of(measured.groups, features[name])).numpy() for name, head in detectors.faults.items()}
    return found, measured.groups | {"off_topic": found["off_topic"].clip(-2)}


def _check_features(folder: HeadsFolder, heads: Iterable[str]) -> None:
    path, remedy = folder.path / DESCRIPTION, "Upgrade dialogentail, or copy the judge's folder again, whole"
    if unknown := {name for names in folder.features.values() for name in names} - {*GROUPS, *_DERIVED}:
        cause = f"names features that this version lacks: {', '.join(sorted(unknown))}"
        raise InputError(cause, remedy=remedy, path=path)
    if not {"no_answer", "off_topic"} <= set(heads) == set(folder.features):
        raise InputError("does not fit the judge's heads", remedy=remedy, path=path)


def _spare_other_languages(evidence: Evidence, is_foreign: Callable[[str], bool]) -> None:
    """To detectors that know only English, a few foreign words look garbled, empty or off the topic."""
    for row, column in np.argwhere(evidence.margins > _MARGINS[0]).tolist():
        if (reason := evidence.reasons[column]) not in _LEXICAL:
            reply, prompt = evidence.exchanges[row].reply, evidence.exchanges[row].prompt
            if any(map(is_foreign, {reply, evidence.quote(row, reason), prompt, f"{prompt}\n{reply}"})):
                evidence.margins[row, column] = -np.inf


def _may_be_foreign_at_a_glance(text: str) -> bool:
    return not is_plainly_english(text[:_GLANCE]) and may_be_foreign(text)


def _is_echo(exchange: Exchange) -> bool:
    """A greeting, which is shorter, may be returned word for word."""
    words = words_of(exchange.reply)
    return len(words) >= _SHORTEST_ECHO and words == words_of(exchange.prompt)
