import json
from random import Random

import pytest

import dialogentail
from tests.tiny_models import WORDS

QUICK = ("--folds", 2, "--epochs", 8, "--learning_rate", 0.003, "--device", "cpu")


def rated_file(folder, count=80, rating=lambda good: 5 if good else 1):
    random = Random(0)
    rows = [
        {"history": [" ".join(random.sample(WORDS, 3))], "response": reply, "rating": rating(good)}
        for _ in range(count // 2)
        for good, reply in ((True, "good " + random.choice(WORDS)), (False, "bad " + random.choice(WORDS)))
    ]
    path = folder / "rated.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_the_judge_learns_a_users_ratings_and_says_by_how_much(cli, tiny_judge, tmp_path):
    mine = tmp_path / "mine"
    command = ("train", "judge", rated_file(tmp_path), "--coherence_model", tiny_judge, "--output_dir", mine, *QUICK)

    result = json.loads(cli(*command, "--json").out)

    assert result["after"]["n"] == 80
    assert result["after"]["spearman"]["value"] > max(0.7, result["before"]["spearman"]["value"] + 0.2)
    good, bad = (dialogentail.score("hi", reply, coherence_model=mine).coherence for reply in ("good tea", "bad tea"))
    assert good > 0.5 > bad

    refused = cli(*command)
    assert (refused.status, "--overwrite" in refused.err) == (2, True)
    assert "after" in cli(*command, "--overwrite", "--epochs", 1).out


def test_ratings_that_are_noise_show_no_gain(cli, tiny_judge, tmp_path):
    noise = Random(1)
    file = rated_file(tmp_path, rating=lambda good: noise.randint(1, 5))
    run = cli("train", "judge", file, "--coherence_model", tiny_judge, "--output_dir", tmp_path / "x", *QUICK, "--json")
    assert json.loads(run.out)["after"]["spearman"]["value"] < 0.3


@pytest.mark.parametrize(
    ("file", "flags", "message"),
    [
        ({"count": 10}, (), "has 10 rows with a history, a reply and a rating, and at least 20"),
        ({"rating": lambda good: None}, (), "has 0 rows"),
        ({"rating": lambda good: 3}, (), "every rating is 3"),
        ({}, ("--folds", 81), "cannot divide 80 rated conversations into 81 folds"),
    ],
)
def test_rows_that_cannot_teach_are_refused(cli, tiny_judge, tmp_path, file, flags, message):
    path, mine = rated_file(tmp_path, **file), tmp_path / "mine"
    run = cli("train", "judge", path, "--coherence_model", tiny_judge, "--output_dir", mine, *flags)
    assert (run.status, message in run.err, mine.exists()) == (2, True, False)


@pytest.mark.parametrize(("place", "message"), [("rated.jsonl", "is a file"), ("rated.jsonl/x", "cannot be written")])
def test_a_place_that_cannot_be_written_is_refused_before_training(cli, tiny_judge, tmp_path, place, message):
    run = cli("train", "judge", rated_file(tmp_path), "--coherence_model", tiny_judge, "--output_dir", tmp_path / place)
    assert (run.status, message in run.err, "Fold" in run.err) == (2, True, False)


@pytest.mark.hub
def test_the_shipped_judge_learns_a_taste_and_keeps_its_detectors(cli, tmp_path):
    """This rater prefers a curt reply, which the judge ranks lower."""
    things = "tea jazz chess rain cats hiking soup films trains poems maths snow cake golf bees maps".split()  # noqa: SIM905
    rows = [
        {"history": [f"Do you like {thing}?"], "response": reply, "rating": rating}
        for thing in things
        for reply, rating in (("Not much.", 5), (f"Yes, I really do like {thing} a lot.", 1))
    ]
    file, mine = tmp_path / "rated.jsonl", tmp_path / "mine"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))

    run = cli("train", "judge", file, "--output_dir", mine, "--folds", 2, "--epochs", 40, "--json")

    before, after = (json.loads(run.out)[when]["spearman"]["value"] for when in ("before", "after"))
    assert after > max(0.7, before + 0.2)
    looping = dialogentail.score("Do you like figs?", "Yes, I like figs. " * 6, coherence_model=mine)
    assert (looping.coherence_reason, looping.coherence < 0.5) == ("loop", True)
