"""The page, as headless Chromium shows it."""

import json
from dataclasses import replace

import pytest

from dialogentail.datasets.sources import stream_source
from dialogentail.dialogue import Example, Generation, Source, Turn
from dialogentail.jobs.report import report_scores
from dialogentail.logs.reading import ReadOptions
from dialogentail.metrics import METRICS, column_spec
from dialogentail.report.html import Page
from dialogentail.report.html.chats import MOST_CHARACTERS, TURNS_BEFORE
from dialogentail.report.html.sample import RANDOM_CHATS, WORST_CHATS
from dialogentail.report.tables import Table
from dialogentail.scores.breakdowns import Breakdowns
from dialogentail.scores.conversations import Verdicts, in_conversations
from dialogentail.scores.table import ScoreTable

MARKUP = "</script><!-- <img src=x onerror=\"document.title='ran'\"> {{ 7 * 7 }} $x^$ &amp;"


@pytest.fixture
def show(visit, tmp_path):
    def build(rows, metrics=("coherence",), title="Title", signatures=None, **settings):
        specs = list(map(column_spec, metrics))
        replies = (Verdicts(specs, metrics)(example, scores) for example, scores in rows)
        columns = [*metrics, *(f"{metric}_reason" for metric in metrics)]
        table = ScoreTable(in_conversations(replies), specs, signatures or {}, columns).load()
        Page(title, table).write(tmp_path / "report.html", breakdowns=Breakdowns(table, 0), **settings)
        return visit(tmp_path / "report.html")

    return build


def reply(text, system="bot", extra=None, **scores):
    return Example((Turn(f"before {text[:50]}"),), text, system=system, extra=extra or {}), scores


def flagged(text, reason="off_topic", **more):
    return reply(text, coherence=0.1, coherence_reason=reason, **more)


def log(rows, sources=(), **fields):
    """The rows of one conversation, in which turn n says "turn n" and the odd turns are scored."""
    turns = [Turn(f"turn {index}", ["user", "assistant"][index % 2]) for index in range(2 * len(rows))]
    for index, row in zip(range(1, len(turns), 2), rows, strict=True):
        known = tuple(source for source in sources if source.after <= index)
        example = Example(tuple(turns[:index]), turns[index].content, f"c:{index}", conversation_id="c", sources=known)
        yield replace(example, extra={"turn": index}, **fields), row


def texts(page, selector=".focus .bubble"):
    return page.locator(selector).locator("visible=true").all_text_contents()


def labels(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_it_opens_on_what_broke(show):
    rows = [reply(f"Fine {word}", coherence=0.9) for word in "abcde"]
    page = show([*rows, flagged("Bananas."), flagged("Apples."), flagged("Ha ha ha.", "loop"), reply("")])
    assert page.text_content("h1") == "3 of 8 judged replies broke (37.5%)"
    assert texts(page, ".reason-bar b") == ["off_topic", "2", "loop", "1", "empty", "1"]
    assert texts(page) == ["Bananas.", "Apples.", "Ha ha ha.", "(empty)"]
    assert page.locator(".focus").first.bounding_box()["y"] < page.viewport_size["height"]
    page.click(".reason-bar:has-text('loop')")
    assert texts(page) == ["Ha ha ha."]


def test_flags_are_ranked_by_the_judge_that_gave_them(show):
    vague = reply("Well.", coherence=0.4, coherence_reason="no_answer")
    untrue = reply("Refunded.", coherence=0.9, grounding=0.1, grounding_reason="false_success")
    assert texts(show([vague, untrue], ["coherence", "grounding"])) == ["Refunded.", "Well."]


def test_one_outage_is_one_line(show):
    sorry = "Sorry {}, the service is down right now (request {:x}1). Please try again."
    outage = [flagged(sorry.format(name, 999**n), "no_answer") for n, name in enumerate(["Ana", "Bo", "Cy"] * 5)]
    page = show([flagged("Bananas are yellow."), *outage, flagged(outage[0][0].response, "repeat")])
    assert texts(page, ".heading :is(.times, .reason)") == ["15×", "no_answer", "off_topic", "repeat"]
    page.click(".alike summary")
    page.click(".alike .more")
    assert len(texts(page, ".alike .focus")) == 14
    page.click(".all .broken")
    assert page.text_content("#labelled") == "15 labels"


def test_a_flagged_reply_has_the_turn_before_it_and_the_rest_folded(show):
    rows = [{"consistency": 1.0} for _ in range(4)]
    rows[2] = {"consistency": 0.1, "consistency_reason": "contradiction"}
    rows[2] |= {"consistency_turn": "turn 1", "consistency_turn_index": 1}
    page = show(log(rows), ["consistency"])
    assert texts(page, ".bubble") == ["turn 4", "turn 5"]
    assert texts(page, ".rest summary") == ["4 earlier turns", "2 later turns"]
    page.keyboard.press("o")
    assert texts(page, ".bubble") == [f"turn {index}" for index in range(8)]
    assert texts(page, ".contradicted .bubble") == ["turn 1"]


def test_tool_calls_are_folded_and_a_passage_stands_beside_its_source(show):
    sources = [Source("document", "Refunds take a week.", "Policy", 1), Source("call", '{"id": 7}', "refund", 3)]
    sources.append(Source("result", '{"status": "declined"}', "refund", 3, failed=True))
    found = {"grounding_reason": "false_success", "grounding_quote": "turn", "grounding_source_quote": '"declined"'}
    page = show(log([{"grounding": 1.0}, {"grounding": 0.1, **found}], sources), ["grounding"])
    assert (texts(page, ".kind"), texts(page, "pre")) == (["call", "failed"], [])
    assert texts(page, ".finding > div") == ['The result of refund"declined"', "This replyturn"]
    left, right = (side.bounding_box() for side in page.locator(".finding > div").all())
    assert left["y"] == right["y"]
    page.click(".source:has(.failed) summary")
    assert (texts(page, "pre"), texts(page, "pre mark")) == (['{"status": "declined"}'], ['"declined"'])
    page.click(".rest summary")
    assert texts(page, ".source b") == ["Policy", "refund", "refund"]


@pytest.mark.parametrize(
    ("fields", "name"),
    [({"system_prompt": "Be brief. 30 days."}, "The system prompt"), ({"persona": ("30 days.",)}, "The persona")],
)
def test_a_contradicted_passage_is_named(show, fields, name):
    row = {"consistency": 0.1, "consistency_reason": "contradiction", "consistency_turn_quote": "30 days."}
    assert texts(show(log([row], **fields), ["consistency"]), ".finding b") == [name, "This reply"]


def test_sorting_and_searching_all_conversations(show):
    rows = [
        reply("middling", coherence=0.5, semantic_distance=0.9),
        reply("unscored", coherence=float("nan"), semantic_distance=None),
        reply("Fine Émile", coherence=0.9, semantic_distance=0.5),
        reply("poor", coherence=0.0, semantic_distance=0.1),
    ]
    page = show(rows, ["coherence", "semantic_distance"])
    assert texts(page) == ["poor", "middling", "Fine Émile", "unscored"]
    page.select_option("#order", "best")
    assert texts(page) == ["Fine Émile", "middling", "poor", "unscored"]
    page.select_option("#metric", "semantic_distance")
    assert texts(page) == ["poor", "Fine Émile", "middling", "unscored"]
    page.locator("#search").press_sequentially("émile  BEFORE b")
    assert (texts(page), page.text_content("#count")) == (["Fine Émile"], "1 conversation")
    assert page.text_content("#labelled") == ""  # typing is no labelling


def test_filtering_by_the_rows_own_fields(show):
    def row(text, system, plan):
        return flagged(text, system=system, extra={"metadata": {"plan": plan, "api_key": "sk-made-up"}})

    page = show([row("One.", "a", "free"), row("Two.", "b", "free"), row("Three.", "b", "pro")])
    page.select_option("#field", label="free")
    assert texts(page) == ["One.", "Two."]
    page.click(".fields .field:has-text('system b')")
    assert texts(page) == ["Two."]
    page.click("#filters .field:has-text('free')")
    assert texts(page) == ["Two.", "Three."]
    assert "sk-made-up" not in page.content()


def test_a_trend_has_gaps_and_marks_and_a_click_shows_its_replies(stored, visit, tmp_path):
    rows = [{"timestamp": f"2026-03-0{day}T10:00:00Z", "plan": "free"} for day in (1, 2, 4) for _ in range(20)]
    rows[0] |= {"reason": "loop"}
    rows[40:52] = [row | {"reason": "no_answer", "response": "Error 500."} for row in rows[40:52]]
    report_scores(stored(rows), by="day,plan", output=tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.text_content("#worse") == "Worse than the rest: day 2026-03-04 (60%)."
    first, second, last = (column.bounding_box()["x"] for column in page.locator(".period").all())
    assert last - second == pytest.approx(2 * (second - first), abs=1)
    assert texts(page, ".slices tr.worse td")[:4] == ["2026-03-04worse", "20", "12", "60%"]
    page.click(".period.worse")
    assert (texts(page), texts(page, ".times")) == (["Error 500."], ["12×"])


def test_keys_label_and_the_labels_survive_a_reload_and_a_new_page(show, download_labels):
    rows = [flagged("One."), flagged("Two."), flagged("Three."), flagged("Four.")]
    page = show(rows)
    page.keyboard.type("sb3su")
    page.reload()
    assert page.text_content("#labelled") == "3 labels · 1 false flag"
    page = show([reply("New.", coherence=0.9), *rows])
    assert texts(page, ".label [aria-pressed=true]") == ["Sound", "Broken", "Broken"]
    found = [(row["response"], row["rating"], row["label_reason"]) for row in labels(download_labels(page))]
    assert found == [("One.", 1, None), ("Two.", 0, "off_topic"), ("Three.", 0, "cut_off")]


def test_any_reason_of_ours_can_be_given_to_a_label(show):
    page = show([flagged("One.", "my own reason")])
    offered = page.eval_on_selector_all(".label-reason option", "options => options.map(option => option.value)")
    assert set(offered) >= {"my own reason", *(reason for spec in METRICS.values() for reason in spec.reasons)}


def test_a_label_is_a_record_that_reads_back_whole(show, download_labels):
    sources = [Source("call", "{}", "find", 1), Source("result", "Not found. " * 900, "find", 1, failed=True)]
    rows = [{"coherence": 0.1, "coherence_reason": "cut_off"}, {"coherence": 0.9}]
    told = {"system": "v2", "system_prompt": "Be brief.", "generation": Generation(hit_token_limit=True)}
    rows = list(log(rows, [*sources, Source("document", "Too late for the first reply.", None, 3)], **told))
    page = show(rows)
    page.click(".chat .broken")
    page.select_option(".label-reason", "loop")
    path = download_labels(page)
    (example,) = stream_source(path, ReadOptions())
    assert replace(example, extra={}) == replace(rows[0][0], extra={}, ratings=(0,))
    marks = {"label_reason": "loop", "flagged_reasons": ["cut_off"], "drawn_at_random": False, "flagged_share": 0.5}
    assert labels(path)[0].items() >= (marks | {"dialogentail_labels": 1}).items()


def test_unflagged_replies_are_offered_at_random_whatever_the_filters(show, download_labels):
    sound = [reply(f"Fine {number}.", coherence=0.9) for number in range(12)]
    page = show([flagged("Bananas."), reply("Unreadable.", coherence=None), *sound])
    page.fill("#search", "bananas")
    page.click("text=Unflagged, at random")
    offered, in_order = texts(page), [example.response for example, _ in sound]
    assert (sorted(offered), offered == in_order) == (sorted(in_order), False)
    page.keyboard.type("sb1")
    assert page.text_content("#labelled") == "2 labels · 1 miss"
    found = {row["response"]: (row["label_reason"], row["drawn_at_random"]) for row in labels(download_labels(page))}
    assert found == {offered[0]: (None, True), offered[1]: ("off_topic", True)}


def test_without_storage_labels_still_download(show, download_labels):
    page = show([flagged("One.")])
    page.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error('denied') } })")
    page.reload()
    page.keyboard.press("s")
    assert page.is_visible("#unsaved")
    assert len(labels(download_labels(page))) == 1


def test_each_reply_keeps_its_own_history_where_histories_were_cut(show, download_labels):
    rows = log([{"coherence": 0.1, "coherence_reason": reason} for reason in ("loop", "drift")])
    page = show([(replace(example, history=example.history[-1:]), scores) for example, scores in rows])
    page.keyboard.type("ss")
    assert [row["history"][-1]["content"] for row in labels(download_labels(page))] == ["turn 0", "turn 2"]


def test_of_a_huge_chat_the_flagged_turn_and_what_it_contradicts_are_shown(show):
    rows = [{"consistency": 1.0} for _ in range(200)]
    rows[150] = {"consistency": 0.0, "consistency_reason": "contradiction"}
    rows[150] |= {"consistency_turn": "turn 3", "consistency_turn_index": 3}
    page = show(log(rows, system_prompt="x" * MOST_CHARACTERS), ["consistency"])
    page.keyboard.type("os")
    shown = texts(page, ".bubble")
    assert (shown[0], shown[-1], len(shown)) == ("turn 3", "turn 301", TURNS_BEFORE + 2)
    assert texts(page, ".gap") == ["3 turns left out", "292 turns left out", "98 turns left out"]
    assert page.is_disabled("#download")


def test_markdown_is_formatted_but_inert_and_the_quote_is_marked_across_it(show):
    inert = f"[link](javascript:alert(1)) ![image](x.png) {MARKUP}"
    code = "```html\n<script>\n  alert(1)\n</script>\n```"
    text = f"# Steps\n1. Run **this** now\n   - **Rooms:** 2\n\n{code}\n{inert}\n\n| a | b |\n|-|-|\n| 1 | 2 |"
    page = show([flagged(text, coherence_quote="Run **this** now")])
    assert texts(page, ".focus mark") == ["Run ", "this", " now"]
    assert texts(page, ".focus li li strong") == ["Rooms:"]
    assert texts(page, ".focus pre code") == ["<script>\n  alert(1)\n</script>"]
    assert (texts(page, ".focus h4"), texts(page, ".focus td")) == (["Steps"], ["1", "2"])
    assert texts(page, ".focus .bubble > p") == [inert]
    assert page.locator(".chat :is(a, img, script)").count() == 0


@pytest.mark.parametrize("words", [9000, MOST_CHARACTERS // 4])
def test_a_quote_far_into_a_long_reply_is_in_sight(show, words):
    page = show([flagged("word " * words + "Odd end.", coherence_quote="Odd end.")])
    page.wait_for_function("() => document.querySelector('.focus .bubble').scrollTop > 0")
    bubble, mark = (page.locator(selector).bounding_box() for selector in (".focus .bubble", "mark"))
    assert bubble["y"] < mark["y"] < bubble["y"] + bubble["height"]


def test_users_text_stays_text(show):
    example = Example((Turn(MARKUP),), MARKUP, id=MARKUP, system=MARKUP, extra={"__proto__": "<b>", "<i>": "<u>"})
    example = replace(example, sources=(Source("call", MARKUP, MARKUP, 1),))
    table = Table(MARKUP, [MARKUP], [[MARKUP]], MARKUP)
    page = show([(example, {MARKUP: 0.5})], [MARKUP], MARKUP, {"m": MARKUP}, verdict=MARKUP, tables=[table])
    page.click(".source summary")
    for selector in ("#subject", "#verdict", "th", "td", ".id", ".focus .bubble", ".source b", "pre", "code"):
        assert texts(page, selector) == [MARKUP]
    page.click(".field:text-is('+1')")
    assert texts(page, ".field")[-2:] == ["__proto__ <b>", "<i> <u>"]
    assert page.locator("img, i, u").count() == 0
    assert page.title().startswith(MARKUP)


def test_control_characters_are_spelled_out(show):
    odd = "\x1b[31m\u202e"
    page = show([reply(odd, odd, coherence=0.5), reply("plain", coherence=0.9)], title=odd, verdict=odd)
    for selector in ("#subject", "#verdict", ".field b", ".focus .bubble"):
        assert texts(page, selector)[0] == r"\x1b[31m\u202e"


def test_a_large_log_gives_a_stated_sample_with_whole_counts_rare_reasons_and_the_worst(show, tmp_path):
    rows = [reply(f"reply {n}", coherence=abs(n - 7777) / 1e5) for n in range(20_000)]
    rows += [flagged("Error 500.", "no_answer")] * 5000 + [flagged(f"Rare {word}", "garbled") for word in "abcdefghi"]
    page = show(rows)
    assert texts(page, ".times") == ["5,000×"]
    assert len(texts(page, ".reason:text-is('garbled')")) == 9
    page.click("text=All conversations")
    held = int(page.text_content("#count").split()[0].replace(",", ""))
    assert RANDOM_CHATS < held <= 2 * RANDOM_CHATS + WORST_CHATS + 9
    assert f"holds {held:,} of the 25,009 replies" in page.inner_text("#sample")
    assert texts(page)[0] == "reply 7777"
    assert (tmp_path / "report.html").stat().st_size < 1_500_000


def test_the_page_of_score(cli, visit, tmp_path):
    assert cli("score", "demo", "--fail_under", "length=99", "--report", tmp_path / "r.html").status == 1
    page = visit(tmp_path / "r.html")
    assert page.text_content("#verdict").startswith("Failed: the mean length")
    assert "model-labelled" in page.text_content("main > .caution")
    assert page.locator("section:has(h2:text-is('Systems')) tbody tr").count() == 4
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]


def test_the_page_of_no_rows(cli, visit, tmp_path):
    (tmp_path / "empty.jsonl").touch()
    assert cli("score", tmp_path / "empty.jsonl", "--metrics", "length", "--report", tmp_path / "r.html").status == 0
    assert visit(tmp_path / "r.html").text_content("#verdict") == "No reply could be scored."


def test_the_page_of_compare_puts_the_candidates_faults_first(cli, visit, stored, tmp_path):
    old = [{"system": "old", "conversation_id": n, "reason": "loop", "response": "Ha ha."} for n in "abc"]
    new = [{"system": r"$\new{$", "conversation_id": n} for n in "abc"]
    new[0] |= {"reason": "drift", "response": "Bananas."}
    printed = cli("compare", stored([*old, *new]), "--report", tmp_path / "r.html").out
    page = visit(tmp_path / "r.html")
    assert page.text_content("#verdict") == printed.splitlines()[0]
    assert page.text_content("h1") == r"1 of 3 replies broke (33.3%) in $\new{$, against 100% in old"
    assert texts(page, ".panel h2") == ["old: 3 of 3 replies broke (100%)", r"$\new{$: 1 of 3 replies broke (33.3%)"]
    assert texts(page) == ["Bananas.", "Ha ha."]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
