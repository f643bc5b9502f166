import pytest

from dialogentail.scorers.ucca import read_passages
from tests.scorers.ucca.brackets import standard_xml


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write_file


@pytest.fixture(scope="session")
def parse(tmp_path_factory):
    """A passage from brackets, by way of a file."""
    path = tmp_path_factory.mktemp("ucca") / "passage.xml"

    def read(brackets, passage_id="1"):
        path.write_text(standard_xml(brackets, passage_id), encoding="utf-8")
        return read_passages(path)[0]

    return read
