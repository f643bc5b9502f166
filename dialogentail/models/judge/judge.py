"""The judge of format 2: a frozen encoder, a detector for each fault, and a head fitted to people's ratings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from dialogentail.models.judge.ensemble import Ensemble
from dialogentail.models.judge.exchange import Exchange, foreign_language, may_be_foreign, words_of
from dialogentail.models.judge.features import EVIDENCE, QUALITY, measure
from dialogentail.models.judge.folder import SMALL_JUDGE, HeadsFolder, JudgeFolder
from dialogentail.models.judge.heads import REASONS, Detectors, Head, Readers, Reason, Relevance, load_weights
from dialogentail.models.judge.vectors import Embed, PassageEncoder, Reading, read
from dialogentail.models.nli import Pair

FirstJudge = Callable[[Sequence[Pair]], np.ndarray]
"""The logits of the small judge of format 1."""

TRUSTED_INPUTS = 4
"""The quality head's last inputs hold on any data, so training does not pull their weights towards zero."""

_BATCH = 1024
_QUOTE_CHARACTERS = 240
_SHORTEST_ECHO = 5  # words
_LEXICAL: tuple[Reason, ...] = ("loop", "repeat")
_OFF_TOPIC = REASONS.index("off_topic")
# What the surest detector adds to 1 / score, by its margin. Doubts cost next to nothing, as they disagree with people's
# ratings. From zero up, where it names its fault, the score is under 0.5 whatever the quality.
_MARGINS, _PENALTIES = (-0.5, 0.0, 4.0), (0.0, 1.0, 4.0)


class Verdict(NamedTuple):
    score: float
    reason: Reason | None
    quote: str | None
    language: str | None


class Measured(NamedTuple):
    """For each exchange, a row of each group of features, and the passage that each detector would quote."""

    groups: dict[str, np.ndarray]
    quotes: list[dict[Reason, str]]

    @classmethod
    def of(cls, exchanges: Sequence[Exchange], embed: Embed, readers: Sequence[Readers]) -> Self:
        batches = (read(exchanges[start : start + _BATCH], embed) for start in range(0, len(exchanges), _BATCH))
        return cls.joined([cls._of_batch(readings, readers) for readings in batches])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        groups = {name: np.vstack([part.groups[name] for part in parts]) for name in parts[0].groups}
        return cls(groups, [quotes for part in parts for quotes in part.quotes])

    @classmethod
    @torch.no_grad()
    def _of_batch(cls, readings: Sequence[Reading], readers: Sequence[Readers]) -> Self:
        table, inputs = torch.from_numpy(readings[0].reply.table), Relevance.inputs(readings)
        kinds = torch.stack([copy.classifier(table) for copy in readers]).mean(0).softmax(1).numpy()
        relevance = torch.stack([copy.relevance(inputs) for copy in readers]).mean(0).numpy()
        rows = [measure(reading, kinds, terms) for reading, terms in zip(readings, relevance, strict=True)]
        groups = {name: np.array([row[name].values for row in rows], np.float32) for name in rows[0]}
        quotes = [
            {reason: _quote(reading, row[reason].at if reason in row else 0) for reason in REASONS}
            for reading, row in zip(readings, rows, strict=True)
        ]
        return cls(groups, quotes)

    def select(self, rows: Sequence[int]) -> "Measured":
        return Measured({name: group[rows] for name, group in self.groups.items()}, [self.quotes[row] for row in rows])

    def inputs(self, groups: Iterable[str]) -> torch.Tensor:
        return torch.from_numpy(np.hstack([self.groups[name] for name in groups]))


@dataclass(frozen=True)
class Evidence:
    """All that is known of some exchanges before the quality head reads it."""

    inputs: torch.Tensor
    margins: np.ndarray  # (exchanges, REASONS), above zero where a detector is sure
    quotes: list[dict[Reason, str]]

    @classmethod
    @torch.no_grad()
    def of(
        cls, exchanges: Sequence[Exchange], measured: Measured, detectors: Detectors, first: FirstJudge | None
    ) -> Self:
        margins = np.stack([detectors.faults[name](measured.inputs(EVIDENCE[name])).numpy() for name in REASONS], 1)
        # A short reply is judged best by how it follows the last turn, and a long one by how close it keeps to it.
        long, cosine, relevance = measured.groups["gist"].T
        logits = first([exchange.pair for exchange in exchanges]) if first else np.zeros((len(exchanges), 1))
        trusted = long * cosine, (1 - long) * relevance, (1 - long) * logits[:, 0], margins[:, _OFF_TOPIC].clip(-2)
        inputs = np.column_stack([measured.inputs(QUALITY).numpy(), logits, *trusted]).astype(np.float32)

        # An echo has the highest cosine there is, so it would be the easiest way to game the quality head.
        margins[list(map(_is_echo, exchanges)), REASONS.index("no_answer")] = _MARGINS[-1]

        # To detectors that know only English, another language looks garbled, empty or off the topic.
        for row, column in np.argwhere(margins > _MARGINS[0]).tolist():
            exchange, reason = exchanges[row], REASONS[column]
            texts = (
                exchange.reply,
                measured.quotes[row][reason],
                exchange.prompt,
                f"{exchange.prompt}\n{exchange.reply}",
            )
            if reason not in _LEXICAL and any(map(may_be_foreign, texts)):
                margins[row, column] = -np.inf
        return cls(torch.from_numpy(inputs), margins, measured.quotes)

    @torch.no_grad()
    def scores(self, quality: Head) -> np.ndarray:
        """`off_topic` costs nothing here: the quality head reads that detector, and knows when to heed it."""
        penalties = np.interp(np.delete(self.margins, _OFF_TOPIC, axis=1).max(1), _MARGINS, _PENALTIES)
        return np.asarray(1 / (1 + quality(self.inputs).double().neg().exp().numpy() + penalties))

    def reasons(self, scores: np.ndarray) -> list[Reason | None]:
        sure = (self.margins > 0) & (scores < 0.5)[:, None]
        return [REASONS[row.argmax()] if row.any() else None for row in sure]


@dataclass(frozen=True)
class Judge:
    """The encoders run on the chosen device. The small networks, a hundredth of the work, stay on the CPU."""

    embed: Embed
    detectors: Detectors
    quality: Head
    first: FirstJudge | None

    @classmethod
    def load(cls, folder: HeadsFolder, device: str = "auto", fast: bool = False) -> Self:
        detectors, quality = load_weights(Detectors.like, folder.detectors), load_weights(Head.like, folder.quality)
        first = Ensemble(JudgeFolder.read(SMALL_JUDGE), device, fast).raw_logits if folder.builds_on_v1 else None
        return cls(PassageEncoder(folder.encoder, device, fast), detectors, quality, first)

    def evidence(self, exchanges: Sequence[Exchange]) -> Evidence:
        return Evidence.of(
            exchanges, Measured.of(exchanges, self.embed, self.detectors.readers), self.detectors, self.first
        )

    def __call__(self, exchanges: Sequence[Exchange]) -> list[Verdict]:
        evidence = self.evidence(exchanges)
        scores = evidence.scores(self.quality)
        rows = zip(exchanges, scores.tolist(), evidence.reasons(scores), evidence.quotes, strict=True)
        return [
            Verdict(score, reason, quotes[reason] if reason else None, foreign_language(exchange.reply))
            for exchange, score, reason, quotes in rows
        ]


def _is_echo(exchange: Exchange) -> bool:
    """A greeting, which is shorter, may be returned word for word."""
    words = words_of(exchange.reply)
    return len(words) >= _SHORTEST_ECHO and words == words_of(exchange.prompt)


def _quote(reading: Reading, at: int) -> str:
    """The passage, and the next ones as far as they fit."""
    first, *later = reading.reply.parts[at : at + 3]
    end = max([first.end, *(part.end for part in later if part.end <= first.start + _QUOTE_CHARACTERS)])
    return reading.exchange.reply[first.start : end]
