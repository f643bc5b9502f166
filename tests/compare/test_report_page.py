"""The HTML report, as headless Chromium shows it."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import column_spec
from dialogentail.report.html import Page
from dialogentail.report.html.chats import RANDOM_CHATS, TURNS_SHOWN, WORST_CHATS
from dialogentail.report.tables import Table
from dialogentail.scores.table import ScoreTable, _record

MARKUP = "</script><!-- <img src=x onerror=\"document.title='ran'\"> {{ 7 * 7 }} $x^$ &amp;"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        # No name resolves, so neither the page nor the browser's own services can reach a host.
        yield playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def visit(browser):
    """Open a file offline. The test fails if the page asks for anything else, or logs an error."""
    page, problems = browser.new_page(offline=True), []
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))

    def open_file(path):
        page.goto(path.as_uri(), timeout=120_000)
        return page

    yield open_file
    page.close()
    assert problems == []


@pytest.fixture
def show(visit, tmp_path):
    def build(rows, metrics=("coherence",), title="Title", signatures=None, **settings):
        records = (_record(example, scores) for example, scores in rows)
        table = ScoreTable(
            records, map(column_spec, metrics), signatures or {}, [*metrics, *(f"{m}_reason" for m in metrics)]
        )
        Page(title, table.load()).write(tmp_path / "report.html", **settings)
        return visit(tmp_path / "report.html")

    return build


def reply(text, system="bot", **scores):
    return Example((Turn(f"before {text}"),), text, system=system), scores


def log(rows, **fields):
    """The rows of one conversation, in which turn n says "turn n" and the odd turns are scored."""
    turns = [Turn(f"turn {index}", ["user", "assistant"][index % 2]) for index in range(2 * len(rows))]
    for index, row in zip(range(1, len(turns), 2), rows, strict=True):
        yield Example(tuple(turns[:index]), turns[index].content, conversation_id="c", **fields), row


def texts(page, selector=".scored .bubble"):
    return page.locator(selector).all_text_contents()


def test_sorting_searching_and_filtering(show):
    rows = [
        reply("middling", "a", coherence=0.5, semantic_distance=0.9),
        reply("unscored", "a", coherence=float("nan"), semantic_distance=None),
        reply("Fine Émile", "b", coherence=0.9, semantic_distance=0.5),
        reply("poor", "b", coherence=0.0, semantic_distance=0.1),
    ]
    page = show(rows, ["coherence", "semantic_distance"])
    assert texts(page) == ["poor", "middling", "Fine Émile", "unscored"]
    page.select_option("#order", "best")
    assert texts(page) == ["Fine Émile", "middling", "poor", "unscored"]
    page.select_option("#metric", "semantic_distance")
    assert texts(page) == ["poor", "Fine Émile", "middling", "unscored"]
    page.select_option("#order", "file")
    page.select_option("#system", "b")
    assert texts(page) == ["Fine Émile", "poor"]
    page.fill("#search", "émile  BEFORE")
    assert texts(page) == ["Fine Émile"]
    assert page.text_content("#count") == "1 conversation"


def test_a_log_is_one_chat_with_the_contradicted_turn_marked(show):
    rows = [
        {"consistency": 1.0, "consistency_turn": None, "consistency_turn_index": None},
        {"consistency": 0.1, "consistency_turn": "turn 1", "consistency_turn_index": 1.0},
        {"consistency": 0.3, "consistency_turn": "I am a cat.", "consistency_turn_index": float("nan")},
    ]
    page = show([*log(rows, persona=("I am tall.", "I am a cat.")), reply("other", consistency=1.0)], ["consistency"])
    assert page.locator(".chat").count() == 2
    page.select_option("#reason", "contradiction")
    assert texts(page, ".bubble") == [f"turn {index}" for index in range(6)]
    assert texts(page, ".turn.contradicted .bubble") == ["turn 1"]
    assert texts(page, ".persona .contradicted") == ["I am a cat."]
    assert texts(page, ".turn:has(.warning) .bubble") == ["turn 3"]
    assert texts(page, ".chip b") == ["1.00", "0.10", "0.30"]


def test_a_long_chat_shows_its_worst_turn_and_what_that_contradicts(show):
    rows = [{"consistency": 1.0} for _ in range(200)]
    rows[150] = {"consistency": 0.0, "consistency_turn": "turn 3", "consistency_turn_index": 3}
    page = show(log(rows), ["consistency"])
    shown = texts(page, ".bubble")
    assert (shown[0], shown[-1], len(shown)) == ("turn 3", "turn 301", TURNS_SHOWN + 1)
    assert texts(page, ".gap") == ["3 turns left out", "258 turns left out", "98 turns left out"]


def test_filtering_by_reason_and_system(show):
    rows = [
        reply("one", "a", coherence=0.1, coherence_reason="loop"),
        reply("two", "b", coherence=0.2, coherence_reason="loop"),
        reply("three", "b", coherence=0.3, coherence_reason="drift"),
        reply("four", "b", coherence=0.9),
        reply("", "b", coherence=None),
    ]
    page = show(rows)
    for reason, shown in [("*", ["one", "two", "three", "(empty)"]), ("empty", ["(empty)"]), ("loop", ["one", "two"])]:
        page.select_option("#reason", reason)
        assert texts(page) == shown
    page.select_option("#system", "b")
    assert (texts(page), texts(page, ".reason")) == (["two"], ["loop"])


def test_markdown_is_formatted_but_inert_and_the_quote_is_marked_across_it(show):
    inert = f"[link](javascript:alert(1)) ![image](x.png) {MARKUP}"
    code = "```html\n<script>\n  alert(1)\n</script>\n```"
    text = f"# Steps\n1. Run **this** now\n\n{code}\n{inert}\n\n| a | b |\n|-|-|\n| 1 | 2 |"
    page = show([reply(text, coherence=0.1, coherence_reason="drift", coherence_quote="Run **this** now")])
    assert texts(page, ".scored mark") == ["Run ", "this", " now"]
    assert texts(page, ".scored pre code") == ["<script>\n  alert(1)\n</script>"]
    assert (texts(page, ".scored h4"), texts(page, ".scored td")) == (["Steps"], ["1", "2"])
    assert texts(page, ".scored .bubble > p") == [inert]
    assert page.locator(".chat :is(a, img, script)").count() == 0


def test_a_quote_far_into_a_long_reply_or_chat_is_still_shown(show):
    rows = [{"coherence": 0.5 + index / 1000} for index in range(100)]
    rows[80] |= {"coherence_reason": "repeat", "coherence_quote": "turn 161"}
    long = reply("word " * 9000 + "Odd end.", coherence=0.1, coherence_reason="drift", coherence_quote="Odd end.")
    assert texts(show([long, *log(rows)]), "mark") == ["Odd end.", "turn 161"]


@pytest.mark.parametrize(
    "earlier",
    [{"turn": "Returns: 30 days."}, {"turn": "Be brief. Returns: 30 days.", "turn_quote": "Returns: 30 days."}],
)
def test_a_contradiction_stands_beside_its_source(show, earlier):
    found = {"reason": "contradiction", "quote": "60 days", "source": "system", **earlier}
    page = show(
        [reply("You have 60 days.", consistency=0.1, **{f"consistency_{k}": v for k, v in found.items()})],
        ["consistency"],
    )
    assert texts(page, ".finding > div") == ["The system promptReturns: 30 days.", "This reply60 days"]
    left, right = (side.bounding_box() for side in page.locator(".finding > div").all())
    assert left["y"] == right["y"]


def test_a_rare_reason_is_in_the_sample_though_its_score_is_not_the_worst(show):
    rows = [reply(f"reply {n}", coherence=0.1) for n in range(9000)]
    rows += [reply(f"rare {n}", coherence=0.4, coherence_reason="garbled") for n in range(9)]
    page = show(rows)
    page.select_option("#reason", "garbled")
    assert page.text_content("#count") == "9 conversations"


def test_users_text_stays_text(show):
    example = Example((Turn(MARKUP),), MARKUP, id=MARKUP, system=MARKUP, persona=(MARKUP,))
    table = Table(MARKUP, [MARKUP], [[MARKUP]], MARKUP)
    page = show([(example, {MARKUP: 0.5})], [MARKUP], MARKUP, {"m": MARKUP}, verdict=MARKUP, tables=[table])
    for selector in ("h1", "#verdict", "th", "td", ".system", ".name", ".persona span", ".scored .bubble", "code"):
        assert texts(page, selector) == [MARKUP]
    assert page.locator("img").count() == 0
    assert page.title().startswith(MARKUP)


def test_control_characters_are_spelled_out(show):
    odd = "\x1b[31m\u202e"
    page = show([reply(odd, odd, coherence=0.5), reply("plain", coherence=0.9)], title=odd, verdict=odd)
    for selector in ("h1", "#verdict", ".system", ".scored .bubble", "#system option + option"):
        assert texts(page, selector)[0] == r"\x1b[31m\u202e"


def test_100000_rows_embed_a_stated_sample_and_the_worst(show, tmp_path):
    history = (Turn("hello"),)
    rows = (
        (Example(history, f"reply {n}", conversation_id=str(n)), {"coherence": abs(n - 77_777) / 1e5})
        for n in range(100_000)
    )
    page = show(rows)
    held = int(page.text_content("#count").split()[0].replace(",", ""))
    assert RANDOM_CHATS < held <= RANDOM_CHATS + WORST_CHATS
    assert f"holds {held:,} of the 100,000 conversations" in page.inner_text("#sample")
    assert abs(int(texts(page)[0].split()[1]) - 77_777) <= 5  # the page rounds to four places
    assert (tmp_path / "report.html").stat().st_size < 1_000_000
    page.click("#more")
    assert page.locator(".chat").count() == 40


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


def test_the_page_of_compare(cli, visit, score_file, tmp_path):
    path = score_file("s.csv", {"old": [0.9, 0.8, 0.7], r"$\new{$": [0.1, 0.3, 0.2]})
    printed = cli("compare", path, "--report", tmp_path / "r.html").out
    page = visit(tmp_path / "r.html")
    assert page.text_content("#verdict") == printed.splitlines()[0]
    assert texts(page)[0] == r"$\new{$ says 0"
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
