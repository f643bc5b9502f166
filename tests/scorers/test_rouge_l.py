import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.logs.reading import example_from_record
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.scorers.rouge.settings import Settings
from dialogentail.scorers.rouge.tokens import Tokenizer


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
def test_on_ascii_the_tokens_are_those_of_rouge(texts):
    metric = create_metric("rouge_l", MetricOptions())
    assert [metric._sentences(text) for text in texts] == [Tokenizer(Settings()).sentences(t.encode()) for t in texts]


def test_a_text_past_the_limit_is_null_and_the_notice_says_why(cli, tmp_path):
    (path := tmp_path / "long.jsonl").write_text(
        json.dumps({"history": "hi", "response": "a " * 50_001, "reference": "a"})
    )
    assert "up to 50,000 words" in cli("score", path, "--metrics", "rouge_l").err
