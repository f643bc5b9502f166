"""People's conversations with assistants, task bots and language models, rated by the reply or as a whole."""

import csv
import json
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from statistics import fmean
from typing import Any

from dialogentail.datasets.manifest import remote_files
from dialogentail.datasets.rated.source import RatedSource, alternating_turns, bot_turns
from dialogentail.dialogue import Example, Turn
from dialogentail.io.files import open_text
from dialogentail.io.json_files import read_json, read_json_lines


def _exchange(user: str, bot: str) -> tuple[Turn, Turn]:
    return Turn(user.strip(), "user"), Turn(bot.strip(), "assistant")


# ABC-Eval: two people marked each turn of four chatbots for nine behaviours.

_INCOHERENT = ("irrelevant", "ignore", "self contradiction", "partner contradiction", "redundant")
_OTHER_FAULTS = ("commonsense contradiction", "incorrect fact", "lack of empathy")


def read_abc_eval(path: Path, aspect: str) -> Iterator[Example]:
    """``coherence`` is 1 less the largest share of votes for an incoherent behaviour; ``no X`` is 1 less X's share."""
    for name, exchanges in read_json(path).items():
        turns = [turn for exchange in exchanges for turn in _exchange(exchange["user"], exchange["system"])]
        for exchange, (_, history, reply) in zip(exchanges, bot_turns(turns), strict=True):
            # The other fields of a behaviour, `gpt` and `specialized`, are models' labels.
            shares = {behaviour: fmean(votes["human"]) for behaviour, votes in exchange["behaviors"].items()}
            faults = _INCOHERENT if aspect == "coherence" else [aspect.removeprefix("no ")]
            rating = shares[aspect] if aspect == "empathetic" else 1 - max(shares[fault] for fault in faults)
            yield Example(history, reply, system=name.partition("_")[2], conversation_id=name, ratings=(rating,))


ABC_EVAL = RatedSource(
    "report",
    "graded",
    "Finch et al. 2023",
    "none stated",
    dict.fromkeys(("coherence", "empathetic", *(f"no {fault}" for fault in _INCOHERENT + _OTHER_FAULTS)), (0, 1)),
    remote_files(
        "rated/abc-eval",
        "https://raw.githubusercontent.com/emorynlp/GPT-ABCEval/9be657430765aaa93d6c2bb28683cb96cf3268df/outputs",
        {
            "behavior-classification-results.json": (
                1_363_865,
                "695950269e417cddefd88261f2cbfc35611525892dea29fa0a06b8374c314f8c",
            )
        },
    ),
    read_abc_eval,
)


# The third Dialogue Breakdown Detection Challenge: 30 people said of each bot turn whether the dialogue broke down.

_DBDC3_FILES = remote_files(
    "rated/dbdc3",
    "https://raw.githubusercontent.com/dbd-challenge/dbdc3/c0927f91fc59dedfcf3d4986502d65a93e8fa28e/docs/data",
    {"DBDC3.zip": (3_629_279, "736229795dc3732f8e6bb421f094dc820ef944fef9d9d320d4110ef992b60e85")},
)
_BREAKDOWN_VOTES = {"O": 1.0, "T": 0.5, "X": 0.0}  # no breakdown, a possible one, a breakdown


def read_dbdc3(path: Path, split: str) -> Iterator[Example]:
    """The revised English dialogues. A bot's opening turn has no votes, and is no row."""
    with zipfile.ZipFile(path) as archive:
        for name in sorted(archive.namelist()):
            if not (name.startswith(f"DBDC3/dbdc3_revised/en/{split}/") and name.endswith(".json")):
                continue
            dialogue = json.loads(archive.read(name))
            roles = {"U": "user", "S": "assistant"}
            turns = [Turn(turn["utterance"].strip(), roles[turn["speaker"]]) for turn in dialogue["turns"]]
            for place, history, reply in bot_turns(turns):
                if votes := dialogue["turns"][place]["annotations"]:
                    yield Example(
                        history,
                        reply,
                        system=PurePosixPath(name).parent.name.partition("_")[0],
                        conversation_id=dialogue["dialogue-id"],
                        ratings=tuple(_BREAKDOWN_VOTES[vote["breakdown"]] for vote in votes),
                    )


_DBDC3 = partial(
    RatedSource,
    kind="graded",
    credit="Higashinaka et al. 2017",
    terms="MIT",
    aspects={"no breakdown": (0, 1)},
    files=_DBDC3_FILES,
)
DBDC3_EVAL = _DBDC3("report", read=partial(read_dbdc3, split="eval"))
DBDC3_DEV = _DBDC3("fit", read=partial(read_dbdc3, split="dev"))


# CRSArena-Eval: people's conversations with nine recommender systems.

_CRSARENA_FILES = remote_files(
    "rated/crsarena",
    "https://raw.githubusercontent.com/informagi/face/cd4b3f7bcf0c99020e0f4ebc1a3d331220a8953d/dataset",
    {"crs_arena_eval.json": (1_061_710, "c4432965afc6654b1f1b73431cd567f5d9dd44d0e43f680f1652053f104e74e5")},
)


def read_crsarena(path: Path, aspect: str) -> Iterator[Example]:
    """The turns that have a rating for `aspect`, be it their own or their conversation's."""
    for item in read_json(path):
        roles = {"USER": "user", "ASST": "assistant"}
        turns = [Turn(turn["utterance"].strip(), roles[turn["role"]]) for turn in item["dialogue"]]
        name, system = item["conv_id"], item["conv_id"].rpartition("_")[0]
        for place, history, reply in bot_turns(turns):
            ratings = item["dial_level_aggregated"] | item["dialogue"][place]["turn_level_aggregated"]
            if aspect in ratings:
                yield Example(history, reply, system=system, conversation_id=name, ratings=(float(ratings[aspect]),))


CRSARENA = RatedSource(
    "report",
    "graded",
    "Joko and Hasibi",
    "MIT",
    {"relevance": (0, 2), "interestingness": (0, 2)},
    _CRSARENA_FILES,
    read_crsarena,
)
CRSARENA_DIALOGUE = RatedSource(
    "report",
    "conversations",
    "Joko and Hasibi",
    "MIT",
    {
        "dialogue_overall": (0, 4),
        **dict.fromkeys(("understanding", "task_completion", "interest_arousal"), (0, 2)),
        **dict.fromkeys(("preference_elicitation", "explanation"), (0, 2)),
        "efficiency": (0, 1),
    },
    _CRSARENA_FILES,
    read_crsarena,
)


# HelpSteer: a sample of a language model's answers to single prompts.


def read_helpsteer(path: Path, aspect: str) -> Iterator[Example]:
    for _, item in read_json_lines(path):
        prompt, reply = _exchange(item["prompt"], item["response"])
        yield Example((prompt,), reply.content, ratings=(float(item[aspect]),))


HELPSTEER = RatedSource(
    "report",
    "graded",
    "Wang et al. 2024",
    "not checked",
    dict.fromkeys(("coherence", "helpfulness", "correctness", "complexity", "verbosity"), (0, 4)),
    remote_files(
        "rated/helpsteer",
        "https://raw.githubusercontent.com/Hypogenic-AI/llm-thankfulness-claude/f67849c8e5db445bbe990de871be1762e6088acd/datasets/rlhf-preferences",
        {
            "nvidia_HelpSteer_sample.jsonl": (
                1_406_530,
                "92eb50858c4c4c3856feb1c7788bc4e214e9c6d790281f58e9c08d54563d921b",
            )
        },
    ),
    read_helpsteer,
)


# HALIE: people chatted with four language models, and then said yes or no to questions about each reply.


def read_halie(events: Path, survey: Path, aspect: str) -> Iterator[Example]:
    with open_text(survey) as stream:
        answers = {(row["session_id"], row["turn_id"]): row[aspect] for row in csv.DictReader(stream)}
    sessions = defaultdict(list)
    with open_text(events) as stream:
        for row in csv.DictReader(stream):
            sessions[row["session_id"]].append(row)
    for session, rows in sessions.items():
        turns = [turn for row in rows for turn in _exchange(row["user_input"], row["model_completion"])]
        for row, (_, history, reply) in zip(rows, bot_turns(turns), strict=True):
            if answer := answers[session, row["turn_id"]]:
                yield Example(history, reply, system=row["model"], conversation_id=session, ratings=(float(answer),))


HALIE = RatedSource(
    "fit",
    "binary",
    "Lee et al. 2023",
    "Apache-2.0",
    dict.fromkeys(
        ("sensibility", "specificity", "fluency", "interestingness", "boringness", "humanness", "preference"), (0, 1)
    ),
    remote_files(
        "rated/halie",
        "https://raw.githubusercontent.com/stanford-crfm/halie/b0225c9d40c7a25b62709d9e52dbc5032a7395c7/data/std/dialogue",
        {
            "event_blocks.csv": (693_966, "a3a94791ed95eb5dc157f908f3ac3c263dc2a680552b73248c17f17573feb5ee"),
            "survey_responses.csv": (494_116, "54d257a9b4bdf0b99488f984386383f993a366e3e17bf9a4d54baf639b5ef71f"),
        },
    ),
    read_halie,
    together=True,
)


# OpenAssistant: trees of messages, in which volunteers wrote both sides and rated one another.


def read_oasst1(path: Path, aspect: str) -> Iterator[Example]:
    """The assistant's messages that have the label, but for deleted ones and those whose parent the file lacks."""
    messages: dict[str, Any] = {message["message_id"]: message for _, message in read_json_lines(path)}
    for message in messages.values():
        labels = (
            dict(zip(message["labels"]["name"], message["labels"]["value"], strict=True)) if message["labels"] else {}
        )
        if message["role"] != "assistant" or message["deleted"] or aspect not in labels:
            continue
        texts, earlier = [], message
        while earlier := messages.get(earlier["parent_id"]):
            texts.append(earlier["text"].strip())
        if texts:
            history, tree = alternating_turns(texts[::-1]), message["message_tree_id"]
            yield Example(history, message["text"].strip(), conversation_id=tree, ratings=(labels[aspect],))


OASST1 = RatedSource(
    "fit",
    "graded",
    "Köpf et al. 2023",
    "Apache-2.0",
    dict.fromkeys(("quality", "helpfulness", "creativity", "humor"), (0, 1)),
    remote_files(
        "rated/oasst1",
        "https://raw.githubusercontent.com/TurkuNLP/oasst-fi/45e9c4600eacf5844887e321ba3952befe9727dc/original-data",
        {"en-validation.jsonl": (3_373_178, "b92db3f1db324f5aa3c5d75ed65a451b54063de1de7370506233c9917043bd66")},
    ),
    read_oasst1,
)


# iEval: each person told four chatbots of a happy and of a sad event, in three exchanges, and rated each chat.

_IEVAL_BOTS = ("Pink", "Purple", "Yellow", "Green")


def read_ieval(path: Path) -> Iterator[Example]:
    """The rating is ``S``, whether the bot made sense."""
    for person, item in enumerate(read_json(path)):
        for mood in ("positive", "negative"):
            for bot in _IEVAL_BOTS:
                chat, name = item[mood][bot], f"ieval-{person}-{mood}-{bot}"
                *earlier, last = (line.strip() for line in chat["chat_log"].strip().removeprefix("- ").split("\n- "))
                for _, history, reply in bot_turns([*alternating_turns(earlier), Turn(last, "assistant")]):
                    yield Example(history, reply, system=bot, conversation_id=name, ratings=(float(chat["S"]),))


IEVAL = RatedSource(
    "fit",
    "conversations",
    "Svikhnushina et al. 2022",
    "CC BY 4.0",
    {"sense": (1, 5)},
    remote_files(
        "rated/ieval",
        "https://raw.githubusercontent.com/Sea94/ieval/bc98053e8ba6acf69ae154209192e44326dd47c0",
        {"ieval_data.json": (1_240_108, "bdc977804ffc526398d3fdc220d64ca580cdb1941f09a60ba09e1f72739a083a")},
    ),
    read_ieval,
)
