import json
import pickle
import random
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.tiny_models import WORDS

SYSTEMS = ["THRED", "HRED", "Seq2Seq", "TA-Seq2Seq"]


@dataclass
class PaperFiles:
    responses: Path
    judgments: Path


@pytest.fixture(scope="session")
def paper_files(tmp_path_factory):
    """Twelve samples in the 2019 layout, and their ratings in shuffled order."""
    folder, draw = tmp_path_factory.mktemp("paper_files"), random.Random(0)

    def sentence():
        return " ".join(draw.sample(WORDS, draw.randint(2, 8)))

    blocks = [[f"{sentence()}\t{sentence()}", sentence(), *(sentence() for _ in SYSTEMS)] for _ in range(12)]
    blocks[0][-1] = "i do not know"
    ratings = [(system, index, draw.randint(0, 12) / 4) for system in SYSTEMS for index in range(1, 13)]
    draw.shuffle(ratings)
    files = PaperFiles(folder / "mine.txt", folder / "mine.pkl")
    files.responses.write_text("".join(f"{line}\n" for block in blocks for line in block))
    files.judgments.write_bytes(pickle.dumps(ratings))
    return files


@pytest.fixture
def rows_file(tmp_path):
    """Writes (system, response, rating) rows as JSON lines, each row a conversation of its own."""

    def write(rows, name="rows.jsonl"):
        records = (
            {"history": [f"question {number}"], "system": system, "response": response, "rating": rating}
            for number, (system, response, rating) in enumerate(rows)
        )
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return tmp_path / name

    return write


@pytest.fixture
def evaluate(cli, tmp_path, monkeypatch):
    """The main command, run in an empty folder with few resamples. The outcome gains `results` and `files`."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        outcome = cli("--resamples", 40, *words)
        folder = tmp_path / "plots"
        outcome.files = {path.name for path in folder.glob("*")}
        outcome.results = json.loads((folder / "results.json").read_text()) if outcome.status == 0 else None
        return outcome

    return run


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes most of a small run's time."""
    monkeypatch.setattr("dialogentail.jobs.evaluate.Gallery", lambda *_: [])
