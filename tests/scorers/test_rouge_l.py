import pytest

from dialogentail.formats.examples import example_from_record
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions


@pytest.mark.parametrize(
    ("response", "references", "expected"),
    [
        ("The cat sat.", ["the cat sat down"], 0.85714),
        ("the cat sat", ["the cat", "dogs bark", "The cat sat!"], 1.0),
        ("cats", ["dogs"], 0.0),
        ("cats", [], None),
        ("", ["dogs"], None),
        ("你好", ["你好"], None),
        pytest.param("a " * 50_001, ["a"], None, id="too long"),
    ],
)
def test_rouge_l(response, references, expected):
    example = example_from_record({"history": ["hi"], "response": response, "references": references})
    assert create_metric("rouge_l", MetricOptions()).score([example]) == [{"rouge_l": expected}]
