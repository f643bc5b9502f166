"""Published corpora of assistants, task bots and chat. In every dialogue the speakers alternate, the user first."""

import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from dialogentail.dialogue import Dialogue
from dialogentail.io.json_files import read_json, read_json_lines
from dialogentail.io.tables import read_table

_HH_SPEAKER = re.compile(r"\n\n(Human|Assistant):")
_PERSONA_LINE = re.compile(r"^(User [12]): *(.+)$", re.MULTILINE)
_PLACEHOLDER = re.compile(r"[\[(][^\])]*name[^\])]*[\])]", re.IGNORECASE)
_DEAL_BUTTONS = {"Submit-Deal", "Accept-Deal", "Reject-Deal", "Walk-Away"}


def read_dolly(path: Path) -> Iterator[Dialogue]:
    """Conover et al. 2023: an instruction, with the text that it is about, and a person's answer."""
    for _, row in read_json_lines(path):
        yield Dialogue((f"{row['instruction']}\n\n{row['input']}".strip(), row["output"].strip()))


def read_sampled_answers(path: Path) -> Iterator[Dialogue]:
    """Open Assistant's model evaluations: each prompt with the first answer that the model gave."""
    for item in read_json(path)["prompts"]:
        answer = item["results"][0]["outputs"][0].replace("<|endoftext|>", "")
        yield Dialogue((item["prompt"].strip(), answer.strip()))


def read_mtrag(path: Path) -> Iterator[Dialogue]:
    """Katsis et al. 2025: each conversation up to its last task, but for those on FiQA, which is non-commercial."""
    tasks = sorted((task for _, task in read_json_lines(path)), key=lambda task: len(task["input"]))
    last_tasks = {task["conversation_id"]: task for task in tasks if task["Collection"] != "fiqa"}
    for task in last_tasks.values():
        yield _alternating((turn["speaker"], turn["text"]) for turn in (*task["input"], task["targets"][0]))


def read_hh(path: Path) -> Iterator[Dialogue]:
    """Bai et al. 2022: the transcript that its rater chose."""
    for _, row in read_json_lines(path):
        pieces = _HH_SPEAKER.split(row["chosen"])
        yield _alternating(zip(pieces[1::2], pieces[2::2], strict=True))


def read_sgd(path: Path) -> Iterator[Dialogue]:
    """The Schema-Guided Dialogues of Rastogi et al. 2020."""
    for dialogue in read_json(path):
        yield _alternating((turn["speaker"], turn["utterance"]) for turn in dialogue["turns"])


def read_multiwoz(path: Path) -> Iterator[Dialogue]:
    """Budzianowski et al. 2018, as a zip file of one JSON object."""
    with zipfile.ZipFile(path) as archive:
        dialogues = json.loads(archive.read(archive.namelist()[0]))
    for dialogue in dialogues.values():
        yield Dialogue(tuple(turn["text"].strip() for turn in dialogue["log"]))


def read_taskmaster(path: Path) -> Iterator[Dialogue]:
    """Byrne et al. 2019."""
    for dialogue in read_json(path):
        yield _alternating((turn["speaker"], turn["text"]) for turn in dialogue["utterances"])


def read_casino(path: Path) -> Iterator[Dialogue]:
    """Chawla et al. 2021, without the presses of buttons that end a negotiation."""
    for dialogue in read_json(path):
        yield _alternating(
            (turn["id"], turn["text"]) for turn in dialogue["chat_logs"] if turn["text"] not in _DEAL_BUTTONS
        )


def read_synthetic_persona_chat(path: Path) -> Iterator[Dialogue]:
    """Jandaghi et al. 2023, without the turns in which the generator left a placeholder for a name."""
    for _, row in read_table(path):
        lines = _PERSONA_LINE.findall(row["Best Generated Conversation"])
        yield _alternating((speaker, text) for speaker, text in lines if not _PLACEHOLDER.search(text))


def _alternating(turns: Iterable[tuple[str, str]]) -> Dialogue:
    """From each speaker and text. What one speaker says in a row becomes one turn."""
    spoken = ((speaker, text.strip()) for speaker, text in turns if text.strip())
    return Dialogue(tuple("\n".join(text for _, text in run) for _, run in groupby(spoken, lambda turn: turn[0])))
