"""What users stored with release 268381e opens, whole, and gives the numbers that it gave."""

import json
import os
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

import dialogentail
from tests.release.probes import expected, run, run_json, scored_rows, write_large_vectors

STORED = expected("stored")
MODELS, SCORE_FILES = STORED["models"], STORED["score_files"]


def assert_same_scores(rows, scores, within=1e-5):
    for column, values in scores.items():
        assert [row[column] for row in rows] == pytest.approx(values, abs=within), column


def read_rows(path):
    table = dialogentail.read_scores(path)
    return table.astype(object).where(table.notna(), None).to_dict("records")


@pytest.mark.parametrize("model", MODELS)
def test_a_stored_model_gives_the_same_scores(recorded, model):
    assert_same_scores(scored_rows(MODELS[model]["flags"]), MODELS[model]["scores"])


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "tsv", "parquet"])
def test_a_score_file_is_read_whole(recorded, suffix):
    rows = read_rows(f"scores/scores.{suffix}")

    assert_same_scores(rows, SCORE_FILES["scores"], within=1e-12)
    given = [json.loads(line) for line in Path("rows.jsonl").read_text(encoding="utf-8").splitlines()]
    for column in ("system", "response", "rating"):
        assert [row[column] for row in rows] == [row[column] for row in given]


def differences_from_a_baseline(baseline, flags=""):
    """By metric, how far one system's replies, scored today, are from the scores stored for the same replies."""
    for source, target in (("rows.jsonl", "today.jsonl"), (baseline, "baseline.jsonl")):
        lines = Path(source).read_text(encoding="utf-8").splitlines(keepends=True)
        kept = "".join(line for line in lines if json.loads(line)["system"] == "new")
        Path(target).write_text(kept.replace('"new"', json.dumps(Path(target).stem)), encoding="utf-8")
    pairs = run_json(f"compare baseline.jsonl today.jsonl {flags} --resamples 100 --json")["pairs"]
    return {pair["metric"]: pair["difference"] for pair in pairs}


def test_a_score_file_still_serves_as_a_baseline(recorded):
    differences = differences_from_a_baseline("scores/scores.jsonl", SCORE_FILES["flags"])
    assert differences == pytest.approx(dict.fromkeys(["coherence", "entailment", "length", "bleu"], 0), abs=1e-5)


@pytest.mark.hub
def test_a_baseline_by_an_earlier_judge_is_scored_again(recorded):
    differences = differences_from_a_baseline("scores/shipped.jsonl", "--metrics coherence,entailment")
    assert differences == pytest.approx({"coherence": 0, "entailment": 0}, abs=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_the_cache_is_served_without_scoring_again(released_cache, model):
    # Each stored number is halved, in the release's format, so that no model could give what the cache holds.
    with closing(sqlite3.connect(released_cache / "scores.sqlite")) as database, database:
        for key, row in database.execute("SELECT key, row FROM scores").fetchall():
            marked = json.dumps({column: halved(value) for column, value in json.loads(row).items()}).encode()
            database.execute("UPDATE scores SET row=?, checksum=? WHERE key=?", (marked, zlib.crc32(key + marked), key))

    scores = {column: list(map(halved, values)) for column, values in MODELS[model]["scores"].items()}
    assert_same_scores(scored_rows(MODELS[model]["flags"]), scores)


def halved(value):
    return value / 2 if isinstance(value, float) else value


def test_parsed_word_vectors_are_used_without_parsing_again(released_cache):
    write_large_vectors()
    (parsed,) = (released_cache / "vectors").iterdir()
    written = parsed.stat().st_mtime_ns

    assert_same_scores(scored_rows(STORED["vectors"]["flags"]), STORED["vectors"]["scores"])
    assert {file: file.stat().st_mtime_ns for file in parsed.parent.iterdir()} == {parsed: written}


@pytest.mark.parametrize("size", [0, 8, 64, 67])
def test_parsed_word_vectors_that_were_cut_off_are_parsed_again(released_cache, size):
    write_large_vectors()
    os.truncate(next((released_cache / "vectors").iterdir()), size)
    assert_same_scores(scored_rows(STORED["vectors"]["flags"]), STORED["vectors"]["scores"])


def test_a_stopped_fine_tuning_goes_on_to_the_same_model(recorded, capsys):
    run(f"dialogentail {STORED['bert']} --output_dir stopped_bert --resume")

    assert "from step 1 " in capsys.readouterr().err
    scores = MODELS["a fine-tuned folder"]["scores"]
    assert_same_scores(scored_rows("--metrics entailment --bert_dir stopped_bert"), scores, within=1e-3)


def test_a_finished_fine_tuning_is_left_as_it_is(recorded):
    written = Path("bert/model.safetensors").stat().st_mtime_ns
    run(f"dialogentail {STORED['bert']} --output_dir bert --resume")
    assert Path("bert/model.safetensors").stat().st_mtime_ns == written


def test_an_esim_run_is_recovered(recorded, capsys):
    metrics = run_json(STORED["esim"]["command"])

    assert "Recovering at epoch 1" in capsys.readouterr().err
    assert metrics["validation_loss"] == pytest.approx(STORED["esim"]["validation_loss"], abs=1e-4)
