import json
import pickle
import shutil
from dataclasses import replace

import pytest

from dialogentail.datasets.catalog import CATALOG
from dialogentail.datasets.download import DownloadError, data_dir
from dialogentail.datasets.rated import load_rated
from dialogentail.datasets.sources import load_source, stream_source
from dialogentail.errors import InputError
from dialogentail.logs.reading import ReadOptions
from dialogentail.logs.response_file import PAPER_SYSTEMS

OPTIONS = ReadOptions()
RESPONSES = b"hi\thow are you\nfine\na\nb\nc\nd\nbye\tsee you\nlater\ne\nf\ng\nh\n"
RATINGS = [(system, sample, place / 2 + sample / 4) for sample in (1, 2) for place, system in enumerate(PAPER_SYSTEMS)]


@pytest.fixture
def reddit(server):
    server.serve("rated/thred/responses_reddit.txt", RESPONSES)
    server.serve("rated/thred/human_mer_reddit.pkl", pickle.dumps(RATINGS[::-1], protocol=2))


def test_reddit_brings_its_own_ratings(reddit):
    data = load_source("reddit", OPTIONS)
    assert (data.name, data.scale, data.model_labelled) == ("reddit", (0, 3), False)
    assert [example.rating for example in data.examples] == [rating for _, _, rating in RATINGS]
    assert data == load_rated("reddit")


def test_a_users_file_gets_only_the_ratings_that_the_user_names(reddit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reddit").write_bytes(RESPONSES)
    assert {example.rating for example in load_source("./reddit", OPTIONS).examples} == {None}
    assert load_source("./reddit", OPTIONS, "reddit").examples[0].rating == 0.25


@pytest.mark.parametrize("name", ["responses_reddit.txt", "human_mer_reddit.pkl"])
def test_a_cut_paper_file_is_not_kept(reddit, server, name):
    page = server.pages[f"/rated/thred/{name}"]
    page.sent, page.states_length = len(page.body) - 9, False
    with pytest.raises(DownloadError, match=name):
        load_source("reddit", OPTIONS)
    assert not (data_dir() / "rated/thred" / name).exists()


def test_responses_and_ratings_may_be_addresses(server):
    responses, ratings = server.serve("run7.txt", RESPONSES), server.serve("r.json", json.dumps(RATINGS).encode())
    data = load_source(responses, OPTIONS, ratings)
    assert (data.name, data.scale, data.examples[-1].response, data.examples[-1].rating) == ("run7", None, "h", 2)
    assert [example.response for example in stream_source(responses, OPTIONS)] == list("abcdefgh")


def test_other_ratings_replace_the_demos_and_are_not_called_model_labelled(tmp_path):
    path = tmp_path / "mine.json"
    path.write_text(json.dumps([["dull", sample, 5] for sample in range(40)]))
    data = load_source("demo", OPTIONS, path)
    assert {(example.system == "dull", example.rating) for example in data.examples} == {(True, 5), (False, None)}
    assert not data.model_labelled


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean the set grade-convai2"):
        load_source("grade_convai", OPTIONS)


def test_a_set_with_its_own_systems_refuses_other_names():
    with pytest.raises(InputError, match="Leave out --generator_types"):
        load_source("demo", ReadOptions(generator_types=("A", "B")))


def test_a_published_file_is_known_by_its_content(public_data, tmp_path):
    copy = shutil.copy(public_data / "rated/fed/fed_data.json", tmp_path / "renamed.json")
    assert load_source(copy, OPTIONS) == load_rated("fed-turn")
    with pytest.raises(InputError, match="Name the set: grade-convai2 or grade-dailydialog or grade-empathetic"):
        load_source(public_data / "rated/grade/human_judgement.json", OPTIONS)


def test_guptas_csv_holds_the_same_rows_as_the_json(public_data):
    from_csv = load_source(public_data / "rated/gupta/mturk_rating_processed_output.csv", OPTIONS)
    for row, expected in zip(from_csv.examples, load_rated("gupta-dailydialog").examples, strict=True):
        assert replace(row, ratings=expected.ratings) == expected
        assert row.rating == pytest.approx(expected.rating)


def test_data_list_says_what_is_here(cli):
    rows = {line.split()[0]: line.split() for line in cli("data", "list").out.splitlines() if line}
    assert rows["fed-turn"][1:4] == ["report", "0.8", "no"]
    assert rows["demo"][1:3] == ["demo", "yes"]
    assert set(CATALOG) < set(rows)


def test_data_list_gives_programs_each_sets_terms_and_aspects(cli):
    entry = json.loads(cli("data", "list", "--json").out)["crsarena"]
    assert (entry["terms"], entry["aspects"]) == ("MIT", {"relevance": [0, 2], "interestingness": [0, 2]})


def test_data_download_goes_on_after_a_failure(cli, reddit):
    outcome = cli("data", "download", "opensubtitles", "reddit")
    assert (outcome.status, outcome.out) == (2, f"reddit: ready in {data_dir()}\n")
    assert "responses_opensubtitles.txt: the server answered 404" in outcome.err
    listing = json.loads(cli("data", "list", "--json").out)
    assert (listing["reddit"]["present"], listing["opensubtitles"]["present"]) == (True, False)


def test_data_download_checks_every_name_first(cli, reddit, server):
    outcome = cli("data", "download", "reddit", "nonsense")
    assert (outcome.status, server.answers) == (2, [])
    assert "no data named 'nonsense'" in outcome.err


@pytest.mark.parametrize("option", sorted(set(vars(OPTIONS)) - {"skip_bad_rows"}))
@pytest.mark.parametrize("load", [load_source, stream_source])
def test_a_named_set_refuses_every_flag_about_layout(load, option):
    options = ReadOptions()
    object.__setattr__(options, option, {"response": "given"})
    with pytest.raises(InputError, match=f"Leave out --{option}"):
        load("demo", options)


@pytest.mark.parametrize(
    "words",
    [("score", "demo"), ("compare", "demo"), ("--response_file", "reddit"), ("synthesize", "convai2")],
    ids=lambda words: words[0],
)
def test_every_command_refuses_them(cli, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*words, "--sheet", "Ratings")
    assert (outcome.status, "--sheet cannot apply" in outcome.err) == (2, True)


@pytest.mark.parametrize("command", ["benchmark", "compare"])
def test_among_named_sets_a_flag_applies_to_the_users_file(cli, tmp_path, command):
    path = tmp_path / "mine.csv"
    path.write_text("history,said,rating\n" + "".join(f"q{n},{'word ' * n},{n}\n" for n in range(1, 6)))
    outcome = cli(command, "demo", path, "--columns", "response=said", "--metrics", "length", "--resamples", 20)
    assert (outcome.status, "mine" in outcome.out) == (0, True)


def test_a_copy_of_one_of_todays_files_is_read_as_any_file_is(public_data):
    options = ReadOptions(columns={"rating": "helpfulness"})
    data = load_source(public_data / "rated/helpsteer/nvidia_HelpSteer_sample.jsonl", options)
    assert [row.rating for row in data.examples] == [r.rating for r in load_rated("helpsteer", "helpfulness").examples]


@pytest.mark.parametrize(("name", "meaning"), [("llmbar", "preferred it"), ("fed-dialogue", "whole conversation")])
def test_a_rating_that_is_not_of_the_reply_is_explained_or_refused(cli, public_data, tmp_path, name, meaning):
    scored = cli("score", name, "--metrics", "length")
    evaluated = cli("--response_file", name, "--metrics", "length", "--plots_dir", tmp_path)
    assert (scored.status, evaluated.status) == (0, 2)
    assert meaning in scored.err
    assert f"Run `dialogentail benchmark {name}`" in evaluated.err


def test_a_group_is_not_one_set():
    with pytest.raises(InputError, match="Name one of abc-eval"):
        load_source("today", OPTIONS)
