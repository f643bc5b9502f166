"""Statistics as pure functions on arrays."""

RESAMPLES = 1000
SEED = 0
CORRELATIONS = ("spearman", "pearson", "kendall")
