"""The 2019 command and call, on files in the 2019 layout."""

import json
import weakref

import numpy as np
import pytest
from scipy import stats

from dialogentail import visualize
from dialogentail.metrics.entailment import Entailment
from dialogentail.scores.files import read_scores

PARTS = ["context", "Utt_-1", "Utt_-2"]
UNRATED_PLOTS = {
    *(f"SS_{part}_{kind}" for part in PARTS for kind in ["box", "line", "gt_included_box", "gt_included_line"]),
    *(f"{part}_label_{kind}" for part in PARTS for kind in ["bar", "gt_bar"]),
}
RATED_PLOTS = {
    *(f"SS_{part}_{kind}" for part in PARTS for kind in ["correlation", "entail_box", "entail_line"]),
    *(f"SD_{part}_correlation" for part in PARTS),
    *(f"{part}_label_human_{kind}" for part in PARTS for kind in ["infer_bar", "score_box", "score_line"]),
}
PAPER_METRICS = "entailment,semantic_similarity,semantic_distance"


def test_every_plot_and_statistic_of_the_paper(evaluate, paper_files, tiny_nli, tiny_vectors, tmp_path):
    run = evaluate(
        *("--response_file", paper_files.responses, "--human_judgment", paper_files.judgments),
        *("--bert_dir", tiny_nli, "--embedding", tiny_vectors, "--metrics", PAPER_METRICS, "--plot_dir", "plots"),
    )
    plots = {f"mine_{name}.pdf" for name in {*UNRATED_PLOTS, *RATED_PLOTS, "agreement", "entailment_correlation"}}
    assert run.files == {*plots, "scores.csv", "results.json"}

    scores, agreement = read_scores(tmp_path / "plots" / "scores.csv"), run.results["agreement"]
    assert list(scores["system"]) == ["THRED", "HRED", "Seq2Seq", "TA-Seq2Seq"] * 12
    assert scores.attrs["signatures"] == run.results["signatures"]
    for column in ("entailment", "semantic_similarity_turn1", "semantic_distance_turn2"):
        found = agreement["turn_level"][column]["spearman"]
        assert (found["value"], found["p"]) == pytest.approx(stats.spearmanr(scores[column], scores["rating"]))
        means = scores.groupby("system")[[column, "rating"]].mean()
        assert run.results["systems"]["HRED"]["means"][column]["value"] == pytest.approx(means[column]["HRED"])
        assert agreement["system_level"][column]["pearson"]["value"] == pytest.approx(means.corr().iloc[0, 1])

    human = np.select([scores["rating"] >= 2, scores["rating"] >= 1], ["entailment", "neutral"], "contradiction")
    accuracy = agreement["labels"]["entailment_turn1_label"]["accuracy"]["value"]
    assert accuracy == pytest.approx((scores["entailment_turn1_label"] == human).mean())
    assert f"{accuracy:.1%} (48)" in run.out
    assert run.results["ground_truths_entailed"]["entailment_label"]["n"] == 12

    pair = agreement["williams"][-1]
    pearson = scores[["semantic_similarity", "semantic_distance"]].corrwith(scores["rating"])
    assert (pair["first"], pair["second"]) == tuple(pearson.index)
    assert pair["test"]["difference"] == pytest.approx(pearson.sum()), "the distance counts with its sign turned"


def test_the_call_without_ratings_does_all_that_needs_none(
    paper_files, tiny_nli, tiny_vectors, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("dialogentail.jobs.evaluate.EVALUATED_METRICS", PAPER_METRICS.split(","))
    visualize.plot(paper_files.responses, None, list("abcd"), tiny_nli, None, tiny_vectors, tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").glob("*.pdf")} == {f"mine_{name}.pdf" for name in UNRATED_PLOTS}
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert (results["format_version"], list(results["systems"]), results["agreement"]) == (1, list("abcd"), None)
    assert "no ratings, so no correlations" in capsys.readouterr().out


def test_both_models_run_in_turn_and_keep_their_own_plots(evaluate, paper_files, tiny_nli, shared, monkeypatch):
    metrics, alive_at_start = weakref.WeakSet(), []

    def watched(self, examples):
        alive_at_start.append(len(metrics))
        metrics.add(self)
        return original(self, examples)

    original = Entailment.score
    monkeypatch.setattr(Entailment, "score", watched)
    archive = shared / "oracles" / "allennlp" / "esim_0.8" / "model.tar.gz"
    common = ("--response_file", paper_files.responses, "--metrics", "entailment", "--last_turns", 0)
    both = evaluate(*common, "--bert_dir", tiny_nli, "--esim_model", archive)
    assert alive_at_start == [0, 0]
    assert {name for name in both.files if name.endswith(".pdf")} == {
        f"mine_{model}context_label_{kind}.pdf" for model in ("", "esim_") for kind in ("bar", "gt_bar")
    }

    alone = evaluate(*common, "--esim_model", archive)
    means, esim_means = (run.results["systems"]["HRED"]["means"] for run in (both, alone))
    assert means["entailment_esim"] == esim_means["entailment"] != means["entailment"]
    assert both.results["signatures"]["entailment_esim"] == alone.results["signatures"]["entailment"]


@pytest.mark.usefixtures("no_plots")
def test_a_named_entailment_model_is_used_whatever_the_metrics(evaluate, paper_files, tiny_nli):
    run = evaluate("--response_file", paper_files.responses, "--metrics", "length,bleu", "--bert-dir", tiny_nli)
    assert run.results["metrics"] == ["length", "bleu", "entailment"]
    assert run.results["ground_truth"]["means"]["bleu"] == {"undefined": "no row has a score"}
