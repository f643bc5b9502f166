"""Replies rated 1 if they are consistent with what their speaker said before, and 0 if they contradict it."""

from collections.abc import Iterator
from pathlib import Path

from dialogentail.datasets.manifest import remote_files
from dialogentail.datasets.rated.source import RatedSource, alternating_turns
from dialogentail.dialogue import Example, Turn
from dialogentail.io.json_files import read_json_lines


def read_decode(path: Path) -> Iterator[Example]:
    """The last turn of each of DECODE's conversations of people with bots."""
    for _, item in read_json_lines(path):
        *earlier, last = item["turns"]
        roles = {True: "assistant", False: "user"}
        yield Example(
            tuple(Turn(turn["text"].strip(), roles[turn["agent_id"] == last["agent_id"]]) for turn in earlier),
            last["text"].strip(),
            system=item["auxiliary"]["original_model"],
            conversation_id=item["conversation_id"],
            ratings=(0.0 if item["is_contradiction"] else 1.0,),
        )


DECODE = RatedSource(
    "report",
    "binary",
    "Nie et al. 2021",
    "not checked",
    {"consistency": (0, 1)},
    remote_files(
        "consistency/decode",
        "https://raw.githubusercontent.com/kevin1zc/csci662-project/f945d5fd7ef61393c8b8df6484e6ca76fbf12c9e/decode_v0.1",
        {"human-bot.jsonl": (1_769_282, "8da52ac6051ada1f04058e790af45a49960f5eb2f9d08a75ab91c72ad5617f72")},
    ),
    read_decode,
)

# The random candidates are left out: nobody checked them against the persona.
_CANDIDATES = {"label": ("true", 1.0), "similar": ("entailed", 1.0), "neg": ("contradicting", 0.0)}


def read_dnli_candidates(path: Path) -> Iterator[Example]:
    """Each candidate reply of Dialogue NLI's contexts, which have a persona. A candidate's kind is its system."""
    for _, item in read_json_lines(path):
        history = alternating_turns(item["prefix"])
        for kind, (system, rating) in _CANDIDATES.items():
            for reply in item["candidates"][kind]:
                yield Example(
                    history,
                    reply,
                    system=system,
                    references=tuple(item["eval_labels"]),
                    persona=tuple(item["persona"]),
                    ratings=(rating,),
                )


DNLI = RatedSource(
    "fit",
    "binary",
    "Welleck et al. 2019",
    "not checked",
    {"consistency": (0, 1)},
    remote_files(
        "consistency/dnli",
        "https://raw.githubusercontent.com/ryanshea10/personachat_offline_rl/b13b0a0cca02045201d1bce0bcfa87225a9c09c4/data/eval_data",
        {
            "valid_attributes.jsonl": (231_158, "a4dc7678cbb4d820cf6234f660895752b0b0e6ed1bc20fe8d1682e83eaea69f1"),
            "valid_havenot.jsonl": (727_944, "6243f5dbfafe9ea05913374accbff0bb467b361dc218c219234e0c11d4da7269"),
            "valid_likedislike.jsonl": (487_670, "ca79ce3b521246d8ac288b36d2e996dd902b150a6d93eac20779032e5478bc83"),
        },
    ),
    read_dnli_candidates,
)
