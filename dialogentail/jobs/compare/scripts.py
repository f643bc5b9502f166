"""What a candidate left unanswered or left out, going by the user's words on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from dialogentail.logs.messages import ASSISTANT
from dialogentail.scores.breakdowns import ReplyCounts, ending, only_greeted, wording
from dialogentail.scores.conversations import ScoredConversation

REPLAYED_FROM = 0.8
"""The share of a candidate's conversations that must follow the baseline's for the two to have one script."""


@dataclass(frozen=True)
class Script:
    """The user's side of a conversation, as hashes. `openings` has one for each turn, of all turns up to it."""

    id: str
    answered: frozenset[int]
    openings: list[int]
    left_open: int | None  # the last turn, if it got no reply
    in_call: bool
    is_counted: bool  # as unanswered, whatever the baseline did

    @classmethod
    def of(cls, conversation: ScoredConversation) -> "Script":
        asked = [
            (wording(reply.last_turn), reply.is_empty)
            for reply in conversation.replies
            if reply.example.history and reply.example.history[-1].role != ASSISTANT
        ]
        end = ending(conversation)
        left_open = wording(end.words) if end and end.words else None
        turns = [*(turn for turn, _ in asked), *([] if left_open is None else [left_open])]
        openings = list(accumulate(turns, lambda before, turn: hash((before, turn))))
        answered = frozenset(turn for turn, is_empty in asked if not is_empty)
        return cls(
            conversation.id, answered, openings, left_open, bool(end and end.in_call), only_greeted(conversation)
        )

    @property
    def answered_openings(self) -> list[int]:
        return self.openings if self.left_open is None else self.openings[:-1]


def count_silence(
    baseline: Sequence[ScoredConversation], candidate: Sequence[ScoredConversation], counts: ReplyCounts
) -> None:
    """Add to the candidate's `counts` what only its baseline can show."""
    theirs, ours = ([script for script in map(Script.of, side) if script.openings] for side in (baseline, candidate))
    counts.stopped += _count_owed(theirs, ours)

    their_openings, their_wholes = {o for s in theirs for o in s.openings}, {s.openings[-1] for s in theirs}
    following = sum(s.openings[-1] in their_openings or not their_wholes.isdisjoint(s.openings) for s in ours)
    if not ours or following < REPLAYED_FROM * len(ours):
        return
    our_openings, our_wholes = {o for s in ours for o in s.openings}, {s.openings[-1]: s for s in ours}
    unmatched = 0
    for script in theirs:
        if not (openings := script.answered_openings) or openings[-1] in our_openings:
            continue
        for missing, opening in enumerate(reversed(openings)):
            if shorter := our_wholes.get(opening):
                counts.missing_turns += 0 if shorter.in_call else missing
                break
        else:
            unmatched += 1
    # A conversation that was reworded in the script, or that has no reply and so no row, is not missing.
    counts.missing_conversations = max(
        0, unmatched - (len(ours) - following) - counts.never_replied - counts.only_called
    )


def _count_owed(theirs: Sequence[Script], ours: Sequence[Script]) -> int:
    """How many of ours end on words that the baseline answered in the same conversation, and did not end on itself."""
    answered = {(s.id, turn) for s in theirs for turn in s.answered} - {(s.id, s.left_open) for s in theirs}
    # A log without ids names a conversation by all that the user said, so a shorter one has another name.
    openings = {o for s in theirs for o in s.answered_openings} - {s.openings[-1] for s in theirs if s.left_open}
    return sum(
        (script.id, script.left_open) in answered or script.openings[-1] in openings
        for script in ours
        if script.left_open is not None and not (script.in_call or script.is_counted)
    )
