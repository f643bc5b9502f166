"""The responses and ratings of Dziri et al. (2019): 150 dialogues each from Reddit and OpenSubtitles."""

from pathlib import Path

from dialogentail.datasets.download import fetch
from dialogentail.dialogue import Example
from dialogentail.formats.judgments import join_judgments, read_judgments
from dialogentail.formats.response_file import read_response_file, sample_examples


def paper_files(corpus: str) -> tuple[str, str]:
    return f"rated/thred/responses_{corpus}.txt", f"rated/thred/human_mer_{corpus}.pkl"


def paper_responses(corpus: str) -> Path:
    return fetch(paper_files(corpus)[0], read_response_file)


def paper_judgments(corpus: str) -> Path:
    return fetch(paper_files(corpus)[1], read_judgments)


def load_paper_set(corpus: str) -> list[Example]:
    return join_judgments(sample_examples(read_response_file(paper_responses(corpus))), paper_judgments(corpus))
