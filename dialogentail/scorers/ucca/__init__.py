"""Score UCCA parses as the ``ucca`` package, version 1.3.11, does."""

from dialogentail.scorers.ucca.evaluation import evaluate
from dialogentail.scorers.ucca.graph import Passage
from dialogentail.scorers.ucca.reading import read_passages
from dialogentail.scorers.ucca.scores import Scores

__all__ = ["Passage", "Scores", "evaluate", "read_passages"]
