"""Against the recorded outputs of ROUGE-1.5.5."""

import json
import shutil

import pytest

from dialogentail.scorers.rouge import Settings
from dialogentail.scorers.rouge.tokens import Tokenizer, read_exceptions, read_stop_words

RUNS = [
    "tac",
    "tac_no_exceptions",
    "tac_l_su4",
    "keep_stopwords",
    "plain",
    "best_reference",
    "edge_stemmed",
    "edge_plain",
]


@pytest.fixture
def oracle(shared, monkeypatch):
    monkeypatch.chdir(shared / "oracles" / "rouge")
    return shared / "oracles" / "rouge"


@pytest.fixture
def recorded(oracle):
    return json.loads((oracle / "expected.json").read_text())


@pytest.fixture
def no_exceptions(oracle, tmp_path):
    shutil.copy(oracle / "tables" / "stopwords.txt", tmp_path / "smart_common_words.txt")
    return tmp_path


def rows(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


def test_no_recorded_run_is_left_out(recorded):
    assert list(recorded) == RUNS


@pytest.mark.parametrize("name", RUNS)
def test_every_number(name, recorded, no_exceptions, cli):
    run = recorded[name]
    data = ["-e", no_exceptions] if run["exceptions"] == "none" else []
    outcome = cli("rouge", *data, *run["flags"].split(), run["config"], "--json")
    assert json.loads(outcome.out)["systems"] == run["systems"]
    assert ("irregular forms are stemmed like other words" in outcome.err) == bool(data)


def test_the_printed_text(oracle, recorded, cli):
    outcome = cli("rouge", *recorded["tac"]["flags"].split(), "config.xml")
    assert (outcome.status, outcome.out, outcome.err) == (0, (oracle / "stdout_tac.txt").read_text(), "")


def test_every_stem(oracle, no_exceptions):
    words, *columns = zip(*rows(oracle / "stems.tsv")[1:], strict=True)
    for data_dir, stems in zip([None, no_exceptions], columns, strict=True):
        tokenizer = Tokenizer(Settings(stem=True, data_dir=data_dir))
        assert tokenizer.sentences(" ".join(words).encode()) == [list(stems)]


def test_the_package_holds_the_release_tables(oracle):
    assert read_exceptions(None) == dict(rows(oracle / "tables" / "wordnet_exceptions.tsv"))
    assert read_stop_words(None) == set((oracle / "tables" / "stopwords.txt").read_text().split())
