"""Runs the commands of docs/ci.md in order, then its workflow's step."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

ROOT = Path(__file__).parents[1]
GUIDE = (ROOT / "docs" / "ci.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, flags=re.MULTILINE | re.DOTALL)


@pytest.mark.hub
def test_the_guide_leads_to_a_failing_pull_request(cli, tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    for line in (line for block in blocks("sh") for line in block.splitlines()):
        program, *words = shlex.split(line, comments=True)
        outcome = cli(*words)
        assert (program, outcome.status) == ("dialogentail", line.endswith("# exits 1")), f"{line}\n{outcome.err}"

    Path("report.html").unlink()
    *_, gate, upload = yaml.safe_load(*blocks("yaml"))["jobs"]["gate"]["steps"]
    script = f'dialogentail() {{ {shlex.quote(sys.executable)} -m dialogentail "$@"; }}; {gate["run"]}'
    step = subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=os.environ | {"GITHUB_STEP_SUMMARY": "run.md"})
    assert step.returncode == 1
    assert "pull_request is worse than baseline" in Path("run.md").read_text(encoding="utf-8")
    assert all(Path(name).is_file() for name in upload["with"]["path"].split())
    failed = [case.get("name") for case in ElementTree.parse("gates.xml").iterfind(".//testcase[failure]")]
    assert {"pull_request: regression coherence", "pull_request: empty"} <= set(failed)
