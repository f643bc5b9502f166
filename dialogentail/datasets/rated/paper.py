"""The 2019 paper's responses and ratings (Dziri et al.), and a demo set of the same shape that needs no download."""

import json
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from dialogentail.datasets.download import Check, fetch
from dialogentail.datasets.manifest import TOOLKIT_BUCKET, remote_files
from dialogentail.datasets.rated.source import RatedSource, alternating_turns
from dialogentail.dialogue import Example
from dialogentail.logs.judgments import join_judgments, read_judgments
from dialogentail.logs.response_file import read_response_file, sample_examples


def paper_files(corpus: str) -> tuple[str, str]:
    return f"rated/thred/responses_{corpus}.txt", f"rated/thred/human_mer_{corpus}.pkl"


def paper_responses(corpus: str) -> Path:
    return fetch(paper_files(corpus)[0], read_response_file)


def paper_judgments(corpus: str) -> Path:
    return fetch(paper_files(corpus)[1], read_judgments)


def read_paper_set(responses: Path, judgments: Path) -> list[Example]:
    """150 dialogues, each answered by four systems."""
    return join_judgments(sample_examples(read_response_file(responses)), judgments)


def _paper(corpus: str) -> RatedSource:
    names = [Path(path).name for path in paper_files(corpus)]
    paths = remote_files("rated/thred", f"{TOOLKIT_BUCKET}/thred/eval", dict.fromkeys(names))
    checks: dict[str, Check] = {paths[0]: read_response_file, paths[1]: read_judgments}
    return RatedSource(
        "paper",
        "graded",
        "Dziri et al. 2019",
        "not known",
        {"quality": (0, 3)},
        paths,
        read_paper_set,
        together=True,
        checks=checks,
    )


REDDIT, OPENSUBTITLES = _paper("reddit"), _paper("opensubtitles")


def read_demo() -> Iterator[Example]:
    """40 conversations answered by four imagined systems.

    A language model wrote the texts and the ratings. The set shows the tool and is never evidence of quality.
    """
    conversations = json.loads(files("dialogentail.datasets").joinpath("demo.json").read_bytes())
    for number, conversation in enumerate(conversations):
        for system, (rating, reply) in conversation["replies"].items():
            yield Example(
                alternating_turns(conversation["history"]),
                reply,
                system=system,
                conversation_id=f"demo-{number}",
                references=(conversation["reference"],),
                ratings=(rating,),
            )


DEMO = RatedSource(
    "demo", "graded", "model-written and model-labelled", "MIT", {"quality": (0, 3)}, (), read_demo, together=True
)
