"""The replies to read first: where a candidate fell furthest behind its baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from dialogentail.dialogue import Example
from dialogentail.jobs.compare.rows import row_example


@dataclass(frozen=True)
class Drop:
    """Both systems' replies at one point of a conversation. The texts are empty if the files hold only scores."""

    conversation_id: str
    last_turn: str
    baseline_response: str
    baseline_score: float
    candidate_response: str
    candidate_score: float


def largest_drops(
    baseline: pd.DataFrame, candidate: pd.DataFrame, conversations: Sequence[str], metric: str, direction: int
) -> list[Drop]:
    """In each of `conversations`, the reply that lost most against the baseline's at the nearest turn."""
    drops = []
    for conversation in conversations:
        before, after = (_replies(table, conversation, metric) for table in (baseline, candidate))
        matched = [(_nearest(before, example), (example, score)) for example, score in after]
        (old, old_score), (new, new_score) = min(matched, key=lambda pair: direction * (pair[1][1] - pair[0][1]))
        last_turn = new.history[-1].content if new.history else ""
        drops.append(Drop(conversation, last_turn, old.response, old_score, new.response, new_score))
    return drops


def _replies(table: pd.DataFrame, conversation: str, metric: str) -> list[tuple[Example, float]]:
    rows = table[(table["conversation_id"] == conversation) & table[metric].notna()]
    return [(row_example(row), row[metric]) for row in rows.to_dict("records")]


def _nearest(replies: Sequence[tuple[Example, float]], example: Example) -> tuple[Example, float]:
    return min(replies, key=lambda reply: abs(len(reply[0].history) - len(example.history)))
