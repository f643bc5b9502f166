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
from dialogentail.formats.examples import ReadOptions
from dialogentail.formats.response_file import PAPER_SYSTEMS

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
