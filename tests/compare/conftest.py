import json
import re

import pytest

from dialogentail.metrics import METRICS, MetricSpec
from dialogentail.scores.files import write_records


class BananaJudge:
    """A sentence about bananas is off topic, and the more of them the worse."""

    columns = ("judge", "judge_reason", "judge_quote", "judge_refused")

    def __init__(self, options):
        self.settings = {}

    def score(self, examples):
        return [dict(zip(self.columns, self._judge(example.response), strict=True)) for example in examples]

    def _judge(self, reply):
        if found := re.search(r"Bananas[^.!]*[.!]", reply):
            return 0.2 / reply.lower().count("banana"), "off_topic", found[0], 0
        return 0.9 if reply.strip() and reply != "Unreadable." else None, None, None, int("cannot help" in reply)


@pytest.fixture
def banana_judge(monkeypatch):
    monkeypatch.setitem(METRICS, "judge", MetricSpec("judge", BananaJudge))


@pytest.fixture
def score_file(tmp_path):
    """A score file from each system's scores; the n-th score answers conversation `first` + n."""

    def write(name, systems, *, metric="coherence", model="a", first=0):
        rows = [
            {"system": system, "conversation_id": f"c{number}", metric: score}
            | {"response": f"{system} says {number}", "history": [f"question {number}"]}
            for system, scores in systems.items()
            for number, score in enumerate(scores, start=first)
        ]
        write_records(rows, tmp_path / name, columns=[], signatures={metric: f"{metric}|model:{model}"})
        return tmp_path / name

    return write


@pytest.fixture
def compare(cli):
    def run(*words):
        outcome = cli("compare", *words, "--json")
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    return run
