import json

import pytest

from dialogentail.metrics.length import Length


@pytest.fixture
def jsonl(tmp_path):
    """Write records as JSON lines and give the path."""

    def write(records, name="input.jsonl"):
        path = tmp_path / name
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    return write


@pytest.fixture
def replies(jsonl):
    """A file with one row for each response given."""

    def write(responses, name="input.jsonl"):
        return jsonl([{"history": ["hello there"], "response": response} for response in responses], name)

    return write


@pytest.fixture
def score(cli):
    """The rows that ``score --output -`` prints."""

    def run(*words, metrics="length"):
        outcome = cli("score", *words, "--metrics", metrics, "--output", "-")
        assert outcome.status == 0, outcome.err
        return [json.loads(line) for line in outcome.out.splitlines()]

    return run


@pytest.fixture
def computed(monkeypatch):
    """The responses that the length metric really scores, one list for each call."""
    calls = []
    original = Length.score

    def spy(self, examples):
        calls.append([example.response for example in examples])
        return original(self, examples)

    monkeypatch.setattr(Length, "score", spy)
    return calls
