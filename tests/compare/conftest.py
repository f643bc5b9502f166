import json

import pytest

from dialogentail.formats.score_files import write_records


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
