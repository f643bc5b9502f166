import json
from pathlib import Path

import pytest

from dialogentail.errors import InputError
from dialogentail.logs.reading import ReadOptions, read_examples


@pytest.fixture(scope="session")
def data():
    return Path(__file__).resolve().parents[2] / "data"


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Write bytes, text, or a list of records as JSON lines, to a new file called `name`."""

    def write(content, name="input.jsonl"):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = tmp_path_factory.mktemp("input") / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def read(save):
    """The examples in `content`."""
    return lambda content, name="input.jsonl", **options: list(
        read_examples(save(content, name), ReadOptions(**options))
    )


@pytest.fixture(scope="session")
def refusal(read):
    """The message with which `content` is refused, from the file's name on."""

    def message(content, name="input.jsonl", **options):
        with pytest.raises(InputError) as caught:
            read(content, name, **options)
        assert caught.value.remedy
        assert Path(caught.value.path).name == name
        return str(caught.value).removeprefix(caught.value.path).lstrip(": ")

    return message
