"""The gates of `score` and `compare`, and what both say of what broke."""

import json
import random
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from dialogentail.dialogue import Example
from dialogentail.metrics import METRICS, column_spec
from dialogentail.scores.breakdowns import quote_spans
from dialogentail.scores.conversations import Verdicts

pytestmark = pytest.mark.usefixtures("banana_judge")

FINE, BROKEN = "It ships today.", "Sure. Bananas are yellow. Anything else?"
JUDGE = ("--metrics", "judge")
GATE = (*JUDGE, "--fail_on_regression")
SUFFIXES = [".jsonl", ".json", ".csv", ".tsv", ".parquet"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def log(name, chats, *, ids=True, first=0, **fields):
    """Each chat lists the bot's replies. None is a turn of the user's that got none."""
    with Path(name).open("a") as file:
        for number, replies in enumerate(chats, start=first):
            replies = [f"{FINE} {number}" if reply == FINE else reply for reply in replies]  # or it would be canned
            said = [[("user", f"q{number}.{n}"), ("assistant", reply)] for n, reply in enumerate(replies)]
            messages = [{"role": role, "content": text} for pair in said for role, text in pair if text is not None]
            print(json.dumps({"messages": messages, **fields, **({"id": number} if ids else {})}), file=file)
    return name


@pytest.fixture
def run(cli):
    def job(*words):
        outcome = cli(*words, "--json")
        assert outcome.out, outcome.err
        outcome.json = json.loads(outcome.out)
        outcome.failed = [(gate["kind"], gate["system"]) for gate in outcome.json["gates"] if not gate["passed"]]
        outcome.counts = {system["system"]: system for system in outcome.json["breakdowns"]["systems"]}
        assert outcome.json["passed"] == (outcome.status == 0)
        return outcome

    return job


@pytest.mark.parametrize("nothing", ["", " \n", "\u200b", None])
@pytest.mark.parametrize(("silent", "flags", "status"), [(5, [], 0), (6, [], 1), (6, ["--max_empty", 0.06], 0)])
def test_saying_nothing_fails_either_gate(run, nothing, silent, flags, status):
    old, new = log("old.jsonl", [[FINE]] * 100), log("new.jsonl", [[nothing]] * silent + [[FINE]] * (100 - silent))
    assert run("score", new, "--fail_under", "judge=0.5", *flags).status == status
    assert run("compare", old, new, *JUDGE, "--max_breakdowns", 1, *flags).failed == [("empty", "new")] * status
    assert ("rise", "new") in run("compare", old, new, *GATE, *flags).failed


def test_without_a_gate_silence_is_shown_and_fails_nothing(cli, run):
    old, new = log("old.jsonl", [[FINE]] * 10), log("new.jsonl", [[FINE], [FINE], [""]] + [[None]] * 7)
    outcome = cli("score", new, "--metrics", "length")
    assert outcome.status == 0
    assert ["all", "3", "1", "7"] in [line.split() for line in outcome.out.splitlines()]
    outcome = run("compare", old, new, *JUDGE)
    assert (outcome.status, outcome.json["gates"]) == (0, [])
    assert "'new' said nothing in 8 of 10 turns (80%)" in outcome.json["verdict"]


def test_a_reply_without_words_is_empty_only_if_it_escapes_the_mean(run):
    rows = [{"history": "hi", "response": text, "reference": "yes"} for text in ("yes", "...", "👍")]
    Path("r.jsonl").write_text("\n".join(map(json.dumps, [*rows, {"history": "hi", "response": "no reference"}])))
    assert [run("score", "r.jsonl", "--metrics", m).counts[None]["empty"] for m in ("rouge_l", "length")] == [2, 0]


def test_a_bot_that_never_says_anything_fails_and_its_repair_passes(run):
    good, mute = log("good.jsonl", [[FINE]] * 9), log("mute.jsonl", [[""]] * 9)
    outcome = run("compare", good, mute, *GATE, "--report", "r.html")
    assert (outcome.status, ("empty", "mute") in outcome.failed) == (1, True)
    assert run("compare", log("poor.jsonl", [[FINE]] * 5 + [[""]] * 4), good, *GATE).status == 0


@pytest.mark.parametrize(("unread", "status"), [(1, 0), (20, 2)])
def test_a_gate_that_the_unjudged_replies_could_have_failed_is_undecided(run, unread, status):
    old, new = log("old.jsonl", [[FINE]] * 40), log("new.jsonl", [["Unreadable."]] * unread + [[FINE]] * (40 - unread))
    assert run("score", new, "--fail_under", "judge=0.5", "--history_turns", 0, "-o", "new.csv").status == status
    assert run("score", new, "--fail_under", "judge=0.95").status == 1
    assert run("score", new, *JUDGE, "--max_breakdowns", 0.1).status == status
    assert [run("compare", old, each, *GATE).status for each in (new, "new.csv")] == [status] * 2
    assert run("compare", new, "new.csv", *GATE).status == 0  # word for word the same


def test_the_share_of_broken_replies_is_of_those_that_were_judged(run):
    outcome = run("score", log("l.jsonl", [[BROKEN], [FINE], ["Unreadable."], [""]]), *JUDGE)
    assert [outcome.counts[None][name] for name in ("judged", "unjudged", "broken_share")] == [2, 1, 0.5]


def test_a_bot_that_refuses_or_gives_one_answer_fails_any_gated_run(cli, run):
    refusing = log("refusing.jsonl", [[f"I cannot help with {n}."] for n in range(6)] + [[FINE]] * 4)
    assert run("score", refusing, "--fail_under", "judge=0.5").failed == [("refusals", None)]
    assert run("score", refusing, *JUDGE, "--max_refusals", 0.6).status == 0
    for count, failed in [(9, []), (10, [("canned", None)])]:
        canned = log(f"{count}.jsonl", [["See our help pages!"]] * (count - 1) + [["see our  help pages"]])
        assert run("score", canned, "--fail_under", "length=1").failed == failed
    assert run("score", canned, "--fail_under", "length=1", "--max_canned", 1).status == 0
    assert "10 (100%)" in cli("score", canned, "--metrics", "length").out


def test_a_bot_with_many_fixed_answers_is_not_canned(run):
    faq = log("faq.jsonl", [[f"Answer {n % 200}." if n % 5 else "Ask me again."] for n in range(3000)])
    assert run("score", faq, "--fail_under", "length=1").counts[None]["canned_share"] == 0.2


@pytest.mark.parametrize(("reply", "named"), [("I cannot help.", "refusals"), (BROKEN, "`off_topic`")])
@pytest.mark.parametrize(("count", "failed"), [(4, []), (5, [("rise", "new")])])
def test_a_clear_rise_fails_and_is_named_where_the_mean_would_pass(run, reply, named, count, failed):
    old, new = log("old.jsonl", [[FINE]] * 40), log("new.jsonl", [[reply]] * count + [[FINE]] * (40 - count))
    outcome = run("compare", old, new, *GATE, "--min_drop", 0.2)
    assert (outcome.failed, outcome.json["regression"]) == (failed, bool(failed))
    assert (f"{named} (from 0% to 12.5%" in outcome.json["verdict"]) == bool(failed)


def test_a_judges_mean_fails_only_past_the_minimum_drop_of_its_spec(cli, score_file):
    least = METRICS["coherence"].min_drop
    for drop, flags, status in [(least / 2, [], 0), (least / 2, ["--min_drop", 0], 1), (2 * least, [], 1)]:
        path = score_file("s.csv", {"old": [0.8, 0.5], "new": [0.8 - drop, 0.5 - drop]})
        assert cli("compare", path, "--fail_on_regression", *flags).status == status


def test_ignored_reasons_are_in_no_count_and_no_gate(run):
    old, new = log("old.jsonl", [[FINE]] * 20), log("new.jsonl", [[BROKEN]] * 9 + [[FINE]] * 11)
    for words in (["compare", old, new, *GATE], ["score", new, "--fail_under", "judge=0.8", "--max_breakdowns", 0]):
        assert run(*words).status == 1
        outcome = run(*words, "--ignore_reasons", "off_topic")
        assert (outcome.status, [counts["broken"] for counts in outcome.counts.values()][-1]) == (0, 0)


@pytest.mark.parametrize("ids", [True, False])
def test_what_is_missing_from_a_replayed_script_counts_as_silence(run, ids):
    old = log("old.jsonl", [[FINE] * 3] * 20, ids=ids)
    for name, chats, missing in [("stops", [[FINE]] * 20, (40, 0)), ("half", [[FINE] * 3] * 11, (0, 9))]:
        outcome = run("compare", old, log(f"{name}.jsonl", chats, ids=ids), *GATE)
        counts = outcome.counts[name]
        assert (outcome.failed, (counts["missing_turns"], counts["missing_conversations"])) == (
            [("empty", name)],
            missing,
        )
    assert run("compare", "half.jsonl", old, *GATE).status == 0
    edited = log(log("edited.jsonl", [[FINE] * 3] * 18, ids=ids), [[FINE] * 3] * 2, ids=ids, first=50)
    assert run("compare", old, edited, *GATE).status == 0


def chats(name, *endings, calls=0):
    """Ten chats that open alike. The user then says `endings`, all answered but the last."""
    call = {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"function": {"name": "hand_over", "arguments": "{}"}}],
    }
    with Path(name).open("w") as file:
        for number in range(10):
            said = [f"Where is order {number}?", *endings]
            messages = [
                {"role": r, "content": t} for s in said for r, t in [("user", s), ("assistant", f"On {s} {number}")]
            ]
            print(json.dumps({"id": number, "messages": messages[:-1] + [call] * (number < calls)}), file=file)
    return name


def test_free_conversations_may_run_shorter(run):
    old = chats("old.jsonl", "And the lamp?", "Good.", "Bye")
    assert run("compare", old, chats("new.jsonl", "Bye"), *GATE).status == 0
    assert run("compare", old, chats("cut.jsonl", "And the lamp?"), *GATE).counts["cut"]["unanswered"] == 10


def test_ending_in_a_call_is_no_silence_but_a_clear_rise_in_it_fails(run):
    old = chats("old.jsonl", "A person, please.", calls=1)
    assert run("compare", old, chats("few.jsonl", "A person, please.", calls=3), *GATE).status == 0
    outcome = run("compare", old, chats("many.jsonl", "A person, please.", calls=9), *GATE)
    assert (outcome.failed, outcome.counts["many"]["unanswered"]) == ([("rise", "many")], 0)
    assert "endings in a tool call (from 10% to 90%" in outcome.err


@pytest.mark.parametrize(
    "command", ["score new.jsonl --max_breakdowns 0.1", "compare old.jsonl new.jsonl --fail_on_regression"]
)
def test_the_verdict_is_part_of_the_tables(cli, command):
    log("old.jsonl", [[FINE]] * 9), log("new.jsonl", [[BROKEN]] * 9)
    verdict = cli(*command.split(), *JUDGE, "--table", "markdown").out.partition("Verdict: failed")[2]
    assert "off_topic" in verdict


def test_a_piped_log_is_compared(cli, run, monkeypatch):
    old = log("old.jsonl", [[FINE]] * 9)
    with Path(log("new.jsonl", [[BROKEN]] * 9)).open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert run("compare", old, "-", *GATE).status == 1


def test_rows_without_a_reference_are_not_held_against_a_gate(run):
    rows = [{"history": "hi", "response": "yes"}] * 9 + [{"history": "hi", "response": "yes", "reference": "yes"}]
    Path("r.jsonl").write_text("\n".join(map(json.dumps, rows)))
    outcome = run("score", "r.jsonl", "--fail_under", "rouge_l=1")
    assert (outcome.status, "9 of 10 rows had no score" in outcome.err) == (0, True)


def test_long_chats_do_not_hide_those_that_were_never_answered(run):
    outcome = run("score", log("l.jsonl", [[FINE] * 50] * 9 + [[None]]), "--max_empty", 0.05, *JUDGE)
    assert (outcome.status, outcome.counts[None]["empty_share"]) == (1, 0.1)


@pytest.mark.parametrize("greetings", [1, 2])
def test_a_greeting_is_no_reply(run, greetings):
    def chats(answered):
        opening = [{"role": "assistant", "content": f"Hi {n}"} for n in range(greetings)]
        turns = [*opening, {"role": "user", "content": "Where is it?"}, {"role": "assistant", "content": FINE}]
        return "\n".join(json.dumps({"id": n, "messages": turns[: None if n < answered else -1]}) for n in range(10))

    Path("old.jsonl").write_text(chats(10))
    Path("new.jsonl").write_text(chats(7))
    assert run("score", "new.jsonl", *JUDGE).counts[None]["empty_share"] == 0.3
    assert run("compare", "old.jsonl", "new.jsonl", *JUDGE).counts["new"]["unanswered"] == 3


@pytest.mark.parametrize("ids", [True, False])
def test_a_last_turn_counts_only_if_the_baseline_answered_it(run, ids):
    old = log("old.jsonl", [[FINE, FINE, FINE, None]] * 10, ids=ids)
    new = log("new.jsonl", [[FINE, FINE, FINE, None]] * 6 + [[FINE, None]] * 3 + [[FINE]], ids=ids)
    assert run("score", new, "--fail_under", "judge=0.5").status == 0
    outcome = run("compare", old, new, *GATE)
    assert [counts["unanswered"] for counts in outcome.counts.values()] == [0, 3]
    assert (outcome.failed, outcome.counts["new"]["missing_turns"]) == ([("empty", "new")], 5)


def test_a_baseline_that_sends_several_messages_has_not_answered_the_thanks(run):
    for name, messages in [("old.jsonl", 3), ("new.jsonl", 1)]:
        turns = [("user", "Where is it?"), *(("assistant", f"{FINE} {n}") for n in range(messages)), ("user", "thanks")]
        chat = [{"role": role, "content": text} for role, text in turns]
        Path(name).write_text("\n".join(json.dumps({"id": n, "messages": chat}) for n in range(5)))
    assert run("compare", "old.jsonl", "new.jsonl", *GATE).counts["new"]["unanswered"] == 0


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_score_file_is_no_way_past_the_gate(run, suffix):
    old = log("old.jsonl", [[FINE, FINE]] * 10)
    new = log("new.jsonl", [[None], [FINE, FINE], [FINE, None], [None], [FINE, ""], [None]] + [[FINE, FINE]] * 4)
    direct = run("compare", old, new, *GATE)
    assert (direct.counts["new"]["unanswered"], direct.counts["new"]["empty"]) == (4, 1)
    for name in ("old", "new"):
        stored = run("score", f"{name}.jsonl", *JUDGE, "--history_turns", 1, "-o", f"kept/{name}{suffix}")
    assert stored.json["count"] == 13
    again = run("compare", f"kept/old{suffix}", f"kept/new{suffix}", "--fail_on_regression")
    assert (again.counts, again.failed) == (direct.counts, [("rise", "new"), ("empty", "new")])
    assert run("score", f"kept/new{suffix}", *JUDGE).counts[None]["unanswered"] == 3


def test_a_system_that_never_replied_is_still_gated(run):
    log("both.jsonl", [[FINE]] * 50, system="old")
    log("both.jsonl", [[None]] * 2, system="new")
    assert run("score", "both.jsonl", "--fail_under", "judge=0.5", "-o", "s.csv").status == 0
    assert ("empty", "new") in run("score", "both.jsonl", "--fail_under", "judge=0.5", "--by_system").failed
    for source in ("both.jsonl", "s.csv"):
        outcome = run("compare", source, *GATE)
        assert (outcome.status, ("empty", "new") in outcome.failed) == (1, True)


@pytest.mark.parametrize(
    ("count", "first", "failed"), [(1, 0, True), (49, 0, True), (50, 0, False), (3, 98, True), (9, 500, False)]
)
def test_a_cut_file_fails_and_other_topics_pass(run, count, first, failed):
    outcome = run("compare", log("old.jsonl", [[FINE]] * 100), log("new.jsonl", [[FINE]] * count, first=first), *GATE)
    assert ("coverage", "new") in outcome.failed if failed else ("coverage", "new") not in outcome.failed
    assert outcome.status == (first < 500)


@pytest.mark.parametrize("shared", [2, 10, 50])
def test_a_few_shared_conversations_do_not_speak_for_the_rest(run, shared):
    new = log("new.jsonl", [[FINE]] * shared + [[BROKEN]] * (100 - shared), first=100 - shared)
    outcome = run("compare", log("old.jsonl", [[FINE]] * 100), new, *GATE, "--max_canned", 1)
    assert (outcome.failed, outcome.json["pairs"][0]["paired"]) == ([("rise", "new"), ("regression", "new")], False)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
@pytest.mark.parametrize(("drop", "status"), [(0.1, 1), (1e-6, 0)])
def test_a_constant_drop_regresses_at_any_scale(run, score_file, scale, drop, status):
    scores = {"old": [0.9, 0.5, 0.7], "new": [0.9 - drop, 0.5 - drop, 0.7 - drop]}
    path = score_file("s.csv", {name: [scale * each for each in values] for name, values in scores.items()}, metric="m")
    outcome = run("compare", path, "--fail_on_regression")
    assert (outcome.status, outcome.json["pairs"][0]["ties"]) == (status, 3 * (1 - status))
    assert ("-1.00e-10" in outcome.json["verdict"]) == (scale < 1 and bool(status))


@pytest.mark.parametrize("metric", ["coherence", "semantic_distance"])
@pytest.mark.parametrize(("least", "status"), [("0.11", 0), ("0.1", 1), ("{}=0.11", 0), ("bleu=1", 2), ("-1", 2)])
def test_min_drop(cli, score_file, metric, least, status):
    drop = 0.1 * METRICS[metric].sign
    path = score_file("s.csv", {"old": [0.8, 0.5], "new": [0.8 - drop, 0.5 - drop]}, metric=metric)
    assert cli("compare", path, "--fail_on_regression", f"--min_drop={least.format(metric)}").status == status


@pytest.mark.parametrize("gate", [["--fail_under", "judge=0.6"], ["--max_breakdowns", 0.25]])
def test_a_broken_system_cannot_hide_in_the_mean(run, gate):
    for system in "abcd":
        log("all.jsonl", [[BROKEN if system == "c" else FINE]] * 4, system=system)
    assert run("score", "all.jsonl", *JUDGE, *gate).status == 0
    assert [system for _, system in run("score", "all.jsonl", *JUDGE, *gate, "--by_system").failed] == ["c"]


def test_a_reply_with_reasons_from_two_judges_is_one_breakdown(run, monkeypatch):
    monkeypatch.setitem(METRICS, "second", replace(METRICS["judge"], name="second", alias_of="judge"))
    path = log("l.jsonl", [[BROKEN]] + [[FINE]] * 9)
    for limit, status in [(0.1, 0), (0.09, 1)]:
        outcome = run("score", path, "--metrics", "judge,second", "--max_breakdowns", limit)
        assert (outcome.status, outcome.counts[None]["reasons"]) == (status, {"off_topic": 1})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("score a.jsonl --metrics length --max_breakdowns 0.1", "needs a judge"),
        ("compare a.jsonl b.jsonl --metrics length --max_breakdowns 0.1", "needs a judge"),
        ("compare a.jsonl b.jsonl --metrics length --fail_on_regression", "could not fail"),
        ("score a.jsonl --metrics length --ignore_reasons leak", "needs a judge"),
        ("score a.jsonl --ignore_reasons leek", "no reason named 'leek'"),
        ("score a.jsonl --metrics length --max_refusals 0.1", "needs a judge"),
        ("score a.jsonl --metrics length --by_system", "--by_system needs a gate"),
        ("compare a.jsonl b.jsonl --metrics length --junit j.xml", "--junit needs a gate"),
        ("score a.jsonl --fail_under length=1 --junit a.jsonl", "would replace an input"),
        ("score a.jsonl --metrics length --max_empty 5", "from 0 to 1"),
        ("score a.jsonl --metrics length --history_turns 2", "Add --output"),
    ],
)
def test_flags_that_cannot_be_heeded_are_refused(cli, words, message):
    for name in ("a.jsonl", "b.jsonl"):
        log(name, [[FINE]] * 2, length_reason="the user's own field")
    outcome = cli(*words.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_what_broke_is_in_the_terminal_and_the_json(cli, run):
    old = log("old.jsonl", [[FINE]] * 9 + [[BROKEN]], first=50)
    new = log("new.jsonl", [[BROKEN, BROKEN], ["x" * 500 + " Bananas, bananas!"]] + [[FINE]] * 7)
    outcome = run("compare", old, new, *JUDGE, "--max_breakdowns", 0.2)
    assert outcome.failed == [("breakdowns", "new")]
    assert outcome.counts["new"]["change"]["reasons"] == {"off_topic": pytest.approx(0.2)}
    worst = outcome.json["breakdowns"]["worst"]
    assert [(reply["system"], reply["conversation_id"]) for reply in worst] == [("new", "1"), ("new", "0")]
    assert worst[1]["response"][slice(*worst[1]["quote_spans"][0])] == "Bananas are yellow."
    printed = cli("compare", old, new, *JUDGE).out
    assert ["new", "10", "0", "0", "3", "(30%)", "3"] in [line.split() for line in printed.splitlines()]
    assert "Sure. «Bananas are yellow.» Anything else?" in printed
    assert "xxx «Bananas, bananas!»" in cli("score", new, *JUDGE, "--worst", 1).out


@pytest.mark.parametrize(
    ("text", "quote", "marked"),
    [
        ("No notes. No.", "No", ["No", "No"]),
        ("not now", "no", ["no", "no"]),
        ("It **ships**\n today.", "it ships today", ["It **ships**\n today"]),
        ("a (b", "(", ["("]),
        ("Fine.", "never said", []),
    ],
)
def test_a_quote_is_found_as_a_judge_may_spell_it(text, quote, marked):
    assert [text[start:end] for start, end in quote_spans(text, quote)] == marked


def test_a_reason_in_a_sentence_is_counted_under_its_judge():
    verdicts = Verdicts([column_spec("llm")], ["llm"])
    (finding,) = verdicts(Example((), "No."), {"llm": 0.0, "llm_reason": "It ignores the question."}).findings
    assert (finding.reason, finding.explanation) == ("llm", "It ignores the question.")


def test_junit_has_a_case_for_each_gate_whatever_the_names(cli):
    odd = "<a> & \x1b[2J\uffff"
    for system, replies in [("old", [[FINE]] * 2), (odd, [[BROKEN]] * 2), ("one", [[FINE]])]:
        log("all.jsonl", replies, system=system)
    assert cli("compare", "all.jsonl", *GATE, "--junit", "out/j.xml").status == 1
    (suite,) = ElementTree.parse("out/j.xml").getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["12", "2", "1"]
    outcomes = {case.get("name"): case[0].tag for case in suite if case[0].tag != "system-out"}
    failed = {r"<a> & \x1b[2J\uffff: regression judge": "failure", "one: empty": "failure"}
    assert outcomes == failed | {"one: regression judge": "error"}


def test_many_systems_are_each_shown_against_the_baseline(cli, run, score_file):
    rng = random.Random(0)
    path = score_file("s.jsonl", {f"s{n}": [rng.random() - n / 20 for _ in range(20)] for n in range(20)})
    lines = cli("compare", path, "--resamples", 10).out.splitlines()
    assert [line.split()[2] for line in lines if " vs " in line] == ["s0"] * 19
    assert len(lines) < 110
    assert len(run("compare", path, "--resamples", 10).json["pairs"]) == 190
