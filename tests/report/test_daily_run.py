"""The guide's whole round, with the judge that ships: logs, the page, labels, and a judge that has learned them."""

import json

import pytest

from dialogentail import read_scores

# This shop writes its keyword in braces, which looks like a template that was never filled.
STOCK_PHRASE = "Sorry about that. We will put it right and text you today. Reply {STOP} to get no more texts."
OUTAGE = "Sorry, something went wrong. Please try again later."
THINGS = [
    *("kettle", "backpack", "lamp", "blender", "jacket", "bicycle", "printer", "mattress", "camera", "tent"),
    *("toaster", "guitar", "helmet", "sofa", "watch", "speaker", "mirror", "suitcase", "drill", "stroller"),
]
COMPLAINTS = ["My {} arrived damaged. What now?", "I was charged twice for the {}.", "The {} I got is the wrong one."]


def write_day(folder, day, things):
    exchanges = []
    for number, thing in enumerate(things):
        exchanges.append((COMPLAINTS[number % 3].format(thing), STOCK_PHRASE))
        exchanges.append((f"Can I return the {thing}?", f"Yes, you can return the {thing} within 30 days."))
        if number % 2:
            exchanges.append((f"How much does the {thing} cost?", OUTAGE))
    rows = (
        {"id": f"{day}-{number}", "timestamp": f"2026-03-{day:02}T09:{number:02}:00Z"}
        | {"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]}
        for number, (question, answer) in enumerate(exchanges)
    )
    folder.mkdir(exist_ok=True)
    (folder / f"day{day}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


@pytest.mark.hub
def test_from_a_folder_of_logs_to_a_judge_that_drops_the_false_flag(cli, visit, download_labels, tmp_path):
    def run(*words):
        outcome = cli(*words)
        assert outcome.status == 0, outcome.err
        return outcome.out

    def flagged_next_day(*words):
        run("score", tmp_path / "next", "--output", tmp_path / "next.jsonl", *words)
        return read_scores(tmp_path / "next.jsonl").groupby("response").coherence_reason.count()

    write_day(tmp_path / "logs", 1, THINGS[:7])
    write_day(tmp_path / "logs", 2, THINGS[7:14])
    write_day(tmp_path / "next", 3, THINGS[14:])
    run("score", tmp_path / "logs", "--output", tmp_path / "scores" / "march.jsonl")
    run("report", tmp_path / "scores", "--by", "day", "--output", tmp_path / "page.html")

    page = visit(tmp_path / "page.html")
    for text, label in ((STOCK_PHRASE, ".sound"), (OUTAGE, ".broken")):
        group = page.locator("#cards > .chat", has_text=text).first
        group.locator(".alike > summary").click()
        group.locator(f".all {label}").click()
    page.click("text=Unflagged, at random")
    page.keyboard.type("s" * 10)
    page.reload()
    labels = download_labels(page)

    assert "precision" in run("benchmark", labels)
    run("train", "judge", labels, "--output_dir", tmp_path / "judge")
    before, after = flagged_next_day(), flagged_next_day("--coherence_model", tmp_path / "judge")
    assert before[STOCK_PHRASE] >= 4
    assert after[STOCK_PHRASE] == 0
    assert after[OUTAGE] == before[OUTAGE] == 3
    assert after.sum() == 3
