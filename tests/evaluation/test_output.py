import json

import pytest
from matplotlib.text import Text

ROWS = [("a", "one", 1), ("a", "one two", 2), ("b", "one two three", 4), ("b", "one two three four", 5), ("b", "", 3)]


@pytest.fixture
def drawn_texts(monkeypatch):
    """The words on each plot by its file's name, with nothing rendered."""
    texts = {}

    def note(figure, path):
        texts[path.name] = " ".join(text.get_text() for text in figure.findobj(Text)).lower()

    monkeypatch.setattr("dialogentail.jobs.evaluate.save_figure", note)
    return texts


@pytest.mark.usefixtures("no_plots")
def test_the_terminal_output(evaluate, rows_file):
    run = evaluate("--response_file", rows_file(ROWS), "--metrics", "length")
    assert run.out.splitlines() == [
        "rows: 5 responses, 2 systems, 5 conversations; 5 with human ratings from 1 to 5 (assumed; see --rating_scale)",
        "",
        "Means by system",
        "system      n    human rating    length",
        "--------  ---  --------------  --------",
        "a           2           1.500     1.500",
        "b           3           4.000     3.500",
        "",
        "Correlation with human ratings, by response [95% interval]",
        "metric      n           Pearson     p            Spearman     p             Kendall     p",
        "--------  ---  ----------------  ----  ------------------  ----  ------------------  ----",
        "length      4  .990 [.98, 1.00]  .010  1.000 [1.00, 1.00]  .083  1.000 [1.00, 1.00]  .083",
        "",
        "Correlation with human ratings, by system",
        "None: needs at least 3 systems with a score and a rating, not 2.",
        "",
        "length against the human ratings: Spearman 1.000 [1.00, 1.00].",
    ]
    assert "length: 1 row could not be scored" in run.err


@pytest.mark.usefixtures("no_plots")
def test_json_prints_the_results_file_and_nothing_else(evaluate, rows_file):
    run = evaluate("--response_file", rows_file(ROWS), "--metrics", "length", "--json")
    assert json.loads(run.out) == run.results


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize(("table", "row"), [("latex", r"a\_b|c & 1 &"), ("markdown", r"| a_b\|c ")])
def test_tables_for_papers_and_pages(evaluate, rows_file, table, row):
    run = evaluate("--response_file", rows_file([("a_b|c", "hi", 1), *ROWS]), "--metrics", "length", "--table", table)
    assert row.replace("|c &", r"\textbar{}c &") in run.out


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([("a", "same", rating) for rating in (1, 2, 3)], "every response has the same score"),
        ([("a", "word " * count, 2) for count in (1, 2, 3)], "every response has the same rating"),
        ([(None, "alone", 2)], "needs at least 3 responses with a score and a rating, not 1"),
        ([("a", "", 2)], "No response could be scored for length"),
        ([], "0 responses"),
    ],
)
def test_data_too_thin_for_a_statistic_is_said_in_words(evaluate, rows_file, tiny_nli, drawn_texts, rows, words):
    run = evaluate("--response_file", rows_file(rows), "--metrics", "length", "--bert_dir", tiny_nli, "--last_turns", 0)
    assert words in run.out
    assert "nan" not in f"{run.out} {json.dumps(run.results)} {drawn_texts}".lower()


def test_the_demos_ratings_are_marked_wherever_they_are_shown(evaluate, tiny_nli, tiny_vectors, drawn_texts, tmp_path):
    run = evaluate(
        *("--response_file", "demo", "--metrics", "semantic_similarity", "--last_turns", 0),
        *("--bert_dir", tiny_nli, "--embedding", tiny_vectors),
    )
    with_ratings = [text for text in drawn_texts.values() if "rating" in text]
    assert len(with_ratings) == 8
    assert all("model-labelled rating" in text for text in with_ratings)
    assert "human" not in f"{run.out} {list(drawn_texts.values())}"
    assert run.results["agreement"]["model_labelled"]
    assert "model_labelled_rating" in (tmp_path / "plots" / "scores.csv").read_text().splitlines()[0]


@pytest.mark.usefixtures("no_plots")
def test_a_users_ratings_can_be_marked_too(evaluate, rows_file):
    run = evaluate("--response_file", rows_file(ROWS), "--metrics", "length", "--model_labelled")
    assert "5 with model-labelled ratings" in run.out
    assert "human" not in run.out


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize("ratings", [(1, 2, 3), (2, 3, 5), (0.2, 0.5, 1), (-1, 0, 1)])
def test_ratings_that_reach_no_usual_scales_ends_become_no_labels(evaluate, rows_file, tiny_nli, ratings):
    rows = rows_file([("a", text, rating) for text, rating in zip(("yes", "no", "i do"), ratings, strict=True)])
    flags = ("--response_file", rows, "--metrics", "entailment", "--bert_dir", tiny_nli, "--last_turns", 0)
    run = evaluate(*flags, "--plots", "human_infer_bar")
    agreement = run.results["agreement"]
    assert (agreement["scale"], agreement["labels"], agreement["turn_level"]["entailment"]["n"]) == (None, {}, 3)
    assert "No accuracy, since the ratings' scale is unknown: give --rating_scale" in run.out
    assert run.files == {"scores.csv", "results.json"}
    assert "needs ratings on a known scale" in evaluate(*flags, "--rating_cuts", "0.5,2").err
    told = evaluate(*flags, f"--rating_scale={ratings[0]},{ratings[-1]}", "--plots", "none")
    assert told.results["agreement"]["labels"]["entailment_label"]["accuracy"]["n"] == 3


def test_cuts_are_shown_on_the_ratings_own_scale(evaluate, rows_file, tiny_nli):
    flags = ("--metrics", "entailment", "--bert_dir", tiny_nli, "--rating_scale", "0,6", "--rating_cuts", "0.5,2.5")
    run = evaluate("--response_file", rows_file(ROWS), *flags)
    assert "A rating of 5 or more counts as entailment, 1 or more as neutral" in run.out
    assert "assumed" not in run.out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--rating_cuts", "2,1"), "the lower first"),
        (("--rating_cuts", "2"), "expected two numbers"),
        (("--rating_cuts", "2,4"), "on a scale of 0 to 3"),
        (("--rating_scale", "0,nan"), "expected two numbers"),
        (("--rating_scale", "0,3"), "2 of the ratings, such as 4, are outside the scale 0 to 3"),
        (("--plots_dir", "rows.jsonl"), "rows.jsonl: is not a folder"),
        (("--report", "rows.jsonl"), "ends in .html"),
        (("--esim_model", "missing.tar.gz"), "missing.tar.gz"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(evaluate, rows_file, flags, words):
    run = evaluate("--response_file", rows_file(ROWS), "--metrics", "length", *flags)
    assert (run.status, run.files) == (2, set())
    assert words in run.err


@pytest.mark.usefixtures("no_plots")
def test_a_run_replaces_our_files_but_never_the_users(evaluate, rows_file, cli, tmp_path):
    flags = ("--response_file", rows_file(ROWS), "--metrics", "length")
    assert [evaluate(*flags).status for _ in range(2)] == [0, 0]
    assert cli("compare", "plots/scores.csv").status == 0
    (tmp_path / "plots" / "scores.csv").write_text("mine")
    assert "scores.csv: would be replaced" in evaluate(*flags).err
    assert (tmp_path / "plots" / "scores.csv").read_text() == "mine"


def test_the_report_and_plots_keep_users_text_as_text(evaluate, rows_file, tmp_path):
    rows = [(rf"$\nosuch$ <b>{system}", response, rating) for system, response, rating in ROWS]
    path = rows_file(rows, r"$\x$.jsonl")
    run = evaluate("--response_file", path, "--metrics", "length", "--plot_format", "svg", "--report", "page.html")
    assert {name for name in run.files if name.endswith(".svg")} == {
        f"__x__{name}.svg" for name in ("agreement", "length_box", "length_line", "length_correlation")
    }
    page = (tmp_path / "page.html").read_text()
    assert run.out.splitlines()[-1] in page
    assert page.count("data:image/svg+xml") == 3
    assert "<b>a" not in page


def test_plots_draws_only_the_kinds_named_and_their_titles_name_the_data(evaluate, rows_file, drawn_texts):
    words = ("--response_file", rows_file(ROWS, "march.jsonl"), "--metrics", "length")
    assert "0 plots" in evaluate(*words, "--plots", "none").err
    run = evaluate(*words, "--plots", "agreement,box,bar")
    assert list(drawn_texts) == ["march_agreement.pdf", "march_length_box.pdf"]
    assert "no plot of the kind bar" in run.err
    evaluate(*words)
    assert len(drawn_texts) == 4
    assert all("march" in text for text in drawn_texts.values())


@pytest.mark.parametrize(("kind", "words"), [("pie", "no kind of plot named 'pie'"), ("correlation", "has no ratings")])
def test_a_plot_that_cannot_be_drawn_is_refused_before_scoring(evaluate, rows_file, kind, words):
    run = evaluate("--response_file", rows_file([("a", "hi", None)]), "--metrics", "length", "--plots", kind)
    assert (run.status, words in run.err, run.files) == (2, True, set())


def test_the_hash_of_the_data_follows_its_content_and_not_its_name(evaluate, rows_file):
    files = {"a": ROWS, "b": ROWS, "rating": [("a", "one", 2), *ROWS[1:]], "text": [("a", "uno", 1), *ROWS[1:]]}
    paths = [rows_file(rows, f"{name}.jsonl") for name, rows in files.items()]
    runs = [evaluate("--response_file", path, "--metrics", "length", "--plots", "none") for path in paths]
    first, same, *others = (run.results["data_sha256"] for run in runs)
    assert first == same
    assert len({first, *others}) == 3
