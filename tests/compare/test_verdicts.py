"""The releases in ../shared/cases/verdicts, through the command line."""

import json

import pytest

GATE = "--fail_on_regression"


@pytest.fixture(autouse=True)
def _among_the_cases(shared, monkeypatch):
    monkeypatch.chdir(shared / "cases" / "verdicts")


@pytest.mark.parametrize(
    ("command", "failed"),
    [
        ("score mostly_empty.jsonl --fail_under rouge_l=0.5", "empty"),
        ("score unanswered.jsonl --fail_under length=1", "empty"),
        (f"compare old.jsonl mostly_empty.jsonl --metrics rouge_l {GATE}", "empty"),
        (f"compare old.jsonl unanswered.jsonl --metrics rouge_l {GATE}", "empty"),
        (f"compare old.jsonl few_shared.jsonl --metrics rouge_l {GATE}", "regression"),
        (f"compare old.jsonl cut.jsonl --metrics rouge_l {GATE}", "coverage"),
        (f"compare c_old.jsonl c_new.jsonl --metrics rouge_l {GATE}", "regression"),
        (f"compare c_old.jsonl c_new_better.jsonl --metrics rouge_l {GATE}", "regression"),
        (f"compare tiny.csv --metrics m {GATE}", "regression"),
        ("score ru.jsonl --fail_under rouge_l=0.7", "minimum"),
        *(
            pytest.param(command, failed, marks=pytest.mark.hub)
            for command, failed in [
                (f"compare v1_answers.jsonl v2_stalls.jsonl {GATE}", "regression"),
                (f"compare v1_answers.jsonl v3_empty.jsonl {GATE}", "empty"),
                (f"compare v1_answers.jsonl v6_loop.jsonl {GATE}", "regression"),
                (f"compare v1_answers.jsonl v5_long.jsonl {GATE} --min_drop 0.1", None),
                ("score two_systems.jsonl --fail_under coherence=0.5 --by_system", "minimum"),
            ]
        ),
    ],
)
def test_a_release_gets_its_verdict(cli, command, failed):
    outcome = cli(*command.split(), "--json")
    assert outcome.status == bool(failed), outcome.err
    result = json.loads(outcome.out)
    if failed:
        assert failed in [gate["kind"] for gate in result["gates"] if gate["outcome"] == "failed"]
    else:
        assert result["breakdowns"]["worst"] == []


@pytest.mark.parametrize("job", ["score", "compare"])
def test_odd_names_stay_text(cli, tmp_path, job):
    files = ["--report", tmp_path / "r.html", "--junit", tmp_path / "j.xml"]
    outcome = cli(job, "names.jsonl", "--metrics", "rouge_l", "--max_empty", 0, "--by_system", *files)
    assert outcome.status == 0, outcome.err
    shown = outcome.out + outcome.err + (tmp_path / "j.xml").read_text(encoding="utf-8")
    assert not {"\x1b", "\x07", "\u202e"} & set(shown)
    assert all(name in outcome.out for name in (r"\x1b[31mred", "../../up/模型", "<b>x</b></script>"))
    assert "<script>alert" not in (tmp_path / "r.html").read_text(encoding="utf-8")
