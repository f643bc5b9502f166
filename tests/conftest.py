import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from dialogentail.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"

os.environ["DIALOGENTAIL_DATA_OFFLINE"] = "1"
# The models here are tiny, and tests run in parallel: more threads would only contend.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")

pytest_plugins = ["tests.tiny_models"]


@pytest.fixture(autouse=True)
def private_folders(tmp_path_factory, monkeypatch):
    """Keep every test out of the user's data and cache folders."""
    monkeypatch.setenv("DIALOGENTAIL_DATA", str(tmp_path_factory.mktemp("data")))
    monkeypatch.setenv("DIALOGENTAIL_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and recorded outputs beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the public data and recorded outputs in ../shared")
    return SHARED


@pytest.fixture
def public_data(shared, private_folders, monkeypatch):
    """Make the named data sets available without a download."""
    monkeypatch.setenv("DIALOGENTAIL_DATA", str(shared / "data"))
    return shared / "data"


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: ``cli("score", path)``."""

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
