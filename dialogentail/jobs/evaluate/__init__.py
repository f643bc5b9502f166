"""The main job: score responses, set the scores against ratings, and draw the paper's plots."""

from dialogentail.metrics import DEFAULT_METRICS

# The paper's plots need these three metrics, against the history and against each of its last two turns.
EVALUATED_METRICS = tuple(dict.fromkeys([*DEFAULT_METRICS, "entailment", "semantic_similarity", "semantic_distance"]))
PAPER_TURNS = 2
