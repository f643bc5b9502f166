import json
from collections import Counter
from statistics import fmean

import pytest

from dialogentail.datasets.corpora import load_corpus, load_dailydialog_pp
from dialogentail.datasets.overlap import RatedTurns, turn_key
from dialogentail.datasets.rated import (
    ALL_REPORT_SETS,
    GROUPS,
    PUBLISHED,
    RATED_SETS,
    REPORT_SETS,
    expand_set_names,
    load_rated,
)
from dialogentail.datasets.rated.chat import read_fed
from dialogentail.errors import InputError


@pytest.mark.parametrize(
    ("name", "rows", "conversations", "raters", "with_reference"),
    [
        ("usr-personachat", 240, 60, {3}, 240),
        ("usr-topicalchat", 300, 60, {3}, 300),
        ("fed-turn", 375, 125, {5}, 0),
        ("grade-convai2", 600, 258, {8, 9, 10, 11}, 600),
        ("grade-dailydialog", 300, 149, {8, 9, 10, 11}, 300),
        ("grade-empathetic", 300, 147, {8, 9, 10, 11}, 300),
        ("zhao-dailydialog", 900, 100, {4}, 900),
        ("zhao-personachat", 900, 149, {4}, 900),
        ("gupta-dailydialog", 500, 100, {1}, 500),
        ("predictive-engage", 600, 299, {3}, 300),
        ("decode", 764, 764, {1}, 0),
        ("dnli", 11_729, 528, {1}, 11_729),
    ],
)
def test_each_set_has_its_published_shape(public_data, name, rows, conversations, raters, with_reference):
    data = load_rated(name)
    assert [example.id for example in data.examples] == list(range(rows))
    assert len({example.conversation_id for example in data.examples}) == conversations
    assert {len(example.ratings) for example in data.examples} <= raters
    assert sum(bool(example.references) for example in data.examples) == with_reference
    ratings = [rating for example in data.examples for rating in example.ratings]
    assert (min(ratings), max(ratings)) == data.scale
    assert all(example.turns and all(example.turns) for example in data.examples)
    assert (data.kind == "binary", data.model_labelled) == (name in ("decode", "dnli"), False)


@pytest.mark.parametrize(
    ("name", "kind", "units", "conversations"),
    [
        ("abc-eval", "graded", 1634, 108),
        ("dbdc3-eval", "graded", 2000, 200),
        ("crsarena", "graded", 2230, 466),
        ("helpsteer", "graded", 500, 139),
        ("mt-bench", "pairs", 872, 79),
        ("llmbar", "pairs", 419, 418),
        ("fed-dialogue", "conversations", 125, 125),
        ("crsarena-dialogue", "conversations", 467, 467),
        ("dbdc3-dev", "graded", 4150, 415),
        ("halie", "binary", 2063, 189),
        ("oasst1", "graded", 1209, 188),
        ("tulu", "graded", 1288, 332),
        ("tulu-pairs", "pairs", 636, 311),
        ("pandalm", "pairs", 836, 153),
        ("hh-helpful", "pairs", 498, 498),
        ("ieval", "conversations", 1920, 1920),
    ],
)
def test_each_of_todays_sets_has_its_published_shape(public_data, name, kind, units, conversations):
    data = load_rated(name)
    rated = {"pairs": data.pairs, "conversations": data.conversations}.get(kind, data.examples.copy)()
    assert (data.kind, len(rated), len(data.conversations())) == (kind, units, conversations)
    ratings = [rating for example in data.examples for rating in example.ratings]
    assert (min(ratings), max(ratings)) == data.scale
    assert all(example.turns and all(example.turns) for example in data.examples)
    assert {turn.role for example in data.examples for turn in example.history} <= {"user", "assistant"}
    assert fmean(example.history[-1].role == "user" for example in data.examples) > 0.95
    if kind == "pairs":
        assert {(good.rating, bad.rating, good.turns[-1] == bad.turns[-1]) for good, bad in rated} == {(1, 0, True)}
    if kind == "conversations":
        assert all(len({turn.ratings for turn in turns}) == 1 for turns in rated)


@pytest.mark.parametrize(("name", "share"), [("mt-bench", 0.69), ("llmbar", 0.27)])
def test_the_longer_reply_wins_one_set_of_pairs_and_loses_the_other(public_data, name, share):
    leads = [len(good.response) - len(bad.response) for good, bad in load_rated(name).pairs()]
    assert fmean((lead > 0) + (lead == 0) / 2 for lead in leads) == pytest.approx(share, abs=0.005)


def test_abc_eval_is_rated_by_peoples_worst_verdict(public_data):
    chats = json.loads((public_data / RATED_SETS["abc-eval"].files[0]).read_text())
    faults = ("irrelevant", "ignore", "self contradiction", "partner contradiction", "redundant")
    votes = [max(sum(turn["behaviors"][f]["human"]) for f in faults) for chat in chats.values() for turn in chat]
    assert [example.rating for example in load_rated("abc-eval").examples] == [1 - count / 2 for count in votes]


@pytest.mark.parametrize("name", ["usr-personachat", "fed-turn", "fed-dialogue", "crsarena", "zhao-dailydialog"])
def test_each_aspect_has_its_own_ratings_and_scale(public_data, name):
    sets = [load_rated(name, aspect) for aspect in RATED_SETS[name].aspects]
    assert sets[0] == load_rated(name)
    ratings = [tuple(rating for example in data.examples for rating in example.ratings) for data in sets]
    assert len(set(ratings)) == len(sets)
    assert [(min(each), max(each)) for each in ratings] == [data.scale for data in sets]


def test_an_aspect_that_a_set_lacks_is_refused_before_any_download():
    with pytest.raises(InputError, match=r"not rated for 'funny'\. Choose from overall, natural, maintains_context"):
        load_rated("usr-personachat", "funny")


@pytest.mark.parametrize("corpus", ["convai2", "dailydialog", "empathetic"])
def test_grade_references_belong_to_their_rows(public_data, corpus):
    (folder,) = (public_data / "rated/grade/eval_data").glob(f"{corpus}*")
    examples = load_rated(f"grade-{corpus}").examples
    for system in folder.iterdir():
        columns = [(system / f"human_{part}.txt").read_text().splitlines() for part in ("hyp", "ref")]
        ours = [(example.response, *example.references) for example in examples if example.system == system.name]
        assert ours == [(response.strip(), reference.strip()) for response, reference in zip(*columns, strict=True)]


def test_usr_ground_truths_are_references_and_not_rows(public_data):
    item = json.loads((public_data / "rated/usr/pc_usr_data.json").read_text())[0]
    truth, first_system = item["responses"][:2]
    example = load_rated("usr-personachat").examples[0]
    assert (example.system, example.references) == (first_system["model"], (truth["response"].strip(),))
    assert [f"your persona: {sentence}" for sentence in example.persona] == item["fact"].splitlines()


def test_predictive_engage_halves_answer_the_same_queries(public_data):
    examples = load_rated("predictive-engage").examples
    assert [(row.turns, row.references) for row in examples[:300]] == [
        (row.turns, (row.response,)) for row in examples[300:]
    ]


def test_a_fed_rating_in_words_is_missing_and_prefixes_become_roles(tmp_path):
    turn = {"context": "User: Hi: there", "response": "System: Hello", "system": "bot"}
    path = tmp_path / "fed.json"
    path.write_text(json.dumps([turn | {"annotations": {"Overall": [4, "N/A (no opinion)", 2]}}]))
    (example,) = read_fed(path)
    assert [(turn.role, turn.content) for turn in example.history] == [("user", "Hi: there")]
    assert (example.response, example.rating) == ("Hello", 3)


def test_the_consistency_sets_say_who_speaks(public_data):
    decode, dnli = load_rated("decode").examples, load_rated("dnli").examples
    assert Counter(example.rating for example in decode) == {0: 382, 1: 382}
    assert (decode[0].rating, [turn.role for turn in decode[0].history[-2:]]) == (0, ["assistant", "user"])
    assert {(row.system, row.rating) for row in dnli} == {("true", 1), ("entailed", 1), ("contradicting", 0)}
    assert all(example.persona and example.history[-1].role == "user" for example in dnli)


def test_the_demo_needs_no_download_and_its_systems_differ():
    demo = load_rated("demo")
    assert demo.model_labelled
    assert Counter(Counter(example.conversation_id for example in demo.examples).values()) == {4: 40}
    assert all(example.references and 0 <= example.rating <= 3 for example in demo.examples)
    means = {
        system: fmean(example.rating for example in demo.examples if example.system == system)
        for system in {example.system for example in demo.examples}
    }
    assert means["attentive"] - 1 > means["careless"] > means["garbled"] + 0.5


def test_published_figures_have_their_published_means():
    means = {metric: fmean(by_set[name] for name in REPORT_SETS) for metric, by_set in PUBLISHED.items()}
    expected = {"DEB": 0.323, "USL-H": 0.306, "GRADE": 0.301, "USR": 0.295, "DynaEval": 0.144}
    assert means == pytest.approx(expected, abs=5e-4)


def test_a_group_is_the_same_sets_everywhere():
    assert expand_set_names(["report", "fed-turn"]) == list(REPORT_SETS)
    assert {group: len(expand_set_names([group])) for group in GROUPS} == {
        "report": 6,
        "fit": 4,
        "today": 8,
        "today-fit": 8,
        "grounding-fit": 7,
    }
    assert set(ALL_REPORT_SETS) == {*GROUPS["report"], *GROUPS["today"], "decode", "ragtruth"}
    assert {RATED_SETS[name].use for name in expand_set_names(["fit", "today-fit"])} == {"fit"}


def test_downloading_report_fetches_decode_too_and_says_so(cli, public_data):
    outcome = cli("data", "download", "report")
    assert [line.partition(":")[0] for line in outcome.out.splitlines()] == [*REPORT_SETS, "decode"]
    assert "report is 6 sets; decode, rated for consistency, is fetched too" in outcome.err


def test_excluding_report_keeps_decode_out_of_training_data_but_not_today(cli, public_data, tmp_path):
    log = tmp_path / "chats.jsonl"
    turns = [load_rated(name).examples[0].response for name in ("decode", "abc-eval")]
    log.write_text(
        "".join(
            json.dumps(
                {
                    "messages": [
                        {"role": "user", "content": turn},
                        {"role": "assistant", "content": "I see what you mean."},
                    ]
                }
            )
            + "\n"
            for turn in turns
        )
    )
    outcome = cli("synthesize", log, "--exclude", "report", "--output_dir", tmp_path / "out")
    assert "decode, rated for consistency, is excluded too" in outcome.err
    assert "Dropped 1 that share a turn" in outcome.err


def test_corpora_have_their_published_sizes(public_data):
    corpora = {name: load_corpus(name) for name in ("convai2", "topical-chat", "dailydialog", "empathetic")}
    assert [len(dialogues) for dialogues in corpora.values()] == [1000, 2156, 2000, 5317]
    text = " ".join(turn for dialogues in corpora.values() for dialogue in dialogues for turn in dialogue.turns)
    assert [mark for mark in ("_comma_", "__eou__", "persona:") if mark in text] == []
    shapes = Counter((len(item.positives), len(item.adversarial), len(item.random)) for item in load_dailydialog_pp())
    assert shapes == {(5, 5, 5): 2170, (5, 0, 0): 7641}


def test_spelling_does_not_hide_a_shared_turn():
    assert turn_key("I do n't know , REALLY !") == turn_key("i do not know really") == "idonotknowreally"
    rated = RatedTurns(["demo"])
    assert rated.shares_turn(["hello", "honestly , i am so nervous that i cannot eat"])
    assert not rated.shares_turn(["Why autumn?", "A turn that is long enough, but is in no rated set."])


def test_about_a_quarter_of_convai2_overlaps_the_report_sets(public_data):
    rated = RatedTurns(REPORT_SETS)
    assert 250 < sum(rated.shares_turn(dialogue.turns) for dialogue in load_corpus("convai2")) < 280


def test_the_overlap_rule_covers_every_kind_of_report_set(public_data):
    names = ("mt-bench", "fed-dialogue", "helpsteer")
    assert set(names) < set(ALL_REPORT_SETS)
    rated = RatedTurns(names)
    assert all(rated.overlaps(load_rated(name).examples[-1]) for name in names)
    assert not any(map(rated.overlaps, load_rated("demo").examples))
