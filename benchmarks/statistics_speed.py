"""Time Pearson, Spearman and Kendall with their bootstrap intervals, beside a SciPy call for each resample.

python benchmarks/statistics_speed.py [--rows 10000] [--resamples 1000]
"""

import argparse
import time

import numpy as np
from scipy import stats

from dialogentail.report.tables import format_table
from dialogentail.stats.correlation import correlate

RESPONSES_PER_CONVERSATION = 4


def scipy_loop(scores, ratings, resamples):
    """The same resamples as ours, so the intervals must be the same."""
    rng = np.random.default_rng(0)
    conversations = np.arange(len(scores)).reshape(-1, RESPONSES_PER_CONVERSATION)
    draws = []
    for _ in range(resamples):
        rows = conversations[rng.integers(len(conversations), size=len(conversations))].ravel()
        draws.append(
            [each(scores[rows], ratings[rows])[0] for each in (stats.pearsonr, stats.spearmanr, stats.kendalltau)]
        )
    return np.percentile(draws, [2.5, 97.5], axis=0).T


def ours(scores, ratings, resamples):
    found = correlate(scores, ratings, np.arange(len(scores)) // RESPONSES_PER_CONVERSATION, resamples=resamples)
    return np.array(
        [[each.interval.low, each.interval.high] for each in (found.pearson, found.spearman, found.kendall)]
    )


def timed(function, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, time.perf_counter() - wall, time.process_time() - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--resamples", type=int, default=1000)
    args = parser.parse_args()

    rng = np.random.default_rng(1)
    scores = rng.normal(size=args.rows - args.rows % RESPONSES_PER_CONVERSATION)
    opinions = 3 + scores[:, None] / 2 + rng.normal(size=(len(scores), 5))
    cases = {
        "mean of 5 raters, 1 to 5": opinions.round().clip(1, 5).mean(axis=1),
        "no ties (the worst case)": opinions[:, 0],
    }
    rows = []
    for name, ratings in cases.items():
        intervals, wall, cpu = timed(ours, scores, ratings, args.resamples)
        expected, peer_wall, peer_cpu = timed(scipy_loop, scores, ratings, args.resamples)
        rows.append(
            [name, wall, cpu, peer_wall, peer_cpu, f"{peer_cpu / cpu:.1f}x", f"{abs(intervals - expected).max():.0e}"]
        )
    print(f"{len(scores):,} rows, {args.resamples:,} resamples, three coefficients")
    print(format_table(rows, ["ratings", "ours, s", "CPU s", "SciPy loop, s", "CPU s", "CPU ratio", "largest gap"]))


if __name__ == "__main__":
    main()
