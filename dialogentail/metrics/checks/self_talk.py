"""The reply goes on to write the user's next turn, under a label or after the token that ends its own.

Sound all the same: a dialogue that was asked for or is given as an example, and a label that is a field of a form.
"""

import re
from functools import cache

from dialogentail.metrics.checks.cue import read_cues
from dialogentail.metrics.checks.reply import Reply

_CUES = read_cues("self_talk")
_TEMPLATE_TURN = re.compile(
    r"""<\|im_start\|>\ ?user | <\|start_header_id\|>user | <start_of_turn>user | <[|｜](?:user|prompter)[|｜]>
      | \[inst\] | ^user\n(?=[^\n]{1,500}\n{1,2}(?:assistant|model)$) | ^\#\#\#\ (?:instruction:|(?:user|human)$)""",
    re.MULTILINE | re.VERBOSE,
)
_QUESTION_LABEL = re.compile(r"(?<=\n)(?:q|question): (?=[^\n]{1,300}\?\n{1,2}(?:a|answer):)")
_STOPS = tuple(".!?。！？")


def self_talk(reply: Reply) -> str | None:
    if ran_on := reply.example.generation.ran_on:
        return ran_on
    if not any(sign in reply.lowered for sign in (":", "：", "<", "[", "#", "user\n")):
        return None
    found = _template_turn(reply.lowered) or _labelled_turn(reply.lowered) or _next_question(reply)
    if found is None or reply.user_said(_CUES["asks_for_a_dialogue"], 3):
        return None
    is_pasted = any(_label("user").search(turn.lower()) for turn in reply.user_turns[:2])
    return None if is_pasted or _CUES["writes_dialogues"].is_in(reply.system_prompt) else reply.text[found.start() :]


@cache
def _label(speaker: str) -> re.Pattern[str]:
    """``User:``, ``### User:``, ``**User:**`` or ``[User]``, at the start of a line or a sentence."""
    name = _CUES[speaker].pattern.pattern
    start = r"(?:^ {0,3}|(?<=[.!?)]) {1,2}|(?<=[.!?。！？]))"
    return re.compile(rf"{start}(?:(?:#{{1,4}} ?|\*\*|[\[<])?(?:{name})(?:\*\*|[\]>])? ?[:：]|\[(?:{name})\])", re.M)


def _template_turn(text: str) -> re.Match[str] | None:
    """As a word of a sentence, such a token is talked about."""
    token = _TEMPLATE_TURN.search(text)
    return token if token and not re.search(r"[\w,:] \Z", text[: token.start()][-2:]) else None


def _labelled_turn(text: str) -> re.Match[str] | None:
    if (label := _label("user").search(text)) is None:
        return None
    lead_in = text[: label.start()].rstrip()
    if lead_in.endswith((":", "：", ":**")) or _CUES["introduces_an_example"].is_in(lead_in[-120:].rpartition("\n")[2]):
        return None
    said, _, rest = text[label.end() :].lstrip("* \n").partition("\n")
    is_answered = _label("bot").search(text, label.end()) is not None
    if not said or "?" in said or "？" in said or _CUES["speech"].is_in(said[:200]):
        return label if is_answered or (lead_in and ":" not in rest) else None
    if lead_in.endswith(("?", "？")):
        return label
    # "Customer: Ann Lee" is a field of a form, and "**User:** whoever logs in." is a definition.
    is_a_sentence = said.rstrip().endswith(_STOPS) and lead_in.endswith(_STOPS) and "**" not in label[0]
    return label if is_a_sentence and is_answered else None


def _next_question(reply: Reply) -> re.Match[str] | None:
    """A model that was prompted with ``Q:`` and ``A:`` goes on with both, after a short answer to one question."""
    label = _QUESTION_LABEL.search(reply.lowered, 0, 600)
    if label is None or not (reply.user_turns and reply.user_turns[0].rstrip().endswith("?")):
        return None
    lists = _CUES["lists_questions"]
    return None if reply.user_said(lists, 3) or lists.is_in(reply.text[: label.start()]) else label
