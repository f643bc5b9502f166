"""What a column is called in a plot's file name, title and axes."""

from dialogentail.jobs.evaluate.results import Agreement
from dialogentail.jobs.evaluate.scores import SECOND_ENTAILMENT, Column
from dialogentail.report.style import plain_label

_PREFIXES = {"semantic_similarity": "SS_", "semantic_distance": "SD_", "entailment": "", SECOND_ENTAILMENT: "esim_"}
_QUANTITIES = {
    "entailment": "P(entailment)",
    SECOND_ENTAILMENT: "ESIM P(entailment)",
    "average": "Embedding average",
    "greedy": "Greedy matching",
    "extrema": "Vector extrema",
    "bleu": "BLEU",
    "rouge_l": "ROUGE-L",
}


def stem(column: Column) -> str:
    """The column's name in the 2019 style, such as ``SS_Utt_-1``, for the paper's metrics."""
    if column.metric not in _PREFIXES:
        return column.name
    return _PREFIXES[column.metric] + (f"Utt_-{column.turn}" if column.turn else "context")


def title(data_name: str, column: Column) -> str:
    if column.turn:
        return f"{plain_label(data_name)}: {column.against}"
    return plain_label(data_name) + (": whole history" if column.metric in _PREFIXES else "")


def quantity(column: Column) -> str:
    return _QUANTITIES.get(column.metric, column.metric.replace("_", " ").capitalize())


def rating(agreement: Agreement) -> str:
    return f"{agreement.source.capitalize()} rating"
