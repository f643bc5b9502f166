from dialogentail.train.judge.data import GAMING_KINDS, damaged, with_scores

__all__ = ["GAMING_KINDS", "damaged", "with_scores"]
