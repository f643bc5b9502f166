import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def package_files(root):
    files = (path for path in (root / "dialogentail").rglob("*") if path.is_file())
    return {path.relative_to(root) for path in files if "__pycache__" not in path.parts}


@pytest.mark.hub
def test_the_wheel_holds_every_file_and_scores_outside_the_checkout(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT / "dialogentail", source / "dialogentail", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    assert package_files(installed) == package_files(ROOT)

    # `-m` looks in the working folder first, so this runs the wheel's copy.
    command = [sys.executable, "-m", "dialogentail", "score", "demo", "--json"]
    scores = json.loads(subprocess.run(command, cwd=installed, check=True, capture_output=True).stdout)
    assert scores["count"] == 160
    assert all(0 < row["coherence"] < 1 for row in scores["rows"])
