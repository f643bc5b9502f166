"""Fits the judges' small networks, each in seconds on one core."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from dialogentail.datasets.rated import FIT_SETS
from dialogentail.models.judge.exchange import passages, words_of
from dialogentail.models.judge.features import EVIDENCE
from dialogentail.models.judge.heads import KINDS, Head, PassageClassifier, Reason, Relevance
from dialogentail.models.judge.judge import TRUSTED_INPUTS, Measured
from dialogentail.models.judge.vectors import Embed, read
from dialogentail.train.judge.optimizing import optimize, shuffled
from training.coherence.sources import CHAT_CORPORA, RATED_ANSWERS, Ratings, Sample

_GREETING = re.compile(
    r"(hi|hello|hey|thanks?|bye|goodbye|you('re| are) (very )?welcome|have a|good (morning|night))\b", re.I
)
_COURTESY = re.compile(
    r"(sure|of course|certainly|absolutely|great|ok|okay|sorry|here('s| is| are)|let me|i'll|i will|i hope|hope|"
    r"i('m| am|'d be| would be) (so )?(sorry|glad|happy|afraid|not)|i (can't|cannot|don't|do not|won't|apologize))\b",
    re.I,
)

# The share of sound replies that each detector may flag. The last two faults are the hardest to tell from sound ones.
_FALSE_ALARMS: dict[Reason, float] = {
    "loop": 0.002,
    "repeat": 0.003,
    "garbled": 0.003,
    "no_answer": 0.007,
    "drift": 0.008,
    "off_topic": 0.012,
}
# The faults that each detector learns to pass. Any fault may leave a reply off the topic, or without an answer.
_UNLIKE: dict[Reason, Sequence[Reason]] = {
    "loop": ("garbled", "no_answer", "drift", "off_topic"),
    "repeat": ("garbled", "no_answer", "drift", "off_topic"),
    "garbled": ("loop", "no_answer", "drift", "off_topic"),
    "no_answer": ("drift",),
    "drift": ("off_topic",),
    "off_topic": (),
}

PLANTED = "planted"
# Each set's part in the quality head's loss, by how much it has to teach: preferences between two answers are noisy.
_WEIGHTS = {
    "dbdc3-dev": 2.0,
    "halie": 1.0,
    "oasst1": 1.0,
    "tulu": 0.5,
    PLANTED: 1.7,
    "tulu-pairs": 0.3,
    "pandalm": 0.5,
    "hh-helpful": 0.2,
    **dict.fromkeys(FIT_SETS, 1.1),
}
_ROWS_OF_A_SET = 128


def corpus_kinds(sound: Sequence[Sample]) -> Iterator[tuple[str, str]]:
    """The passages of real dialogues whose kind is plain from their place or wording, each with that kind."""
    for sample in sound:
        exchange, is_chat = sample.exchange, sample.source in CHAT_CORPORA
        for index, part in enumerate(passages(exchange.reply)):
            text = part.normalized
            if _GREETING.match(text) and len(part.words) <= 7:
                yield text, "social"
            elif _GREETING.match(text) or _COURTESY.match(text) or text.endswith(":"):
                continue
            elif text.endswith("?"):
                yield text, "request"
            elif len(part.words) >= 6 or (not is_chat and (index > 1 or sample.source == "dolly")):
                yield text, "content"
        if (
            not (is_chat or exchange.earlier)
            and len(asked := passages(exchange.prompt)) == 1
            and len(asked[0].words) > 3
        ):
            yield asked[0].normalized, "request"


def fit_classifier(classifier: PassageClassifier, kinds: Mapping[str, str], embed: Embed) -> None:
    vectors = torch.from_numpy(embed(list(kinds)))
    labels = torch.tensor([KINDS.index(kind) for kind in kinds.values()])
    classifier.standardize.fit(vectors)
    # Content outnumbers the rest many times over: rare kinds are drawn more often, though not as often as it is.
    draws = torch.multinomial(labels.bincount()[labels].float() ** -0.5, 3 * len(labels), replacement=True)

    def loss(rows: torch.Tensor) -> torch.Tensor:
        return F.cross_entropy(classifier(vectors[rows]), labels[rows], label_smoothing=0.01)

    optimize(classifier, loss, draws.split(256), learning_rate=2e-3, weight_decay=0.1)


def fit_relevance(relevance: Relevance, turns: Sequence[Sample], embed: Embed) -> None:
    """Each reply is told from the others of its batch: of its own dialogue, of its own corpus, and a few of any."""
    inputs = torch.cat(
        [
            Relevance.inputs(read([s.exchange for s in turns[at : at + 4096]], embed))
            for at in range(0, len(turns), 4096)
        ]
    )
    relevance.standardize.fit(inputs[:, 4])
    sources = np.array([sample.source for sample in turns])
    batches = []
    for source, count in Counter(sources.tolist()).items():
        rows = torch.from_numpy(np.flatnonzero(sources == source))
        # A small corpus is seen more often than a large one, but not as often as it would take to be its equal.
        for _ in range(round(min(4 * (3000 / count) ** 0.3, 7))):
            runs = rows.roll(int(torch.randint(3, ()))).split(3)
            order = torch.cat([runs[index] for index in torch.randperm(len(runs))])
            batches += [torch.cat([batch, torch.randint(len(turns), (32,))]).unique() for batch in order.split(96)]

    def loss(rows: torch.Tensor) -> torch.Tensor:
        topical, learned = (context @ reply.T for context, reply in relevance.towers(inputs[rows]))
        logits, truths = topical + learned + relevance.bias, torch.arange(len(rows))
        ranking = F.cross_entropy(logits, truths, label_smoothing=0.05) + F.cross_entropy(
            logits.T, truths, label_smoothing=0.05
        )
        # Ranking alone would leave each context free to shift all its logits, and a reply is judged with no rivals.
        return ranking / 2 + F.softplus(-logits.diagonal()).mean() + F.softplus(logits).mean()

    optimize(relevance, loss, [batches[index] for index in torch.randperm(len(batches))], 1.5e-3, weight_decay=0.3)


def fit_detector(reason: Reason, samples: Sequence[Sample], measured: Measured) -> Head:
    """Against sound replies and other faults. Zero is then moved to where few sound replies pass it."""
    others = {None, *_UNLIKE[reason]}
    used = torch.tensor([sample.fault == reason or sample.fault in others for sample in samples])
    features = measured.inputs(EVIDENCE[reason])
    inputs, labels = features[used], torch.tensor([sample.fault == reason for sample in samples])[used].float()
    head = Head(inputs.shape[1])
    head.standardize.fit(inputs)

    def loss(rows: torch.Tensor) -> torch.Tensor:
        logits = head.members(inputs[rows])
        return F.binary_cross_entropy_with_logits(logits, labels[rows, None].expand_as(logits))

    optimize(head, loss, shuffled(len(inputs), 8, 256), learning_rate=1e-2, weight_decay=0.05)
    with torch.no_grad():
        sound = torch.tensor([sample.fault is None and sample.source not in CHAT_CORPORA for sample in samples])
        head.linear.bias.sub_(head(features[sound]).quantile(1 - _FALSE_ALARMS[reason]).clamp(min=0))
    return head


def fit_quality(sets: Sequence[tuple[Ratings, torch.Tensor]], steps: int = 500) -> Head:
    """From each set's rows and their inputs. Every step sees every set.

    The ratings give the order, and each of today's sets has its own offset, since raters differ in how strict they are.
    The planted faults say only where 0.5 lies: sound replies must be above it, and faulty ones below.
    """
    inputs = [rows for _, rows in sets]
    ratings = [torch.tensor([sample.rating for sample in rated.samples]) for rated, _ in sets]
    lengths = [torch.tensor([len(words_of(s.exchange.reply)) for s in rated.samples]).log1p() for rated, _ in sets]
    weights = torch.tensor([_WEIGHTS[rated.name] for rated, _ in sets])
    head, offsets = Head(inputs[0].shape[1]), nn.ParameterList([torch.zeros(len(sets))])
    head.standardize.fit(torch.cat(inputs))

    def draw(rated: Ratings) -> torch.Tensor:
        size = 2 if rated.pairs else 1
        return (
            size * torch.randint(len(rated.samples) // size, (_ROWS_OF_A_SET // size, 1)) + torch.arange(size)
        ).ravel()

    def set_loss(index: int, rows: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        rated, targets, length = sets[index][0], ratings[index][rows, None], lengths[index][rows]
        if rated.name == PLANTED:
            return F.softplus(0.7 - logits * (2 * targets - 1), beta=3).mean()
        if rated.pairs:
            logits, targets, length = logits[::2] - logits[1::2], targets[::2], length[::2] - length[1::2]
        elif rated.name not in FIT_SETS:
            logits = logits + offsets[0][index]
        error = F.binary_cross_entropy_with_logits(logits, targets.expand_as(logits))
        if rated.name not in RATED_ANSWERS:
            return error
        # Left alone, these ratings teach that longer is better.
        with_length = F.cosine_similarity(logits.mean(1) - logits.mean(), length - length.mean(), dim=0, eps=1e-2)
        return error + 0.3 * (with_length - 0.05) ** 2

    def loss(batch: torch.Tensor) -> torch.Tensor:
        logits = head.members(torch.cat([each[rows] for each, rows in zip(inputs, batch, strict=True)]))
        errors = [set_loss(index, batch[index], some) for index, some in enumerate(logits.split(_ROWS_OF_A_SET))]
        # A head that is free to fit each set does worse on sets that it has not seen.
        size = 0.03 * head.linear.weight[0, :-TRUSTED_INPUTS].square().sum()
        size += 0.001 * (head.hidden.weight.square().sum() + head.out.square().sum())
        return torch.stack(errors) @ weights / weights.sum() + size

    batches = [torch.stack([draw(rated) for rated, _ in sets]) for _ in range(steps)]
    optimize(nn.ModuleList([head, offsets]), loss, batches, learning_rate=1e-2, weight_decay=0.0)
    return head
