"""SemEval-2019 Task 10: answers to SAT math questions."""

from dialogentail.scorers.mathqa.evaluation import Counts, Results, evaluate, is_correct

__all__ = ["Counts", "Results", "evaluate", "is_correct"]
