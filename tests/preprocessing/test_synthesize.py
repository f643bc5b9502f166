import json
import os
import subprocess
import sys
from collections import Counter

import pytest

from dialogentail.dialogue import LABELS
from dialogentail.logs.nli import read_nli_pairs

HEADER = (
    "index promptID pairID genre sentence1_binary_parse sentence2_binary_parse sentence1_parse sentence2_parse "
    "sentence1 sentence2 label1 gold_label"
)


@pytest.fixture
def chats(tmp_path):
    lines = [
        f"{turn + 1} d{number} asks , {turn} times ?\td{number} answers , {turn} times .\n"
        for number in range(20)
        for turn in range(3)
    ]
    path = tmp_path / "chats.txt"
    path.write_text("".join(lines))
    return path


@pytest.fixture
def mnli(tmp_path):
    rows = [f"{label}\tThe Cat, number {n}.\tIt's {label.title()}!\n" for label in LABELS for n in range(10)]
    path = tmp_path / "mnli.tsv"
    path.write_text("gold_label\tsentence1\tsentence2\n" + "".join(rows))
    return path


@pytest.fixture
def dnli(tmp_path):
    labels = ["positive", "neutral", "negative"] * 5
    rows = [{"id": n, "label": label, "sentence1": "i am .", "sentence2": f"{n} ."} for n, label in enumerate(labels)]
    path = tmp_path / "dnli.jsonl"
    path.write_text(json.dumps(rows))
    return path


def test_both_layouts_hold_the_same_shuffled_pairs_and_the_counts_are_printed(cli, chats):
    outcome = cli("synthesize", chats)
    tsv = chats.with_name("convai_nli_chats_ctx2.tsv")
    header, first = (line.split("\t") for line in tsv.read_text().splitlines()[:2])
    assert (header, first[3:8]) == (HEADER.split(), ["dialogue", "()", "()", "()", "()"])
    record = json.loads(tsv.with_suffix(".jsonl").read_text().splitlines()[0])
    assert list(record) == ["pairID", "genre", "gold_label", "sentence1", "sentence2"]

    pairs = read_nli_pairs(tsv)
    assert pairs == read_nli_pairs(tsv.with_suffix(".jsonl"))
    assert len({pair.id for pair in pairs}) == len(pairs)
    assert len({pair.premise.split()[0] for pair in pairs[:15]}) > 5
    printed = {line.split()[0]: int(line.split()[1]) for line in outcome.out.splitlines()[1:]}
    assert printed == Counter(pair.label for pair in pairs)
    assert printed["entailment"] == 20 * 4


def test_the_same_seed_gives_the_same_bytes_in_another_process(cli, chats, mnli, tmp_path):
    def written(folder):
        return {path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()}

    flags = [chats, "--mnli_file", mnli, "--split", "0.2", "--output_dir"]
    cli("synthesize", *flags, tmp_path / "here", "--seed", "7")
    cli("synthesize", *flags, tmp_path / "other", "--seed", "8")
    command = [sys.executable, "-m", "dialogentail.preprocessing.convai_to_nli", *flags, tmp_path / "there", "--seed=7"]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": "1"})
    assert written("here") == written("there") != written("other")


def test_other_data_mixes_in_by_label_count_and_in_the_dialogues_style(cli, chats, mnli, dnli):
    mnli_flags = ["--mnli_file", mnli, "--mnli_entailments", 1, "--mnli_neutrals", 2]
    dnli_flags = ["--dnli_file", dnli, "--dnli_positives", 3, "--dnli_neutrals", 0, "--dnli_negatives", 4]
    outcome = cli("synthesize", chats, "-s", 3, *mnli_flags, *dnli_flags)
    assert "has 10 contradiction pairs, fewer than the 180000 asked for" in outcome.err
    mixed = [
        pair for pair in read_nli_pairs(chats.with_name("convai_nli_chats_ctx3_MDnli.tsv")) if pair.genre != "dialogue"
    ]
    assert Counter((pair.genre, pair.label) for pair in mixed) == {
        ("mnli", "entailment"): 1,
        ("mnli", "neutral"): 2,
        ("mnli", "contradiction"): 10,
        ("dnli", "entailment"): 3,
        ("dnli", "contradiction"): 4,
    }
    assert ("the cat , number 0 .", "it's contradiction !") in {(pair.premise, pair.hypothesis) for pair in mixed}


def test_a_split_keeps_each_dialogue_and_its_copies_on_one_side(cli, chats, dnli, tmp_path):
    copies = tmp_path / "copies.txt"
    copies.write_text(chats.read_text().replace(" ,", ""))
    outcome = cli("synthesize", chats, copies, "--split", "0.25", "--dnli_file", dnli, "--json")
    stem = tmp_path / "convai_nli_chats_and_1_more_ctx2_dnli"
    assert list(json.loads(outcome.out)) == [f"{stem}_train.tsv", f"{stem}_valid.tsv"]
    train, valid = ({pair.premise.split()[0] for pair in read_nli_pairs(path)} for path in json.loads(outcome.out))
    assert (len(valid), "i" in train) == (5, True)
    assert train - {"i"} == {f"d{number}" for number in range(20)} - valid


def test_exclude_drops_the_whole_of_a_dialogue_that_shares_a_turn(cli, chats):
    with chats.open("a") as file:
        file.write("1 leaked opening\thonestly , i am so nervous that i cannot eat .\n2 leaked\tleaked too\n")
    outcome = cli("synthesize", chats, "--exclude", "demo")
    assert "Dropped 1 that share a turn with demo" in outcome.err
    assert "leaked" not in chats.with_name("convai_nli_chats_ctx2.tsv").read_text()


def test_a_named_corpus_is_written_to_the_working_folder(cli, public_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts = json.loads(cli("synthesize", "convai2", "--json").out)
    assert counts["convai_nli_convai2_ctx2.tsv"]["entailment"] == 2 * 7801 - 2 * 1000


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", [], "no dialogue is left"),
        ("1 hi\thello\n", ["--split", "0.5"], "one dialogue cannot be split"),
        ("1 hi\thello\n", ["--split", "1"], "above 0 and below 1"),
        ("1 hi\thello\n", ["--prob_dull_samples", "33"], "a number from 0 to 1"),
        ("1 hi\thello\n", ["--context_size", "0"], "above 0"),
        ("1 hi\thello\n", ["--exclude", "grade"], "no rated set named 'grade'"),
        ("1 hi\thello\n", ["--mnli_file", "absent.tsv"], "absent.tsv: cannot be read"),
        ("1 hi\thello\n", ["--mnli_neutrals", "5"], "--mnli_neutrals needs --mnli_file"),
        ("1 hi\thello\nhow are you\n", [], "in.txt:2: the line has no number"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, tmp_path, content, flags, message):
    (tmp_path / "in.txt").write_text(content)
    outcome = cli("synthesize", tmp_path / "in.txt", *flags)
    assert outcome.status == 2
    assert message in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["in.txt"]
