"""Every output recorded from the ucca package, version 1.3.11."""

import json

import pytest

from dialogentail.scorers.ucca import Scores, evaluate, read_passages
from dialogentail.scorers.ucca.matching import CONSTRUCTIONS
from dialogentail.scorers.ucca.normalization import normalized

EVERYTHING = [*CONSTRUCTIONS, "categories"]

both_modes = pytest.mark.parametrize("mode", ["raw", "normalized"])


@pytest.fixture(scope="module")
def oracle(shared):
    return shared / "oracles" / "ucca"


@pytest.fixture(scope="module")
def expected(oracle):
    return json.loads((oracle / "expected.json").read_text())


@pytest.fixture(scope="module")
def pairs(oracle):
    """Read once and shared, so a test that changed a passage would fail the others."""
    return {
        f"{gold.parents[1].name}/{gold.stem}": read_passages(gold.parents[1] / "guess" / gold.name)
        + read_passages(gold)
        for gold in oracle.glob("*/gold/*.xml")
    }


def triples(scores):
    return {
        eval_type: {name: [c.num_matches, c.num_guessed, c.num_ref] for name, c in evaluator.results.items()}
        for eval_type, evaluator in scores.evaluators.items()
    }


def summary(scores):
    return {
        "counts": triples(scores),
        "average_f1": {eval_type: scores.average_f1(eval_type) for eval_type in scores.evaluators},
        "confusion": scores.to_dict()["labeled"]["primary"]["errors"],
    }


def edge_list(passage):
    def describe(edge):
        unit, prefix = (edge.source, "IMPLICIT in ") if edge.child.implicit else (edge.child, "")
        positions = ",".join(map(str, sorted(unit.token_positions())))
        return f"{'|'.join(edge.labels)}{'*' * edge.remote} {prefix}{positions}"

    return sorted(describe(edge) for edge in passage.edges() if not edge.child.is_token)


@both_modes
def test_each_passage(oracle, expected, pairs, mode):
    tags = json.loads((oracle / "pos_tags.json").read_text())
    assert pairs.keys() == expected["cases"].keys()
    for name, case in expected["cases"].items():
        scores = evaluate(*pairs[name], constructions=EVERYTHING, normalize=mode == "normalized", pos_tags=tags[name])
        assert summary(scores) == case[mode], name


@both_modes
@pytest.mark.parametrize("corpus", ["real", "rules"])
def test_folders(oracle, expected, corpus, mode):
    scores = evaluate(
        oracle / corpus / "guess",
        oracle / corpus / "gold",
        constructions=EVERYTHING,
        normalize=mode == "normalized",
        pos_tags=oracle / "pos_tags.json",
    )
    prf = {
        eval_type: {name: [c.p, c.r, c.f1] for name, c in list(evaluator.results.items())[:3]}
        for eval_type, evaluator in scores.evaluators.items()
    }
    assert summary(scores) | {"prf": prf} == expected["aggregate"][corpus][mode]


def test_adding_up_passages(expected, pairs):
    total = Scores.aggregate(evaluate(*pair) for name, pair in pairs.items() if name.startswith("real/"))
    assert summary(total)["average_f1"] == expected["aggregate"]["real"]["normalized"]["average_f1"]


def test_normalized_edges(oracle, pairs):
    recorded = json.loads((oracle / "normalized_edges.json").read_text())
    assert pairs.keys() == recorded.keys()
    for name, pair in pairs.items():
        guess, gold = normalized(*pair)
        assert {"guess": edge_list(guess), "gold": edge_list(gold)} == recorded[name], name


@pytest.mark.parametrize("suffix", ["site.xml", "conll", "sdp"])
@pytest.mark.parametrize("number", ["2904", "2936"])
def test_other_formats(oracle, expected, pairs, number, suffix):
    [guess], [gold] = (read_passages(oracle / "formats" / f"{number}.{side}.{suffix}") for side in ("guess", "gold"))

    def counts(guessed, ref):
        return {
            mode: triples(evaluate(guessed, ref, constructions=["mwe", "main_rel"], normalize=mode == "normalized"))
            for mode in ("raw", "normalized")
        }

    assert guess.id == gold.id == number
    assert {
        "edges_read": {"guess": edge_list(guess), "gold": edge_list(gold)},
        "guess_vs_gold": counts(guess, gold),
        "gold_read_back_vs_standard_gold": counts(gold, pairs[f"real/{number}"][1]),
    } == expected["formats"][f"{number}.{suffix.removesuffix('.xml')}"]


def test_categories_from_another_passage(expected, pairs):
    recorded = expected["ref_yield_tags"]
    guess, gold = pairs[f"real/{recorded['case']}"]
    scores = evaluate(guess, gold, constructions="categories", normalize=False, ref_yield_tags=guess)
    assert triples(scores) == recorded["raw"]


@both_modes
def test_printed_report(oracle, cli, mode):
    flags = ["--no_normalize"] if mode == "raw" else []
    outcome = cli("ucca", oracle / "real" / "guess", oracle / "real" / "gold", *flags)
    assert (outcome.status, outcome.out) == (0, (oracle / f"cli_real_{mode}.txt").read_text())
