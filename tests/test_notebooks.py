import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOKS = ROOT / "notebooks"


@pytest.fixture
def run_notebook(tmp_path, monkeypatch):
    """Run a notebook in a scratch checkout, and return the outputs of all its cells."""
    checkout = tmp_path / "checkout"
    (checkout / "notebooks").mkdir(parents=True)
    (checkout / "data").symlink_to(ROOT / "data")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")  # TRL reports each trainer that is built

    def run(name, writes=("runs",)):
        notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
        NotebookClient(notebook, timeout=600).execute(cwd=checkout / "notebooks")
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        # %run shows a failed command without failing its cell.
        assert not [output for output in outputs if output.output_type == "error"]
        written = {path.name for path in [*checkout.iterdir(), *(checkout / "notebooks").iterdir()]}
        assert written == {"data", "notebooks", *writes}
        return outputs

    return run


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "checkout" / "runs"


def text_of(outputs):
    return "".join(output.get("text") or output["data"]["text/plain"] for output in outputs)


def count_images(outputs):
    return sum("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_stored_without_outputs(path):
    cells = nbformat.read(path, as_version=4).cells
    assert not [cell.id for cell in cells if cell.get("outputs") or cell.get("execution_count")]


@pytest.mark.hub
def test_replicate_the_paper(run_notebook, runs):
    outputs = run_notebook("replicate_the_paper")

    agreement = json.loads((runs / "paper" / "results.json").read_text(encoding="utf-8"))["agreement"]
    assert agreement["n"] == 160
    assert set(agreement["turn_level"]) == {"entailment", "semantic_distance"}
    assert count_images(outputs) == 2
    assert "Spearman with model-labelled ratings" in text_of(outputs[-1:])


@pytest.mark.hub
def test_synthesize_and_train(run_notebook, runs):
    outputs = run_notebook("synthesize_and_train")

    assert "Read 40 dialogues" in text_of(outputs)
    evaluated = (runs / "training" / "model" / "eval_results.txt").read_text().splitlines()
    held_out = (runs / "training" / "convai_nli_demo_ctx2_valid.jsonl").read_text(encoding="utf-8").splitlines()
    assert f"pairs = {len(held_out)}" in evaluated
    assert count_images(outputs) == 1
    assert re.search(r"Almost half an hour\. +0\.\d+", text_of(outputs[-1:]))


@pytest.mark.hub
def test_compare_two_chatbots(run_notebook, runs):
    outputs = run_notebook("compare_two_chatbots")

    verdict = re.search(r"new .*better than old", text_of(outputs))
    assert verdict
    assert verdict[0] in (runs / "comparison" / "report.html").read_text(encoding="utf-8")
    assert re.search(r"order-17:1 .* 0\.\d+", text_of(outputs[-1:]))


@pytest.mark.hub
def test_try_your_own_metric(run_notebook):
    outputs = run_notebook("try_your_own_metric", writes=())

    (comparison,) = (output for output in outputs if "better than old" in text_of([output]))
    assert "<b>Mean specificity</b>" in comparison["data"]["text/html"]
    assert re.search(r"specificity +spearman +-?0\.\d+", text_of(outputs))
    assert count_images(outputs) == 2


@pytest.mark.hub
def test_train_with_a_reward(run_notebook):
    outputs = run_notebook("train_with_a_reward")

    fitting, garbled, empty = json.loads(text_of([next(o for o in outputs if o.output_type == "execute_result")]))
    assert fitting > garbled >= empty == 0
    steps = [tuple(map(float, line.split())) for line in text_of(outputs[-1:]).splitlines()[-3:]]
    assert [step for step, _, _ in steps] == [1, 2, 3]
    assert all(0 < reward < 1 and gradient > 0 for _, reward, gradient in steps)
