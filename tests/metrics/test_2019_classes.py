from math import log10

import pytest

from dialogentail.coherence import BertCoherence, ESIMCoherence
from dialogentail.semantic_distance import SemanticDistance
from dialogentail.semantic_similarity import SemanticSimilarity


@pytest.fixture
def response_file(tmp_path):
    path = tmp_path / "responses.txt"
    path.write_text("cat\tdog\nfish\ncat\n\nfish\ndog\ncat\nfish\n")
    return path


def test_similarity_rows_hold_each_part_and_its_delta(plane):
    truth, generated = SemanticSimilarity(plane).compute_metric(["cat", "dog"], "fish", "cat")
    scores = {"SS_context": 0.7 * 2**0.5, "SS_Utt_-1": 0.8, "SS_Utt_-2": 0.6}
    assert truth == pytest.approx({"i": 0, "gen_type": "ground_truth"} | scores | {f"delta_{k}": 0 for k in scores})
    assert generated == pytest.approx(
        {"i": 0, "gen_type": "unknown", "SS_context": 0.5**0.5, "SS_Utt_-1": 0, "SS_Utt_-2": 1}
        | {"delta_SS_context": 0.5**0.5 - 0.7 * 2**0.5, "delta_SS_Utt_-1": -0.8, "delta_SS_Utt_-2": 0.4}
    )


def test_a_file_gives_each_samples_ground_truth_and_then_its_systems(plane, response_file, tmp_path):
    rows = SemanticDistance(embedding_method=plane).compute_metric_for_file(response_file, ["A", "B"], tmp_path)
    assert [(row["i"], row["gen_type"]) for row in rows] == [(i, s) for i in (0, 1) for s in ("ground_truth", "A", "B")]
    assert [row["SS_Utt_-1"] for row in rows] == pytest.approx([0.2, 1, None, 0.2, 0.4, 0])
    assert [row["delta_SS_Utt_-1"] for row in rows] == pytest.approx([0, 0.8, None, 0, 0.2, -0.2])
    assert "SS_Utt_-2" not in rows[-1]


def test_the_dull_factor_can_be_switched_off_or_given_other_patterns(plane, tmp_path):
    def similarity(**settings):
        return SemanticSimilarity(plane, **settings).compute_metric("a cat", "cat", "i do not know")[1]["SS_Utt_-1"]

    (tmp_path / "dull.txt").write_text("no idea .\n")
    assert similarity() == pytest.approx(1 + log10(2 / 3))
    assert similarity(boost_factor=False) == similarity(dull_responses_file=tmp_path / "dull.txt") == 1


@pytest.mark.parametrize("kind", ["entailment_model", "esim_model"])
def test_coherence_rows_hold_the_labels_of_the_entailment_metric(request, score, tiny_nli, response_file, kind):
    if kind == "esim_model":
        model = request.getfixturevalue("shared") / "oracles/allennlp/esim_0.8/model.tar.gz"
        coherence = ESIMCoherence(model)
    else:
        model, coherence = tiny_nli, BertCoherence(tiny_nli)
    history, replies = ["hello there", "do you like cats ?"], {"ground_truth": "yes i do", "unknown": "pizza"}
    scored = score("entailment", *((history, reply) for reply in replies.values()), last_turns=2, **{kind: model})
    assert coherence.compute_metric(history, *replies.values()) == [
        {"i": 0, "gen_type": system, "context_label": row["entailment_label"]}
        | {f"Utt_-{back}_label": row[f"entailment_turn{back}_label"] for back in (1, 2)}
        for system, row in zip(replies, scored, strict=True)
    ]
    rows = coherence.compute_metric_for_file(response_file, ["A", "B"])
    assert [row["context_label"] is None for row in rows] == [False, False, True, False, False, False]


def test_batch_size_bounds_what_the_model_gets_at_once(tiny_nli, response_file, monkeypatch):
    from dialogentail.models.transformer.batching import Batch

    sizes, make = [], Batch.of
    monkeypatch.setattr(Batch, "of", lambda sequences, *rest: sizes.append(len(sequences)) or make(sequences, *rest))
    rows, largest = [], []
    for batch_size in (1, 2, 64):
        rows.append(BertCoherence(tiny_nli, batch_size=batch_size).compute_metric_for_file(response_file, ["A", "B"]))
        largest.append(max(sizes))
    assert largest == [1, 2, 9]
    assert rows[0] == rows[1] == rows[2]
