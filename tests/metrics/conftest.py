import pytest

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions


@pytest.fixture
def score():
    """``score("greedy", (history, response, *references), ..., embedding=path)`` gives the metric's rows."""

    def run(name, *cases, **options):
        options = {key: str(value) if hasattr(value, "exists") else value for key, value in options.items()}
        metric = create_metric(name, MetricOptions(device="cpu", **options))
        examples = [Example(tuple(map(Turn, turns)), reply, references=tuple(rest)) for turns, reply, *rest in cases]
        rows = metric.score(examples)
        assert [tuple(row) for row in rows] == [metric.columns] * len(cases)
        return rows

    return run


@pytest.fixture
def plane(tmp_path):
    """Word vectors in two dimensions, small enough to work by hand."""
    path = tmp_path / "plane.txt"
    path.write_text("cat 1 0\ndog 0 1\nfish 3 4\nbird -2 1\nknow 1 0\nsep 5 -5\nunk 5 -5\nnothing 0 0\n")
    return path
