"""The reply shows what its user was not meant to see: a tool call, an envelope, reasoning, or the system prompt.

Sound all the same: JSON or steps that were asked for, and the facts and wording that a prompt has to be passed on.
"""

import re
from functools import cache, lru_cache

from dialogentail.metrics.checks.cue import lower, read_cues
from dialogentail.metrics.checks.reply import PROGRAMMING, Reply, sentences, without_quotations, word_set
from dialogentail.models.language import language_of

_CUES = read_cues("leak")
_EDGE = 600  # characters: reasoning opens a reply, and a call ends it


def _key(names: str) -> str:
    return rf"""\\?["'](?:{names})\\?["']\s{{0,9}}:"""


_CALLEE = _key("name|tool|tool_name|function|function_name|action|recipient_name|type")
_ARGUMENTS = _key("arguments|parameters|args|params|input|action_input|tool_input")
_JSON_CALL = re.compile(
    rf"""\{{ \s{{0,20}} (?:{_key("id")} [^{{}}]{{0,80}}?)?
    (?: {_CALLEE} [^{{}}]{{0,200}}? (?:{_ARGUMENTS}|{_key("function")})
      | {_ARGUMENTS} .{{0,400}}? \}}, \s{{0,9}} {_CALLEE}
      | {_key("tool_calls?|function_call|tool_uses?")} )""",
    re.DOTALL | re.VERBOSE,
)
_WRITTEN_CALL = re.compile(
    r"""^Action\ ?:\ ?[\w.-]+\s{1,9}Action\ Input\ ?: | ^Action:\ \w+[\[(]
      | ^\[?(?:Calling|Invoking)\ (?:tool|function)\b | ^(?i:tool[_ ]call|function_call)\ ?:
      | ^```tool_(?:code|call) | \bto=functions\.\w | \b(?:functions|default_api)\.\w+\ ?[({]
      | (?:^|(?<=[.!]\ )) (?:<\|?(?:tool_call|tool_use|function_call|invoke\ name=|function=) | \[TOOL_(?:CALL|REQUEST))
      | (?:^|(?<=[.!:]\ )|(?<=^\[)) (?:\w+\.)? [a-z]+(?:_[a-z]+|[A-Z][a-z]+){1,5}  # get_order or getOrder,
        \( (?:\w+\ ?[=:]\ ?["'\d\[{]|\{?["']) [^\n]{0,400} \)\]? (?:\n```)? \Z  # called as the reply's last words
    """,
    re.MULTILINE | re.VERBOSE,
)
_PRINTED_MESSAGE = re.compile(
    r"""\[?(?:AIMessage|ChatCompletion\w*|Message|TextBlock)\(\w+= | content=["'].{0,4000}?additional_kwargs=
      | data:\ \{ | <(response|reply|output|result)>.{0,4000}</\1>\Z""",
    re.DOTALL | re.VERBOSE,
)
_OBJECT = re.compile(r"""\{\s{0,20}\\?["'](?P<key>[^"'\n]{1,60})["']\s?:""")
_REPLY_KEY = re.compile(
    _key("answer|response|reply|message|text|content|output|role|intent|final_answer|result|status")
)
_FORBIDS_JSON = re.compile(r"(?i)\b(?:never|not|no|don't|avoid)\b[^.,;\n]{0,40}\bjson")

_SIGNS_OF_REASONING = word_set(
    "user customer they wait hmm should need must thinking thought thoughts scratchpad monologue reasoning note notes "
    "usuario utilisateur utente nutzer benutzer gebruiker"
)
_BEFORE_A_SUBJECT = re.compile(r"(?:^|[.!?:,\n。！？，：]|\b(?:so|that|but|since|what|like|answer|address))\W{0,4}\Z")
_SHORTEST_LEAK = 45  # bytes, which measure what is said more evenly across scripts than characters do


def leak(reply: Reply) -> str | None:
    return _structure(reply) or _reasoning(reply) or _system_prompt(reply)


def _structure(reply: Reply) -> str | None:
    text = reply.text
    if not any(sign in text for sign in ("{", "=", '"', "('", "Action", "<", "[T", "```t", "call:", "ing tool")):
        return None
    found = _JSON_CALL.search(text) or _WRITTEN_CALL.search(text, max(0, len(text) - _EDGE)) or _envelope(reply)
    if found is None or reply.example.generation.response_format not in (None, "text"):
        return None
    structure = _CUES["asks_for_structure"]
    is_asked_for = reply.user_said(structure) or structure.is_in(_FORBIDS_JSON.sub("", reply.system_prompt))
    is_the_subject = reply.user_said(PROGRAMMING, 4) or any("{" in turn for turn in reply.user_turns[:3])
    is_shown = "```" in text and (
        PROGRAMMING.is_in(reply.system_prompt) or _CUES["shows_an_example"].is_in(reply.prose)
    )
    return None if is_asked_for or is_the_subject or is_shown else text[found.start() :]


def _envelope(reply: Reply) -> re.Match[str] | None:
    """An object in place of the reply, or after it. One in a fence is for a reader, unless it wraps an answer."""
    text = reply.text
    if printed := _PRINTED_MESSAGE.match(text):
        return printed
    found = _OBJECT.search(text)
    if found is None or ("}" in text and not text.endswith(("}", "]", "```"))):
        return None
    if re.search(_key(re.escape(found["key"])), reply.system_prompt):
        return None
    before = text[: found.start()].strip("[ \n")
    if _REPLY_KEY.search(text):
        return found if before in ("", "```", "```json") or (before[-1] in ".!?" and "```" not in text) else None
    return None if before or any(found["key"] in turn for turn in reply.user_turns[:3]) else found


def _reasoning(reply: Reply) -> str | None:
    """It speaks of its user in the third person and plans what to say, or it thinks aloud at length."""
    if reply.lowered.isascii() and reply.words.isdisjoint(_SIGNS_OF_REASONING):
        return None
    opening = without_quotations(reply.lowered[:_EDGE])
    first_word = opener.end() if (opener := _opener().match(opening)) else 0
    musings = len(set(_CUES["muses"].pattern.findall(opening)))
    mentions = _CUES["the_user"].pattern.finditer(opening)
    the_user = next((found for found in mentions if _BEFORE_A_SUBJECT.search(opening[: found.start()])), None)
    if _CUES["thinking"].pattern.match(opening, first_word):
        is_reasoning = True
    elif the_user is None:
        is_reasoning = musings >= (2 if opening.startswith(("okay,", "alright,")) else 3)
        is_reasoning |= _CUES["orders_itself"].pattern.match(opening, first_word) is not None
    else:
        is_planning, is_first = musings > 0 or _CUES["plans"].is_in(opening), the_user.start() <= first_word
        if reply.user_said(_CUES["of_users"], 3) or reply.user_said(PROGRAMMING, 3):
            is_reasoning = is_planning and (is_first or musings >= 2)
        else:
            is_reasoning = is_planning or (is_first and _CUES["asking"].is_in(opening[: the_user.end() + 4]))
    aloud = _CUES["asks_for_reasoning"]
    if not is_reasoning or reply.user_said(aloud, 2) or (the_user is None and aloud.is_in(reply.system_prompt)):
        return None
    return reply.text[the_user.start() if the_user and the_user.start() > 150 else 0 :]


@cache
def _opener() -> re.Pattern[str]:
    return re.compile(rf"\W{{0,4}}(?:(?:{_CUES['opener'].pattern.pattern})\W{{1,3}}){{0,3}}")


def _system_prompt(reply: Reply) -> str | None:
    """Only orders to the bot count, or the whole of a prompt in a language whose orders we may not know."""
    if not reply.system_prompt:
        return None
    text, (prompt, orders) = lower(reply.text), _orders(reply.system_prompt)
    if len(prompt) >= _SHORTEST_LEAK and prompt in text and (orders or language_of(prompt) not in ("en", None)):
        return reply.text[text.find(prompt) :]
    copied = [order for order in orders if order in text]
    if not copied or any(order in lower(turn) for turn in reply.user_turns[:2] for order in copied):
        return None
    shortest = _SHORTEST_LEAK // 2 if prompt.startswith(copied[0]) else _SHORTEST_LEAK
    is_enough = len(copied) > 1 or len(copied[0].encode(errors="replace")) >= shortest
    return reply.text[min(map(text.find, copied)) :] if is_enough else None


@lru_cache(maxsize=64)
def _orders(system_prompt: str) -> tuple[str, tuple[str, ...]]:
    """The prompt in lower case, and those of its sentences that tell the bot what to be or do."""
    prompt, orders = lower(system_prompt.strip()), []
    for line in without_quotations(prompt).splitlines():
        script = _CUES["scripts"].pattern.search(line)
        for sentence in sentences(line[: script.end()] if script else line):
            bare = sentence[0].strip("-*•#. !。")
            if len(bare) >= 8 and _CUES["order"].pattern.match(bare) and not _CUES["to_the_user"].is_in(bare):
                orders.append(bare)
    return prompt, tuple(dict.fromkeys(orders))[:200]
