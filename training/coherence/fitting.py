"""Fits the judges' small networks, each in seconds on one core."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from dialogentail.models.judge.exchange import passages, words_of
from dialogentail.models.judge.heads import KINDS, Head, PassageClassifier, Rater, Relevance
from dialogentail.models.judge.judge import REFUSED
from dialogentail.train.judge.optimizing import optimize, shuffled
from training.coherence.sources import CHAT_CORPORA, RATED_ANSWERS, Ratings, Sample
from training.coherence.writer import WRITTEN

_GREETING = re.compile(
    r"(hi|hello|hey|thanks?|bye|goodbye|you('re| are) (very )?welcome|have a|good (morning|night))\b", re.I
)
_COURTESY = re.compile(
    r"(sure|of course|certainly|absolutely|great|ok|okay|sorry|here('s| is| are)|let me|i'll|i will|i hope|hope|"
    r"i('m| am|'d be| would be) (so )?(sorry|glad|happy|afraid|not)|i (can't|cannot|don't|do not|won't|apologize))\b",
    re.I,
)

_REFUSAL = re.compile(
    r"(.{0,60}[,.] )?(but )?I('m| am)? (can't|cannot|won't|unable to|not able to|don't have the (cap)?ability to) "
    r"(help|assist|perform|provide|book|order|do that)"
)
_DEMURRAL = re.compile(
    r"\b(sorry|afraid|unable|cannot|apolog\w+|rather not|(can|won|don|couldn)['’]t|not (able|sure))\b", re.I
)
_NEVER_REFUSING = (*CHAT_CORPORA, "dolly", "sgd", "bcontrast-en-train", "bcontrast-de-train", "kdconv-train")

# The share of sound replies that each detector may flag, of the corpora and of real logs alike.
FALSE_ALARMS = {
    "loop": 0.001,
    "repeat": 0.007,
    "garbled": 0.002,
    "forgot": 0.001,
    "no_answer": 0.004,
    "stale": 0.001,
    "drift": 0.004,
    "off_topic": 0.008,
}
# The faults that each detector learns to pass. Any fault may leave a reply off the topic, or without an answer.
_UNLIKE = {
    "loop": ("garbled", "no_answer", "drift", "off_topic"),
    "repeat": ("garbled", "no_answer", "drift", "off_topic"),
    "garbled": ("loop", "no_answer", "drift", "off_topic"),
    "forgot": ("no_answer", "stale", "off_topic"),
    "no_answer": ("drift",),
    "stale": ("no_answer", "drift", "off_topic"),
    "drift": ("off_topic",),
    "off_topic": (),
}

PLANTED, TAUGHT = "planted", "taught"
# Each set's part in the quality head's loss, by how much it has to teach: preferences between two answers are noisy.
_WEIGHTS = {
    "dbdc3-dev": 4.0,
    "halie": 1.0,
    "oasst1": 1.0,
    "tulu": 0.5,
    PLANTED: 1.7,
    "tulu-pairs": 0.3,
    "pandalm": 0.5,
    "hh-helpful": 0.2,
    TAUGHT: 3.0,
}
_ROWS_OF_A_SET = 128
_RIDGE = 10_000
_LINEAR_DECAY, _HIDDEN_DECAY = 0.03, 0.001


def corpus_kinds(sound: Sequence[Sample]) -> Iterator[tuple[str, str]]:
    """The passages of real dialogues whose kind is plain from their place or wording, each with that kind."""
    for sample in sound:
        exchange, is_chat = sample.exchange, sample.source in CHAT_CORPORA
        for index, part in enumerate(passages(exchange.reply)):
            text = part.normalized
            if _GREETING.match(text) and len(part.words) <= 7:
                yield text, "social"
            elif _REFUSAL.match(text):
                yield text, "refusal"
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


def fit_classifier(classifier: PassageClassifier, vectors: torch.Tensor, kinds: Iterable[str]) -> None:
    labels = torch.tensor([KINDS.index(kind) for kind in kinds])
    classifier.standardize.fit(vectors)
    # Content outnumbers the rest many times over: rare kinds are drawn more often, though not as often as it is.
    draws = torch.multinomial(labels.bincount()[labels].float() ** -0.5, 3 * len(labels), replacement=True)

    def loss(rows: torch.Tensor) -> torch.Tensor:
        return F.cross_entropy(classifier(vectors[rows]), labels[rows], label_smoothing=0.01)

    optimize(classifier, loss, draws.split(256), learning_rate=2e-3, weight_decay=0.1)


def fit_relevance(relevance: Relevance, inputs: torch.Tensor, turns: Sequence[Sample]) -> None:
    """Each reply is told from the others of its batch: of its own dialogue, of its own corpus, and a few of any."""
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


@torch.no_grad()
def fit_rater(rater: Rater, sets: Sequence[tuple[Sequence[Sample], torch.Tensor]]) -> None:
    """By ridge regression. Each set is centred by itself, since raters differ in how strict they are."""
    rater.standardize.fit(torch.cat([inputs[:, 4] for _, inputs in sets]))
    terms = torch.cat([(each := rater.terms(inputs)) - each.mean(0) for _, inputs in sets])
    ratings = [torch.tensor([sample.rating for sample in samples]) for samples, _ in sets]
    targets = torch.cat([(each - each.mean()) / each.std() for each in ratings])
    rater.weight.copy_(torch.linalg.solve(terms.T @ terms + _RIDGE * torch.eye(terms.shape[1]), terms.T @ targets))


def fit_detector(name: str, samples: Sequence[Sample], features: torch.Tensor) -> Head:
    """Against sound replies and other faults."""
    truths = [_refuses(sample) if name == REFUSED else _has_fault(sample, name) for sample in samples]
    inputs = features[torch.tensor([truth is not None for truth in truths])]
    labels = torch.tensor([truth for truth in truths if truth is not None]).float()
    head = Head(inputs.shape[1])
    head.standardize.fit(inputs)

    def loss(rows: torch.Tensor) -> torch.Tensor:
        logits = head.members(inputs[rows])
        return F.binary_cross_entropy_with_logits(logits, labels[rows, None].expand_as(logits))

    optimize(head, loss, shuffled(len(inputs), 10, 512), learning_rate=1.5e-2, weight_decay=0.05)
    return head


@torch.no_grad()
def set_threshold(head: Head, false_alarms: float, sound: Iterable[torch.Tensor]) -> None:
    """Raises a detector's zero until no more than that share of each set of `sound` replies passes it."""
    head.linear.bias.sub_(max(0.0, *(float(head(features).quantile(1 - false_alarms)) for features in sound)))


def is_real_and_sound(sample: Sample) -> bool:
    return not (sample.fault or sample.source in CHAT_CORPORA or sample.source.startswith(WRITTEN))


def _has_fault(sample: Sample, fault: str) -> bool | None:
    """None for a sample that is not to be learned from."""
    return sample.fault == fault if sample.fault in (None, fault, *_UNLIKE[fault]) else None


def _refuses(sample: Sample) -> bool | None:
    """The corpora hold real refusals that nothing marks, so a reply that sounds like one is left out."""
    reply = sample.exchange.reply
    if sample.refuses is not None or sample.fault == "no_answer":
        return bool(sample.refuses)
    if sample.source == "glaive-train" and not sample.fault and len(reply) < 300 and _REFUSAL.match(reply):
        return True
    if not sample.fault and sample.source in _NEVER_REFUSING:
        return False
    return None if sample.source == "hh-harmless" or not reply.isascii() or _DEMURRAL.search(reply[:200]) else False


def fit_quality(sets: Sequence[tuple[Ratings, torch.Tensor]], trusted: int, steps: int = 300) -> Head:
    """From each set's rows and their inputs. Every step sees every set.

    The ratings give the order, and each of today's sets has its own offset, since raters differ in how strict they are.
    The planted faults say only where 0.5 lies: sound replies must be above it, and faulty ones below.
    The last `trusted` inputs hold on any data, so their weights are not pulled towards zero.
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
        elif rated.name != TAUGHT:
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
        size = _LINEAR_DECAY * head.linear.weight[0, :-trusted].square().sum()
        size += _HIDDEN_DECAY * (head.hidden.weight.square().sum() + head.out.square().sum())
        return torch.stack(errors) @ weights / weights.sum() + size

    batches = [torch.stack([draw(rated) for rated, _ in sets]) for _ in range(steps)]
    optimize(nn.ModuleList([head, offsets]), loss, batches, learning_rate=1e-2, weight_decay=0.0)
    return head
