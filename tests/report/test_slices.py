import json
import subprocess
import sys

import pytest

from dialogentail import InputError, read_scores
from dialogentail.jobs.report import report_scores
from dialogentail.report import slices


def rows(count, broken, **fields):
    return [fields | {"reason": "loop" if number < broken else None} for number in range(count)]


def groups(*files, by, **keywords):
    return report_scores(*files, by=by, **keywords).to_dict()["slices"][0]["groups"]


def counted(*files, by):
    return [(group["value"], group["replies"]) for group in groups(*files, by=by)]


def test_worse_groups_lead_and_a_group_of_three_does_not(stored):
    path = stored([*rows(3, 3, plan="trial"), *rows(400, 20, plan="pro"), *rows(40, 12, plan="free"), {}])
    free, pro, trial, none = groups(path, by="plan")
    assert [each["value"] for each in (free, pro, trial, none)] == ["free", "pro", "trial", "(none)"]
    assert [each["worse"] for each in (free, pro, trial, none)] == [True, False, False, False]
    assert (free["broken_share"], free["reasons"]) == (0.3, {"loop": 12})
    assert free["interval"] == pytest.approx({"low": 0.1656, "high": 0.4653}, abs=1e-4)
    assert free["means"] == pytest.approx({"coherence": 0.66})
    assert str(report_scores(path, by="plan")).startswith(
        "35 of 444 replies broke (7.9%). Worse than the rest: plan free"
    )


def test_the_share_is_of_judged_replies(stored):
    unjudged = [{"plan": "a", "coherence": None}, {"plan": "b", "coherence": None, "response": ""}]
    a, b = groups(stored([*rows(4, 1, plan="a"), *unjudged]), by="plan")
    assert (a["replies"], a["judged"], a["broken_share"]) == (5, 4, 0.25)
    assert (b["empty"], b["broken_share"], b["interval"]) == (1, None, None)


def test_rows_of_one_conversation_count_as_one_wherever_they_stand(stored):
    mixed = [row for pair in zip(rows(40, 20, plan="a"), rows(40, 2, plan="b"), strict=True) for row in pair]
    assert groups(stored(mixed), by="plan")[0]["worse"]
    together = [row | {"conversation_id": "one"} if row["reason"] and row["plan"] == "a" else row for row in mixed]
    group = groups(stored(together), by="plan")[0]
    assert (group["conversations"], group["worse"]) == (21, False)


@pytest.mark.parametrize("name", ["scores.jsonl", "scores.csv", "scores.parquet"])
def test_fields_read_alike_from_any_format(stored, name):
    fields = [{"metadata": {"plan": plan}, "beta": True, "tier": 2, "system": "v1"} for plan in ("pro", "pro", "free")]
    path = stored(fields, name)
    for source in (path, read_scores(path)):
        assert counted(source, by="metadata.plan") == [("pro", 2), ("free", 1)]
        assert [counted(source, by=by) for by in ("beta", "tier", "system")] == [[("true", 3)], [("2", 3)], [("v1", 3)]]


def test_periods_are_in_utc_and_in_order_across_files(stored):
    late = stored([{"created": 1773100800}, {"created": 1773100800_000}], "a.jsonl")  # Tuesday the 10th, at midnight
    early = stored([{"timestamp": "2026-03-09T00:30:00+02:00"}, {"timestamp": "2026-03-09 08:15"}, {}], "b.csv")
    assert counted(late, early, by="day") == [("(none)", 1), ("2026-03-08", 1), ("2026-03-09", 1), ("2026-03-10", 2)]
    assert counted(late, early, by="week")[1:] == [("2026-03-02", 1), ("2026-03-09", 3)]
    assert counted(late.parent, by="hour")[1] == ("2026-03-08 22:00", 1)


def test_a_later_date_settles_whether_the_day_comes_first(stored):
    dates = [{"date": date} for date in ("3/4/2026", "4/4/2026", "2/4/2026", "13/4/2026")]
    assert counted(stored(dates), by="week") == [("2026-03-30", 3), ("2026-04-13", 1)]
    with pytest.raises(InputError, match="whether the day or the month comes first"):
        groups(stored(dates[:3]), by="day")


def test_language_is_the_rows_own_or_else_the_users(stored):
    asked = {"history": ["¿Dónde está mi pedido? Tenía que llegar el lunes."], "response": "That is not available."}
    english = {"history": ["Where is my order, and when will it come?"]}
    found = counted(stored([asked, asked, english, asked | {"language": "es-MX"}]), by="language")
    assert found == [("es", 2), ("en", 1), ("es-MX", 1)]


def test_long_prompts_that_differ_only_at_the_end_are_two_groups(stored):
    prompts = [{"system_prompt": "Be kind. " * 100 + ending} for ending in ("Sell.", "Sell.", "Help.")]
    assert [(len(name), count) for name, count in counted(stored(prompts), by="system_prompt")] == [(40, 2), (40, 1)]


def test_values_past_the_limit_are_counted_together(stored, monkeypatch):
    monkeypatch.setattr(slices, "MOST_GROUPS", 2)
    report = report_scores(stored([{"user": user} for user in "abcdea"]), by="user")
    assert list(report.groups[["value", "replies"]].itertuples(index=False)) == [("(others)", 3), ("a", 2), ("b", 1)]
    assert "after the first 2 are counted together" in str(report)


def test_ignored_reasons_are_not_counted(stored):
    path = stored([{"plan": "a", "reason": "loop"}, {"plan": "a", "reason": "drift"}])
    assert groups(path, by="plan", ignore_reasons="loop")[0]["reasons"] == {"drift": 1}


def test_a_stored_credential_reaches_no_output(stored, tmp_path):
    path = stored([{"reason": "loop", "headers": {"authorization": "Bearer made-up", "host": "shop"}}])
    report = report_scores(path, by="headers", output=tmp_path / "page.html")
    assert "made-up" not in json.dumps(report.to_dict()) + (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"by": "plna"}, "'plna', which no row has. Choose from plan, language, hour"),
        ({"by": "plan..x"}, "--by names 'plan..x', which is neither a column nor a path"),
        ({"by": "day"}, "no row with a time"),
        ({"output": "page.json"}, "ends in .html"),
        ({"ignore_reasons": "lop"}, "no reason named 'lop'"),
    ],
)
def test_bad_keywords_are_refused(stored, keywords, message):
    with pytest.raises(InputError, match=message):
        report_scores(stored([{"plan": "a"}]), **keywords)


def test_a_log_and_another_judges_scores_are_refused(stored, tmp_path):
    (tmp_path / "log.jsonl").write_text('{"history": ["Hi"], "response": "Hello."}\n')
    with pytest.raises(InputError, match=r"log\.jsonl: holds no scores"):
        report_scores(stored([{}]), tmp_path / "log.jsonl")
    with pytest.raises(InputError, match=r"other\.jsonl:1: the signatures of coherence differ"):
        report_scores(stored([{}]), stored([{}], "other.jsonl", "coherence|judge:b"))


def test_the_command_reads_a_pipe_and_loads_no_model(stored, tmp_path):
    program = "import sys; from dialogentail.cli import main; main(sys.argv[1:]); sys.exit('torch' in sys.modules)"
    words = ["report", "-", "--by", "plan,language", "--json", "--output", tmp_path / "page.html"]
    with stored(rows(4, 1, plan="a")).open() as scores:
        done = subprocess.run([sys.executable, "-c", program, *words], stdin=scores, capture_output=True, check=True)
    assert json.loads(done.stdout)["slices"][0]["groups"][0]["broken"] == 1
    assert (tmp_path / "page.html").is_file()
