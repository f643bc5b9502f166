import numpy as np
import pytest
from scipy import stats

from dialogentail.stats.bootstrap import Undefined
from dialogentail.stats.labels import RatingScale, Share, label_agreement, usual_scale
from dialogentail.stats.raters import rater_agreement

E, N, C = "entailment", "neutral", "contradiction"


@pytest.mark.parametrize(
    ("scale", "ratings", "labels"),
    [
        (RatingScale.cut((0, 3)), [0, 0.99, 1, 1.99, 2, 3], [C, C, N, N, E, E]),
        (RatingScale.cut((1, 5)), [2.33, np.mean([2, 2, 3]), 3.66, np.mean([3, 4, 4])], [C, N, N, E]),
        (RatingScale.cut((0, 100), (1.5, 2.4)), [49, 50, 79, 80], [C, N, N, E]),
    ],
)
def test_ratings_become_labels(scale, ratings, labels):
    assert scale.labels(np.array(ratings)).tolist() == labels


@pytest.mark.parametrize(
    ("seen", "scale"),
    [((0.25, 2.75), (0, 3)), ((1, 4.5), (1, 5)), ((0, 4), (0, 4)), ((0, 1), (0, 1)), ((-2, 2), (-2, 2))],
)
def test_the_usual_scale_that_fits(seen, scale):
    assert usual_scale(*seen) == scale


def test_accuracy_and_t_tests_of_labels():
    predicted = [E, E, E, N, N, None, E]
    found = label_agreement(predicted, [3, 2.5, 1, 1, 0, 3, None], RatingScale.cut((0, 3)))
    assert found.accuracy == Share(3, 5, 0.6)
    assert found.accuracy_by_label == {E: Share(2, 3, 2 / 3), N: Share(1, 2, 0.5), C: Undefined("never predicted")}
    test = found.t_tests["entailment_vs_neutral"]
    assert (test.t, test.p) == pytest.approx(stats.ttest_ind([3, 2.5, 1], [1, 0], equal_var=False))
    assert found.t_tests["neutral_vs_contradiction"] == Undefined("too few responses")


def test_constant_ratings_have_no_t_test():
    found = label_agreement([E, E, N, N], [3, 3, 1, 1], RatingScale.cut((0, 3)))
    assert found.t_tests["entailment_vs_neutral"] == Undefined("constant ratings")


def test_alpha_is_one_less_observed_over_expected_disagreement():
    ratings = [[1, 1, 2], [2, 2, 3, 2], [3, 5], [4, 4, 4], [1]]
    paired = ratings[:-1]
    pooled = np.concatenate(paired)
    observed = sum((np.subtract.outer(each, each) ** 2).sum() / (len(each) - 1) for each in paired) / len(pooled)
    expected = (np.subtract.outer(pooled, pooled) ** 2).sum() / (len(pooled) * (len(pooled) - 1))
    found = rater_agreement(ratings)
    assert (found.n, found.raters_per_response, found.alpha) == pytest.approx((4, 3, 1 - observed / expected))


def test_each_rating_is_set_against_the_mean_of_the_others():
    expected = stats.spearmanr([1, 2, 3, 5, 4, 2, 2], [2.5, 2, 1.5, 4, 5, 2, 2]).statistic
    assert rater_agreement([[1, 2, 3], [5, 4], [2, 2]]).spearman == pytest.approx(expected)


@pytest.mark.parametrize(
    ("ratings", "reason"),
    [([[1], [2], []], "no response has two or more raters"), ([[2, 2], [2, 2]], "every rating is the same")],
)
def test_no_agreement_says_why(ratings, reason):
    assert rater_agreement(ratings) == Undefined(reason)
