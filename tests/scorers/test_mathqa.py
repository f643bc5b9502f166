import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.errors import InputError
from dialogentail.scorers.mathqa import Counts, evaluate, is_correct

GOLD = [
    {"id": 1, "answer": "C", "tags": ["closed"]},
    {"id": 2, "answer": "6 or 8", "tags": ["closed", "geometry"]},
    {"id": 3, "answer": "12", "tags": []},
    {"id": 4, "answer": "(3, 8)", "tags": ["geometry"]},
]
ERRORS = {
    "bad_record": "record ",
    "id_not_integer": "not an integer",
    "answer_not_string": "not a string",
    "top_level_not_list": "not a list",
    "invalid_json": "not valid JSON",
    "division_by_zero": "no question has the tag 'open'",
}


@pytest.fixture
def recorded(shared, monkeypatch):
    monkeypatch.chdir(shared / "oracles" / "mathqa")
    return json.loads((shared / "oracles" / "mathqa" / "expected.json").read_text(encoding="utf-8"))


def test_official_gives_every_recorded_output(recorded, cli):
    assert len(recorded["cases"]) == 22
    for name, case in recorded["cases"].items():
        command = ("mathqa", case["gold"], case["submission"], "--official")
        outcome = cli(*command)
        if case["exit_status"]:
            assert (outcome.status, outcome.out) == (2, ""), name
            assert ERRORS[case["error"]] in outcome.err
            assert case["gold" if name.startswith("gold") else "submission"] in outcome.err
        else:
            assert (outcome.status, outcome.out) == (0, case["scores_txt"]), name
            printed = json.loads(cli(*command, "--json").out)
            assert {key: printed[key] for key in case["scores"]} == case["scores"]
            assert (printed["counts"], printed["verdicts"]) == (case["counts"], case["verdicts"]), name


def test_official_gives_every_recorded_verdict(recorded):
    assert recorded["answer_pairs"]
    for pair in recorded["answer_pairs"]:
        if isinstance(pair["correct"], bool):
            assert is_correct(pair["gold"], pair["candidate"], official=True) == pair["correct"], pair
        else:
            with pytest.raises(InputError, match="crashes"):
                is_correct(pair["gold"], pair["candidate"], official=True)


def test_the_intended_answers_get_full_marks(recorded):
    assert set(evaluate("gold.json", "submissions/intended.json").scores.values()) == {1.0}


@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        ("C", ["C", "c"], ["D", "", "C."]),
        ("6 or 8", ["6", "8"], ["7", "6 or 8"]),
        (r"\(\frac { 5 } { 4 } \)", ["1.25", "5/4", "1 1/4", r"\frac{5}{4}"], ["5", "11/4", "5/0"]),
        (r"\(-\frac{7}{2}\)", ["-3.5", "-7/2", "7/-2", "-3 1/2"], ["3.5"]),
        (r"\(\frac{-7}{2}\)", ["-3.5"], ["3.5"]),
        (r"\(-1\frac{1}{2}\)", ["-1.5"], ["-.5", ".5"]),
        (r"\(\frac{2}{3}\)", ["2/3", ".667", ".66", "4 / 6"], [".65", "2/3/1"]),
        (r"\(\frac{1}{0}\)", [], ["1", "inf"]),
        ("12", ["12.009", "24/2", " 12 "], ["12.01", "11.99", "nan", "inf", "1e999999999"]),
        ("1", ["1.009"], ["1.01", "0.99"]),
        (".002", ["1/500", ".0021"], ["0", ".011", "-.007"]),
        ("0", ["0", "-0.0", "1e-17"], [".002"]),
        ("(3, 8) OR 3", ["3", "11/2"], ["8"]),
        (r"(\frac{1}{3}, 1/2)", [".4"], ["1/3", ".5"]),
        ("(3, inf)", ["99"], ["3", "inf"]),
        ("", [], ["", "0"]),
    ],
)
def test_default_rules(gold, right, wrong):
    assert [candidate for candidate in right + wrong if is_correct(gold, candidate)] == right


@given(st.integers(-999, 999), st.integers(1, 999))
def test_a_fraction_is_right_however_it_is_written(numerator, denominator):
    forms = [f"{numerator}/{denominator}", rf"\(\frac{{{numerator}}}{{{denominator}}}\)", str(numerator / denominator)]
    assert all(is_correct(gold, candidate) for gold in forms for candidate in forms)


def test_a_wrong_answer_costs_a_quarter_and_silence_nothing():
    results = evaluate(GOLD, [{"id": 1, "response": "c"}, {"id": 2, "answer": "8"}, {"id": 4, "response": "9"}])
    assert results.counts["all"] == Counts(correct=2, incorrect=1, abstained=1)
    assert list(results.scores.values()) == [0.5, 0.4375, 1.0, 1.0, None, None, 0.5, 0.375]
    assert "open_accuracy: nan\n" in results.to_text()


def test_slips_that_change_the_score_are_told(tmp_path, cli):
    (tmp_path / "gold.json").write_text(json.dumps([*GOLD, {"id": 5, "answer": "", "tags": []}]))
    answers = [(1, "C\n"), (3, "1"), (3, "12"), (9, "A")]
    (tmp_path / "run.json").write_text(json.dumps([{"id": n, "answer": answer} for n, answer in answers]))
    outcome = cli("mathqa", tmp_path / "gold.json", tmp_path / "run.json")
    assert outcome.out.startswith("accuracy: 0.2\n")
    assert [line[-3] for line in outcome.err.splitlines()] == ["3", "9", "5", "1"]


@pytest.mark.parametrize(
    ("gold", "submission", "message"),
    [
        ([], [], "no question"),
        ([{"id": 1, "answer": "C", "tags": "closed"}], [], 'record 1 has no list of "tags"'),
        (GOLD, ["C"], "record 1 is not an object"),
        (GOLD, [{"id": True, "answer": "C"}], "id true"),
        (GOLD, [{"id": float("inf"), "answer": "C"}], "not an integer"),
        (GOLD, [{"id": 1, "answer": "C"}, {"id": 2}], 'record 2 has no "answer"'),
        (GOLD, [{"id": 1, "answer": "C", "response": "D"}], "different"),
    ],
)
def test_bad_records_are_refused(gold, submission, message):
    with pytest.raises(InputError, match=message):
        evaluate(gold, submission)
