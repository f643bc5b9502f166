"""Choose how its replies' scores become a conversation's, on a seeded sample of the fit set ieval.

python benchmarks/conversation_rule.py [--metrics coherence] [--conversations 600]
"""

import argparse
import random

from scipy import stats

import dialogentail
from dialogentail.datasets.rated import load_rated
from dialogentail.jobs.benchmark.results import CONVERSATION_RULE
from dialogentail.report.tables import format_table

# Each holds for a metric on any scale, and for a conversation of any length.
RULES = {
    "mean": "mean",
    "median": "median",
    "worst": "min",
    "best": "max",
    "first": "first",
    "last": "last",
    "mean of the worse half": lambda scores: scores[scores <= scores.median()].mean(),
    "midway from mean to worst": lambda scores: (scores.mean() + scores.min()) / 2,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--metrics", default="coherence")
    parser.add_argument("--conversations", type=int, default=600, help="of 1,920")
    args = parser.parse_args()
    metrics = args.metrics.split(",")

    sample = random.Random(0).sample(load_rated("ieval").conversations(), args.conversations)
    rows = [
        {
            "history": [{"role": turn.role, "content": turn.content} for turn in reply.history],
            "response": reply.response,
            "conversation_id": reply.conversation_id,
            "rating": reply.rating,
        }
        for replies in sample
        for reply in replies
    ]
    table = dialogentail.score_batch(rows, metrics=metrics)
    conversations = table.groupby("conversation_id")
    ratings = conversations["rating"].first()
    figures = [
        [name, *(stats.spearmanr(conversations[metric].agg(rule), ratings).statistic for metric in metrics)]
        for name, rule in RULES.items()
    ]
    print(f"Spearman with the ratings of {len(ratings):,} conversations; in use: {CONVERSATION_RULE}")
    print(format_table(sorted(figures, key=lambda row: -row[1]), ["rule", *metrics]))


if __name__ == "__main__":
    main()
