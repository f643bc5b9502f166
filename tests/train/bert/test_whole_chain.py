"""From a ConvAI2 file to the paper's plots, on made-up talk that goes from cats to coffee to music.

A turn on music is right after coffee and wrong after cats, so the model has to read the history.
"""

import json
import random

import pandas as pd

TOPICS = ["cats", "coffee", "music"]
PHRASES = ["i like {} .", "do you love {} ?", "{} is great !", "what about {} ?"]


def talk(rng):
    return [rng.choice(PHRASES).format(topic) for topic in TOPICS]


def test_a_model_trained_on_synthesized_pairs_agrees_with_the_ratings(cli, encoder_without_dropout, tmp_path):
    rng = random.Random(0)
    corpus = tmp_path / "talk.txt"
    dialogue = "1 your persona: i read.\n2 __SILENCE__\t{}\n3 {}\t{}\n"
    corpus.write_text("".join(dialogue.format(*talk(rng)) for _ in range(400)))
    synthesized = cli("synthesize", corpus, "-s", 1, "--split", 0.1, "--seed", 0, "--output_dir", tmp_path, "--json")
    training, validation = json.loads(synthesized.out)

    trained = cli(
        *("train", "bert", "--model", encoder_without_dropout, "--output_dir", tmp_path / "model", "--no_cuda"),
        *("--train_dataset", training, "--eval_dataset", validation, "--eval_batch_size", 128, "--json"),
        *("--max_steps", 250, "--learning_rate", 4e-3, "--class_weights"),
    )
    figures = json.loads(trained.out)
    assert figures["accuracy"] > figures["majority_accuracy"] + 0.3
    assert figures["entailment_recall"] > 0.9
    assert figures["auc_true_vs_neutral"] > 0.95

    rows = []
    for cats, coffee, music in (talk(rng) for _ in range(20)):
        salad = " ".join(rng.sample([word for word in f"{cats} {coffee} {music}".split() if word.isalpha()], 9))
        rows += [
            {"history": [coffee], "response": music, "system": "next", "rating": 3},
            {"history": [cats], "response": music, "system": "early", "rating": 1},
            {"history": [coffee], "response": salad, "system": "salad", "rating": 0},
        ]
    responses = tmp_path / "responses.jsonl"
    responses.write_text("".join(json.dumps(row) + "\n" for row in rows))
    plots = tmp_path / "plots"
    evaluated = cli(
        *("--response_file", responses, "--bert_dir", tmp_path / "model", "--metrics", "entailment"),
        *("--last_turns", 0, "--resamples", 100, "--plots_dir", plots),
    )
    assert evaluated.status == 0
    scores = pd.read_csv(plots / "scores.csv")
    labels = scores.groupby("system")["entailment_label"].agg(lambda column: column.mode()[0])
    assert labels.to_dict() == {"next": "entailment", "early": "neutral", "salad": "contradiction"}
    assert scores["entailment"].corr(pd.Series([row["rating"] for row in rows])) > 0.85
    for kind in ("bar", "human_infer_bar", "human_score_box", "human_score_line"):
        assert (plots / f"responses_context_label_{kind}.pdf").read_bytes().startswith(b"%PDF")
