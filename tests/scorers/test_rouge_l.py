import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.dialogue import Example
from dialogentail.logs.reading import example_from_record
from dialogentail.metrics import METRICS, create_metric
from dialogentail.metrics.base import MetricOptions


@pytest.mark.parametrize(
    ("response", "references", "expected"),
    [
        ("The cat sat.", ["the cat sat down"], 0.85714),
        ("the cat sat", ["the cat", "dogs bark", "The cat sat!"], 1.0),
        ("cats", ["dogs"], 0.0),
        ("cats", [], None),
        ("", ["dogs"], None),
        ("...", ["dogs"], None),
        ("Привет как дела 5", ["Совсем другой ответ 5"], 0.25),
        ("ΟΔΟΣ Straße", ["οδος STRASSE"], 1.0),
        ("cafe\u0301 co\u00adop ＡＢ１", ["café coop ab1"], 1.0),
        ("café", ["caf"], 0.0),
        ("किताब पढ़ो", ["कुतुब पढ़ो"], 0.5),  # the first words differ only in their combining vowels
        ("我很好", ["你很好。"], 0.66667),
        ("iPhoneを買う", ["iPhoneを売る"], 0.5),
        ("กินข้าว", ["กินปลา"], 0.6),
        ("안녕 하세요", ["안녕 친구"], 0.5),
        pytest.param("a " * 50_001, ["a"], None, id="too long"),
    ],
)
def test_rouge_l(response, references, expected):
    example = example_from_record({"history": ["hi"], "response": response, "references": references})
    assert create_metric("rouge_l", MetricOptions()).score([example]) == [{"rouge_l": expected}]


@given(st.lists(st.text(alphabet="abAB1_-' .\n"), min_size=2, max_size=2))
def test_on_ascii_the_revisions_agree(texts):
    examples = [Example((), texts[0], references=(texts[1],))]
    first, second = (METRICS["rouge_l"].at_revision(n).build(MetricOptions()).score(examples) for n in (1, 2))
    assert first == second


def test_revision_1_keeps_its_numbers_and_signature():
    metric = METRICS["rouge_l"].at_revision(1).build(MetricOptions())
    assert metric.score([Example((), "Привет 5", references=("ответ 5",))]) == [{"rouge_l": 1.0}]
    assert list(metric.settings.items()) == [("tok", "rouge-1.5.5"), ("stem", "no"), ("refs", "best-f")]
