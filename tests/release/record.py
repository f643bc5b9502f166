"""Writes ``recorded/``: what release 268381e stored. It runs against that release, never today's code:

    git worktree add ../release 268381e
    PYTHONPATH=../release python tests/release/record.py

The texts are drawn from templates and the networks are tiny and random, so the numbers mean nothing in themselves.
"""

import json
import os
import random
import shutil
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

import probes
import torch
from dialogentail.models.judge.member import Member
from probes import RECORDED, run, run_json, scored_rows
from transformers import AutoModel

from dialogentail.dialogue import LABELS
from dialogentail.models.judge.differences import differences, save_differences
from dialogentail.models.judge.folder import Base, JudgeFolder
from tests.tiny_models import save_with_tokenizer, tiny_model

JUDGED = "--metrics coherence,entailment,length,bleu --coherence_model built_judge"
BERT = "train bert --model encoder --train_dataset pairs.jsonl --eval_dataset pairs.jsonl --no_cuda --max_steps 4"
BERT += " --train_batch_size 8 --learning_rate 0.01"
ESIM = "train esim --config esim.json"
JUDGE = "train judge rows.jsonl --coherence_model built_judge --folds 2 --epochs 1 --learning_rate 0.01"
STORED_MODELS = {
    "a built judge": "--metrics coherence,entailment --coherence_model built_judge",
    "an adapted judge": "--metrics coherence --coherence_model adapted_judge",
    "a fine-tuned folder": "--metrics entailment --bert_dir bert",
    "an ESIM archive": "--metrics entailment --esim_model esim/model.tar.gz",
}
NOUNS = ["cats", "dogs", "tea", "coffee", "music", "books", "pizza", "work"]


def write_json_lines(name, rows):
    Path(name).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")


def write_inputs():
    draw = random.Random(0)
    rows = []
    for number in range(12):
        first, second = draw.sample(NOUNS, 2)
        history = [f"I love {first}.", f"Do you like {second} too?"]
        replies = {"old": f"I know {draw.choice(NOUNS)}", "new": f'Yes, I like "{second}" very very well.'}
        rows += [
            {"id": number, "system": system, "history": history, "response": reply}
            | {"reference": f"I like {second} very well.", "rating": draw.randint(0, 3)}
            for system, reply in replies.items()
        ]
    rows[0]["response"], rows[2]["response"] = "", "=café, 007"
    write_json_lines("rows.jsonl", rows)
    write_json_lines(
        "pairs.jsonl",
        (
            {"sentence1": f"i like {noun}", "sentence2": f"{cue} {draw.choice(NOUNS)}", "gold_label": label}
            for noun in NOUNS
            for cue, label in zip(("yes", "ok", "no"), LABELS, strict=True)
        ),
    )
    vectors = (" ".join([word, *(f"{draw.gauss(0, 1):.3f}" for _ in range(4))]) for word in [*NOUNS, "i", "like"])
    texts = {
        "vectors.txt": "\n".join(vectors),
        "esim.json": json.dumps(esim_config(), indent=1),
    }
    for name, text in texts.items():
        Path(name).write_text(text + "\n")


def esim_config():
    def layer(inputs, outputs, activation):
        return {"input_dim": inputs, "hidden_dims": outputs, "num_layers": 1, "activations": activation}

    lstm = {"type": "lstm", "input_size": 4, "hidden_size": 2, "bidirectional": True}
    words = {"type": "embedding", "pretrained_file": "vectors.txt", "embedding_dim": 4}
    return {
        "dataset_reader": {"type": "snli", "token_indexers": {"tokens": {"type": "single_id"}}},
        "train_data_path": "pairs.jsonl",
        "validation_data_path": "pairs.jsonl",
        "model": {
            "type": "esim",
            "dropout": 0.1,
            "text_field_embedder": {"token_embedders": {"tokens": words}},
            "encoder": lstm,
            "similarity_function": {"type": "dot_product"},
            "projection_feedforward": layer(16, 4, "tanh"),
            "inference_encoder": lstm,
            "output_feedforward": layer(16, 4, "tanh"),
            "output_logit": layer(4, 3, "linear"),
        },
        "iterator": {"type": "bucket", "batch_size": 8},
        "trainer": {
            "optimizer": {"type": "adam", "lr": 0.05},
            "num_epochs": 1,
            "num_serialized_models_to_keep": 0,
            "cuda_device": -1,
        },
    }


def write_models():
    save_with_tokenizer(tiny_model(AutoModel, hidden_size=8, intermediate_size=8, num_hidden_layers=1), "encoder")
    # A real build takes a GPU, so this judge is put together from the parts that a build uses.
    base = Base("encoder", layers=1)
    judge, member = JudgeFolder(Path("built_judge"), (base,), ("coherence", *LABELS)), Member(base, 4)
    member.head.weight.data.normal_(generator=torch.Generator().manual_seed(0))
    judge.write_description()
    save_differences(differences(member, Member(base, 4)), judge.weights(0))

    run(f"dialogentail {JUDGE} --output_dir adapted_judge")
    run(f"dialogentail {ESIM} -s esim")
    run(f"dialogentail {BERT} --output_dir bert")
    # Stopped as by Ctrl-C, just after its first checkpoint.
    with mock.patch("dialogentail.train.bert.job.write_log", side_effect=KeyboardInterrupt), suppress(AssertionError):
        run(f"dialogentail {BERT} --output_dir stopped_bert --save_seconds 0")
    for needless in ("bert/training_curve.png", "esim/.lock"):
        Path(needless).unlink(missing_ok=True)


def write_scores():
    Path("scores").mkdir()
    for suffix in ("jsonl", "json", "csv", "tsv", "parquet"):
        run(f"dialogentail score rows.jsonl {JUDGED} --output scores/scores.{suffix}")
    run("dialogentail score rows.jsonl --metrics coherence,entailment --output scores/shipped.jsonl")
    for flags in STORED_MODELS.values():
        scored_rows(flags)


def in_a_copy(probe):
    with tempfile.TemporaryDirectory() as scratch, chdir(shutil.copytree(RECORDED, Path(scratch, "copy"))):
        return probe()


def numbers(rows):
    """Only the columns that metrics added."""
    given = {"id", "system", "history", "response", "references", "rating", "conversation_id"}
    return {column: [row[column] for row in rows] for column in rows[0] if column not in given}


def recovered_esim():
    command = f"""{ESIM} -s esim --recover --overrides '{{"trainer.num_epochs": 2}}'"""
    return {"command": command, "validation_loss": run_json(command)["validation_loss"]}


def parsed_vectors():
    probes.write_large_vectors()
    scores = numbers(scored_rows(flags := "--metrics greedy --embedding large.txt --no_cache"))
    Path("large.txt").unlink()
    return {"flags": flags, "scores": scores}


def write_expected(name, entries):
    """An entry a line, which keeps the files short and their differences readable."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    Path(name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    os.environ |= {"DIALOGENTAIL_CACHE": "cache", "DIALOGENTAIL_DATA_OFFLINE": "1"}
    RECORDED.mkdir()  # move the present one aside first
    os.chdir(RECORDED)
    write_inputs()
    write_models()
    write_scores()
    stored = {
        "models": {
            name: {"flags": flags, "scores": numbers(scored_rows(flags))} for name, flags in STORED_MODELS.items()
        },
        "score_files": {"flags": JUDGED, "scores": numbers(scored_rows(JUDGED))},
        "vectors": parsed_vectors(),
        "bert": BERT,
        "esim": in_a_copy(recovered_esim),
    }
    Path("expected").mkdir()
    write_expected("expected/stored.json", stored)


if __name__ == "__main__":
    main()
