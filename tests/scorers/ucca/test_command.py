import json
import subprocess
import sys

import pytest

from tests.scorers.ucca.brackets import standard_xml

SANG = "[H [A Mia] [P sang]]"


@pytest.fixture
def folders(write, tmp_path):
    """Two passages, whose file names do not pair them."""
    write("guess/x.xml", standard_xml("[H [A Tom] [F is] [P tired]]", "2"))
    write("guess/y.xml", standard_xml(SANG, "1"))
    write("ref/1.xml", standard_xml(SANG, "1"))
    write("ref/2.xml", standard_xml("[H [A Tom] [F is] [S tired]]", "2"))
    return tmp_path / "guess", tmp_path / "ref"


def test_report_with_errors(cli, folders):
    out = cli("ucca", *folders, "--errors").out
    assert "      1  P            S\n" in out
    assert "Evaluation type: (labeled)\n\nRegular edges:\nPrecision: 0.857 (6/7)\n" in out
    assert out.endswith("Average labeled F1 score: 0.857\n")


def test_json(cli, folders, write):
    tags = write("tags.json", json.dumps({"1": ["PROPN", "VERB"], "2": ["PROPN", "AUX", "ADJ"]}))
    result = json.loads(cli("ucca", *folders, "--json", "--constructions", "mwe,pred_adjs", "--pos-tags", tags).out)
    assert list(result) == ["labeled", "unlabeled", "weak_labeled"]
    assert list(result["labeled"]) == ["primary", "remote", "implicit", "mwe", "pred_adjs"]
    assert result["labeled"]["pred_adjs"] == {
        **dict.fromkeys(["p", "r", "f1", "num_matches"], 0),
        **dict.fromkeys(["num_guessed", "num_ref", "num_only_guessed", "num_only_ref"], 1),
        "errors": [],
    }
    assert ["P", "S", 1] in result["labeled"]["primary"]["errors"]


def test_table(cli, folders):
    lines = cli("ucca", *folders, "--as-table", "--eval_type", "weak_labeled").out.splitlines()
    assert len(lines) == 5
    assert lines[2].split() == ["weak_labeled", "primary", "1.000", "1.000", "1.000", "7", "7", "7"]


def test_other_files_in_a_folder_are_skipped_with_a_notice(cli, folders, write):
    write("ref/README.md", "A corpus.")
    outcome = cli("ucca", *folders)
    assert outcome.status == 0
    assert "skipped 1 of 3 entries, such as README.md" in outcome.err


@pytest.mark.parametrize(
    ("name", "passage_id", "message"),
    [
        ("ref/3.xml", "3", "3.xml: passage 3 of the reference has no counterpart"),
        ("guess/z.xml", "3", "z.xml: passage 3 is not in the reference"),
        ("guess/z.xml", "1", "z.xml: passage 1 was already read from"),
        ("guess/x.xml", "2", "x.xml: passage 2 has 2 tokens and its reference"),
    ],
)
def test_passages_that_do_not_pair(cli, folders, write, name, passage_id, message):
    write(name, standard_xml(SANG, passage_id))
    outcome = cli("ucca", *folders)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_missing_and_empty_folders(cli, folders, tmp_path):
    assert "no such file or folder" in cli("ucca", tmp_path / "absent", folders[1]).err
    assert "holds no .xml, .conll or .sdp file" in cli("ucca", tmp_path, folders[1]).err


def test_loads_neither_torch_nor_spacy(folders):
    script = "import sys; from dialogentail.cli import main; main(); print({'torch', 'spacy'} & set(sys.modules))"
    command = [sys.executable, "-c", script, "ucca", *folders, "--constructions", "categories", "expletives"]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert out.endswith("F1 score: 0.857\nset()\n")
