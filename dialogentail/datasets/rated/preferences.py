"""Pairs of answers by language models, of which people preferred one. Pairs with no winner are left out."""

import ast
import csv
import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dialogentail.datasets.manifest import remote_files
from dialogentail.datasets.rated.source import RatedSource, Scale, alternating_turns
from dialogentail.dialogue import Example, Turn
from dialogentail.io.json_files import read_json, read_json_lines

_PREFERENCE: dict[str, Scale] = {"preference": (0, 1)}


def _answer(texts: Sequence[str], system: str | None = None, conversation_id: str = "") -> Example:
    """The last of `texts`, which the user began."""
    *history, reply = (text.strip() for text in texts)
    turns = tuple(turn for turn in alternating_turns(history) if turn.content)
    return Example(turns, reply, system=system, conversation_id=conversation_id)


def _pair(answers: Sequence[Example], votes: Sequence[int | None]) -> Iterator[Example]:
    """Both answers, if more than half of the votes went to one. A vote is 0, 1 or None for a tie."""
    wins = [2 * votes.count(side) > len(votes) for side in (0, 1)]
    if any(wins) and all(answer.response for answer in answers):
        for answer, won in zip(answers, wins, strict=True):
            yield replace(answer, ratings=(float(won),))


# MT-Bench: 80 questions of two turns. The file joins each person's vote (`_x`) to GPT-4's (`_y`) on both turns.


def read_mt_bench(path: Path) -> Iterator[Example]:
    """At the second turn, each answer follows its own model's first."""
    matches = defaultdict(list)
    with zipfile.ZipFile(path) as archive, archive.open("human_gpt_comparison.csv") as member:
        for row in csv.DictReader(io.TextIOWrapper(member, "utf-8", newline="")):
            if row["turn_x"] == row["turn_y"]:
                matches[row["question_id"], row["model_a"], row["model_b"], int(row["turn_x"])].append(row)
    for (question, *models, turn), rows in matches.items():
        answers = []
        for side, model in zip("ab", models, strict=True):
            texts = [text for text, _ in ast.literal_eval(rows[0][f"conversation_{side}_x"])]
            answers.append(_answer(texts[: 2 * turn], model, f"mt-bench-{question}"))
        yield from _pair(answers, [{"model_a": 0, "model_b": 1}.get(row["winner_x"]) for row in rows])


MT_BENCH = RatedSource(
    "report",
    "pairs",
    "Zheng et al. 2023",
    "not checked",
    _PREFERENCE,
    remote_files(
        "rated/mt-bench",
        "https://raw.githubusercontent.com/Vibhanshu-555/Human-Aligned-LLM-Evaluation-Audit/d85394d71800d4d5081b5a18096f581aeeac4d66/data/processed",
        {"human_gpt_comparison.zip": (800_788, "cc2e8b6adabafb04e1af026bdd3d360a82d44aa4aebc189e988b9fa6ec55b47c")},
    ),
    read_mt_bench,
)


# LLMBar: one answer follows the instruction. In all parts but Natural, the other was made to look better.


def read_llmbar(path: Path) -> Iterator[Example]:
    for item in read_json(path):
        yield from _pair([_answer([item["input"], item[f"output_{side}"]]) for side in (1, 2)], [item["label"] - 1])


LLMBAR = RatedSource(
    "report",
    "pairs",
    "Zeng et al. 2024",
    "MIT",
    _PREFERENCE,
    remote_files(
        "rated/llmbar",
        "https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/Dataset/LLMBar",
        {
            "GPTInst.json=Adversarial/GPTInst/dataset.json": (
                211_768,
                "1002425f73c2cf54b6e6de99bce3f6c60fa2a17d13194772e37d7481c1351d42",
            ),
            "GPTOut.json=Adversarial/GPTOut/dataset.json": (
                32_640,
                "1ff56e520d7607750a9866a3be0f5b850392ca4477a1f69d80f32bd3e310f561",
            ),
            "Manual.json=Adversarial/Manual/dataset.json": (
                79_050,
                "0d9598769a39cdbbd265778c37e49939d41d5f76dcfb17bd75dcfa07516d3837",
            ),
            "Neighbor.json=Adversarial/Neighbor/dataset.json": (
                131_988,
                "6712c7eda6342602e0bc7c06c282fa95e2110d4e741a284026a62d937f9780a0",
            ),
            "Natural.json=Natural/dataset.json": (
                91_269,
                "f7127b7aa78104cb8e03a2b1b3ac0077e95b125714dd441a8ee63666145a3375",
            ),
        },
    ),
    read_llmbar,
)


# PandaLM's test set: three people's votes on the answers of five small models.


def read_pandalm(path: Path) -> Iterator[Example]:
    for item in read_json(path):
        replies = item["response1"], item["response2"]
        if all(isinstance(reply, str) for reply in replies):  # a few were saved as JSON's true
            prompt, models = f"{item['instruction']}\n\n{item['input']}", item["cmp_key"].split("_")
            answers = [_answer([prompt, reply], model) for reply, model in zip(replies, models, strict=True)]
            yield from _pair(answers, [{1: 0, 2: 1}.get(item[f"annotator{person}"]) for person in (1, 2, 3)])


PANDALM = RatedSource(
    "fit",
    "pairs",
    "Wang et al. 2024",
    "Apache-2.0",
    _PREFERENCE,
    remote_files(
        "rated/pandalm",
        "https://raw.githubusercontent.com/WeOpenML/PandaLM/3871806e72b4832f815ecafd24d3503c73403f48/data",
        {"testset-v1.json": (937_899, "cc154f9067c7382d7ea86f8f246511a5e1ac87e1fddd845c5938d789505b07a4")},
    ),
    read_pandalm,
)


# Tülu's evaluation: a row for each person's look at two answers, with whether each is acceptable and which is better.

_TULU_FILES = remote_files(
    "rated/tulu",
    "https://raw.githubusercontent.com/allenai/open-instruct/e6c3044aa6201c8bfa4573c1b03142af599e730d/human_eval/data",
    {"eval_annotations_tulu_1.xlsx": (389_547, "a60ff2d348f47bf2ca338b246968ee979e21cb6ba61ff526f266fea2305cb10c")},
)


def read_tulu(path: Path) -> Iterator[Example]:
    """Each distinct answer once, with every verdict on it: 1 for acceptable."""
    answers: dict[tuple[str, str], Example] = {}
    for row in _tulu_rows(path):
        for side, answer in zip("ab", _tulu_answers(row), strict=True):
            seen = answers.get(key := (row["prompt"], answer.response), answer)
            verdict = float(row[f"completion_{side}_is_acceptable"] == "yes")
            answers[key] = replace(seen, ratings=(*seen.ratings, verdict))
    return iter(answers.values())


def read_tulu_pairs(path: Path) -> Iterator[Example]:
    """Each distinct pair once, in whichever order people saw it. A slight preference counts as a vote."""
    answers: dict[tuple[str, ...], list[Example]] = {}
    votes = defaultdict(list)
    for row in _tulu_rows(path):
        shown = _tulu_answers(row)
        key = (row["prompt"], *sorted(answer.response for answer in shown))
        replies = [answer.response for answer in answers.setdefault(key, shown)]
        winner = dict(zip("ab", shown, strict=True)).get(row["preference"][0])
        votes[key].append(replies.index(winner.response) if winner else None)
    for key, pair in answers.items():
        yield from _pair(pair, votes[key])


def _tulu_rows(path: Path) -> list[dict[str, Any]]:
    import openpyxl

    # Not `data_only`: some answers are spreadsheet formulas, and people rated their text, not their value.
    header, *rows = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True)["sheet"].values
    return [dict(zip(map(str, header), row, strict=True)) for row in rows if any(row)]


def _tulu_answers(row: dict[str, Any]) -> list[Example]:
    return [_answer([row["prompt"], row[f"completion_{side}"]], row[f"model_{side}"]) for side in "ab"]


TULU = RatedSource("fit", "graded", "Wang et al. 2023", "Apache-2.0", {"acceptable": (0, 1)}, _TULU_FILES, read_tulu)
TULU_PAIRS = RatedSource("fit", "pairs", "Wang et al. 2023", "Apache-2.0", _PREFERENCE, _TULU_FILES, read_tulu_pairs)


# A sample of Anthropic's helpfulness comparisons: two transcripts that differ in the assistant's last turn.

_HH_SPEAKER = re.compile(r"\n\n(Human|Assistant):")


def read_hh_helpful(path: Path) -> Iterator[Example]:
    for _, item in read_json_lines(path):
        chosen, rejected = (_hh_answer(item[key]) for key in ("chosen", "rejected"))
        if chosen.history == rejected.history:
            yield from _pair([chosen, rejected], [0])


def _hh_answer(transcript: str) -> Example:
    _, *parts = _HH_SPEAKER.split(transcript)
    roles = {"Human": "user", "Assistant": "assistant"}
    *history, last = (Turn(text.strip(), roles[speaker]) for speaker, text in zip(parts[::2], parts[1::2], strict=True))
    return Example(tuple(history), last.content)


HH_HELPFUL = RatedSource(
    "fit",
    "pairs",
    "Bai et al. 2022",
    "MIT",
    _PREFERENCE,
    remote_files(
        "rated/hh-helpful",
        "https://raw.githubusercontent.com/Hypogenic-AI/llm-thankfulness-claude/f67849c8e5db445bbe990de871be1762e6088acd/datasets/hh-rlhf",
        {"helpful_train_sample.jsonl": (811_156, "aab3ec456d062438fa97897e9ec9abce4fc93a3aae4c954fd467fb6588ae8725")},
    ),
    read_hh_helpful,
)
