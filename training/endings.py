"""Fits the weights by which `cut_off` knows where an English sentence can end. It takes about a minute.

python -m training.endings
"""

import random
from collections import Counter
from collections.abc import Iterator

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from dialogentail.datasets.corpora import load_corpus
from dialogentail.datasets.overlap import RatedTurns
from dialogentail.datasets.rated import ALL_REPORT_SETS
from dialogentail.metrics.checks.endings import WEIGHTS, features
from dialogentail.metrics.checks.reply import sentences

CORPORA = ("dolly", "deepseek-answers", "hh-harmless", "sgd", "casino", "synthetic-persona-chat", "topical-chat")
MOST_SENTENCES = 30_000  # of one corpus
FEWEST_USES = 3  # of a word of the vocabulary
INSIDE_A_WORD = 0.2  # the share of cuts
SMALLEST_WEIGHT = 0.3


def whole_sentences(generator: random.Random) -> Iterator[str]:
    reported = RatedTurns(ALL_REPORT_SETS)
    for name in CORPORA:
        turns = [turn for chat in load_corpus(name) if not reported.shares_turn(chat.turns) for turn in chat.turns]
        found = {part[0].rstrip(".!? ") for turn in turns for part in sentences(turn) if part[0][-1] in ".!?"}
        yield from generator.sample(sorted(found - {""}), min(len(found) - 1, MOST_SENTENCES))


def cut(sentence: str, generator: random.Random) -> str:
    words = sentence.split()
    *kept, last = words[: generator.randrange(1, len(words))]
    if len(last) > 4 and generator.random() < 2 * INSIDE_A_WORD:  # about half of all words are that long
        last = last[: generator.randrange(2, len(last) - 1)]
    return " ".join([*kept, last])


def main() -> None:
    generator = random.Random(0)
    whole = list(whole_sentences(generator))
    uses = Counter(
        word.lower().strip('.,!?;:"()*') for sentence in whole for word in sentence.replace("’", "'").split()
    )
    words = sorted(word for word, count in uses.items() if count >= FEWEST_USES and word.replace("'", "").isalpha())
    # A long sentence has more places to be cut at.
    cuts = [cut(sentence, generator) for sentence in whole for _ in range(min(len(sentence.split()) // 4, 3))]
    vectorizer = CountVectorizer(analyzer=lambda sentence: features(sentence, words), min_df=4, binary=True)
    model = LogisticRegression(C=0.7, fit_intercept=False, class_weight="balanced", solver="liblinear", dual=True)
    model.fit(vectorizer.fit_transform(whole + cuts), [0] * len(whole) + [1] * len(cuts))
    fitted = dict(zip(vectorizer.get_feature_names_out(), model.coef_[0], strict=True))
    weights = {feature: weight for feature, weight in fitted.items() if abs(weight) >= SMALLEST_WEIGHT}
    weights |= {f"last {word}": fitted.get(f"last {word}", 0.0) for word in words}
    WEIGHTS.write_text("".join(f"{name}\t{weights[name]:.1f}\n" for name in sorted(weights)), encoding="utf-8")
    print(f"{len(whole)} whole sentences, {len(cuts)} cut ones, {len(words)} words, {len(weights)} weights")


if __name__ == "__main__":
    main()
