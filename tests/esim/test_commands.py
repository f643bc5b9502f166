"""ESIM and ELMo as users reach them."""

import json

import numpy as np
import pytest

from dialogentail.coherence import ESIMCoherence


def score(cli, folder, rows, *flags):
    (folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    outcome = cli("score", folder / "in.jsonl", "--output", folder / "out.jsonl", *flags)
    assert outcome.status == 0, outcome.err
    return [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("version", ["0.8", "2.10"])
def test_score_and_the_2019_class_give_allennlps_answers(cli, oracles, tmp_path, version):
    archive = oracles / f"esim_{version}/model.tar.gz"
    pairs = json.loads(archive.with_name("expected.json").read_bytes())["pairs"]
    examples = [{"history": [pair["premise"]], "response": pair["hypothesis"]} for pair in pairs]
    rows = score(cli, tmp_path, examples, "--metrics", "entailment", "--esim_model", archive)
    model = ESIMCoherence(archive)
    for pair, row in zip(pairs, rows, strict=True):
        expected = pair["reset_each_pair"]
        assert row["entailment"] == pytest.approx(expected["probs"]["entailment"], abs=1e-5)
        assert row["entailment_label"] == expected["label"]
        assert (
            model.compute_metric([pair["premise"]], "ok", pair["hypothesis"])[1]["context_label"] == expected["label"]
        )


def test_an_elmo_folder_serves_the_semantic_and_word_metrics(cli, oracles, tmp_path):
    sentences = json.loads((oracles / "elmo_tiny/expected.json").read_bytes())["sentences"]
    first, second = (np.mean(sentences[index]["layer_means"], axis=0) for index in (0, 2))
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    example = {"history": [sentences[0]["text"]], "reference": sentences[0]["text"], "response": sentences[2]["text"]}
    [row] = score(
        cli, tmp_path, [example], "--metrics", "semantic_similarity,average", "--embedding", oracles / "elmo_tiny"
    )
    assert (row["semantic_similarity"], row["average"]) == pytest.approx((cosine, cosine), abs=1e-5)
