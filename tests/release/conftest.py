import shutil

import pytest

from tests.release.probes import RECORDED


@pytest.fixture
def recorded(private_folders, tmp_path, monkeypatch):
    """Work inside a copy of the release's files, which name each other by relative paths."""
    copy = shutil.copytree(RECORDED, tmp_path / "recorded")
    monkeypatch.chdir(copy)
    return copy


@pytest.fixture
def released_cache(recorded, monkeypatch):
    monkeypatch.setenv("DIALOGENTAIL_CACHE", str(recorded / "cache"))
    return recorded / "cache"
