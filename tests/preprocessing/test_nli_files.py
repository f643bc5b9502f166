import gzip
import io
import json
import logging
import tarfile
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.dialogue import LABELS, NliPair
from dialogentail.errors import InputError
from dialogentail.logs.nli import read_nli_pairs, write_nli_pairs

TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from('"\t\n\r\\'), max_size=12)


def record(premise, label="neutral"):
    return json.dumps({"sentence1": premise, "sentence2": "b", "gold_label": label}) + "\n"


def archive(path, members):
    with tarfile.open(path, "w:gz") as tar:
        for name, text in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(text)
            tar.addfile(info, io.BytesIO(text.encode()))
    return path


@given(rows=st.lists(st.tuples(TEXT, TEXT, st.sampled_from(LABELS)), max_size=5))
def test_any_text_comes_back_but_for_its_white_space(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("pairs")
    write_nli_pairs([NliPair(*row) for row in rows], folder / "a.tsv", folder / "a.jsonl")
    for path in (folder / "a.tsv", folder / "a.jsonl"):
        read = [(pair.premise.split(), pair.hypothesis.split(), pair.label) for pair in read_nli_pairs(path)]
        assert read == [(premise.split(), hypothesis.split(), label) for premise, hypothesis, label in rows]


@pytest.mark.parametrize(
    "text",
    [
        'label\thyp\tprem\nneutral\tb\t"a, ""quoted"""\n',
        'Premise,Hypothesis,Gold Label\n"a, ""quoted""",b,Neutral\n',
        'gold_label\tsentence1\tsentence2\nneutral\ta, "quoted"\tb\n',
        'label\tgold_label\tsentence1_binary_parse\tsentence1\tsentence2\nentailment\tneutral\t()\ta, "quoted"\tb\n',
        record('a, "quoted"'),
    ],
)
def test_columns_are_found_by_name(tmp_path, text):
    (tmp_path / "pairs.gz").write_bytes(gzip.compress(text.encode()))
    assert read_nli_pairs(tmp_path / "pairs.gz") == [NliPair('a, "quoted"', "b", "neutral")]


def test_an_unclosed_quotation_mark_does_not_swallow_rows(tmp_path):
    (tmp_path / "a.tsv").write_text('sentence1\tsentence2\tgold_label\n"Go\tb\tneutral\nhome," he said\tb\tneutral\n')
    assert [pair.premise for pair in read_nli_pairs(tmp_path / "a.tsv")] == ['"Go', 'home," he said']


def test_rows_with_no_majority_are_skipped_and_counted(tmp_path, caplog):
    (tmp_path / "snli.jsonl").write_text(record("a", "-") + record("b") + record("c", "-"))
    with caplog.at_level(logging.INFO, "dialogentail"):
        assert [pair.premise for pair in read_nli_pairs(tmp_path / "snli.jsonl")] == ["b"]
    assert "skipped 2 rows" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (record("a") + record("b", "maybe"), ":2: 'maybe' is not a label"),
        (record("a", 0), ":1: the label is 0, not text"),
        (record(None), ":1: the premise is None, not text"),
        (record("a") + "\n[1]\n", ":3: there is no premise"),
        ("sentence1\tsentence2\na\tb\n", ":2: there is no label"),
        ("index\tsentence1_binary_parse\tsentence1\tsentence2\n0\t()\ta\n", ":2: the header has 4 cells, this row 3"),
        ("one line of prose\n", ":1: no column holds hypotheses"),
    ],
)
def test_a_bad_row_names_its_line(tmp_path, text, message):
    (tmp_path / "pairs").write_text(text)
    with pytest.raises(InputError, match=message):
        read_nli_pairs(tmp_path / "pairs")


def test_an_archives_members_are_found_by_name(tmp_path):
    members = {
        "train_and_dev/README": "Pairs.",
        "train_and_dev/._convai_nli_train_v1.3.jsonl": "\0",
        "train_and_dev/convai_nli_valid_v1.3.jsonl": record("held out"),
        "train_and_dev/convai_nli_train_v1.3.jsonl": record("learnt"),
    }
    path = archive(tmp_path / "all.tar.gz", members)
    assert [read_nli_pairs(path, split)[0].premise for split in ("train", "validation")] == ["learnt", "held out"]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"valid.jsonl": record("a")}, "no file named for train"),
        ({"a/train.jsonl": record("a"), "b/train.jsonl": record("b")}, "several train files"),
        ({"train.jsonl": record("a", "maybe")}, "all.tar.gz/train.jsonl:1: 'maybe'"),
    ],
)
def test_a_fault_in_an_archive_is_named(tmp_path, members, message):
    with pytest.raises(InputError, match=message):
        read_nli_pairs(archive(tmp_path / "all.tar.gz", members))


def test_the_multinli_sample(shared):
    pairs = read_nli_pairs(shared / "data/nli/taxinli10k.tsv")
    assert Counter(pair.label for pair in pairs) == {"entailment": 3495, "neutral": 3201, "contradiction": 3375}
