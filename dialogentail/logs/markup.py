"""What a model writes but its user never sees: reasoning, tool calls, and the tokens and labels of a prompt.

A reply may also talk about such markup, or show it. So a tag counts only where a model would put it: outside
code, and not as a word of a sentence.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from dialogentail.logs.cells import from_cell

# What is left out is counted under these names.
REASONING, TOOL_USE = "reasoning block", "tool message"
TOKEN, LABEL, PLACEHOLDER, CITATION = "template token", "speaker label", "placeholder", "citation mark"
KINDS = (REASONING, TOOL_USE, TOKEN, PLACEHOLDER, CITATION)  # those that a user can choose to keep

SILENCE = "__SILENCE__"

_REASONING_TAGS = ("think", "thinking", "thought", "Thought", "reason", "reasoning", "scratchpad", "seed:think")
_TOOL_TAGS = ("tool_call", "tool_calls", "tool_response", "tool_result", "function_calls", "function_results")
# Each block's opening, its end (None: the end of the text), and what it holds.
_BLOCKS: list[tuple[str, str | None, str]] = [
    *((f"<{tag}>", f"</{tag}>", REASONING) for tag in _REASONING_TAGS),
    (r"<\|begin_of_thought\|>", "<|end_of_thought|>", REASONING),
    (r"<\|channel>thought", "<channel|>", REASONING),
    (r"\[THINK\]", "[/THINK]", REASONING),
    ("◁think▷", "◁/think▷", REASONING),
    (r'<details type="reasoning"[^<>]*>', "</details>", REASONING),
    (r'<details type="(?:tool_calls|code_interpreter)"[^<>]*>', "</details>", TOOL_USE),
    *((f"<{tag}>", f"</{tag}>", TOOL_USE) for tag in _TOOL_TAGS),
    (r"<function=[\w.-]+>", "</function>", TOOL_USE),
    ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>", TOOL_USE),
    (r"\[TOOL_CALLS\]|<\|python_tag\|>|<functioncall>", None, TOOL_USE),
]
_CODE = r"```.*?(?:```|\Z)|~~~.*?~~~|``[^\n]{1,300}?``|`[^`\n]*`"
_CODE_OR_BLOCK = re.compile("|".join([_CODE, *(f"({opening})" for opening, _, _ in _BLOCKS)]), re.DOTALL)
_CODE_OR_THINK_END = re.compile(rf"{_CODE}|(</think>)", re.DOTALL)
_BARE_STARTS = ("analysis", "Assistant:", "assistant:", "ASSISTANT:", SILENCE)
_SENTENCE_GOES_ON = re.compile(r" +[a-z(]|[,.;:)'\"/]")
_IS_SAID_OF = re.compile(r" +(?:is|are|was|tags?|blocks?|means|marks|wraps|holds|contains)\b")
_AT_A_BREAK = re.compile(r"(?:\n|[.!?。！？>] ?)\Z")
_INTRODUCES = re.compile(
    r"\b(?:tags?|tokens?|example|format|syntax|like (?:this|so)|looks? like|follows)\b.*\s*\Z", re.I
)
_ANSWER = re.compile(r"<answer>(.*)</answer>|<\|begin_of_solution\|>(.*)<\|end_of_solution\|>", re.DOTALL)
# ChatGPT draws these as links. Those that name something, such as an entity, show its name.
_NAMED_SPAN = re.compile("\ue200(?:\\w*entity|product|url|link_title|video)\ue202([^\ue200\ue201]*)\ue201")
_CITATION = re.compile(
    " ?\ue200[^\ue200\ue201]*\ue201|[\ue203-\ue206]| ?【[^【】†\n]{1,40}†[^【】\n]{0,200}】|"
    r" ?:contentReference\[oaicite:\d+\]\{index=\d+\}"
)
_MAY_HAVE_MARKUP = re.compile(r"[<◁\ue200-\ue206†]|\[(?:T|oaicite)")

_HARMONY_START = re.compile(r"(?:<\|start\|>assistant)?(?: ?to=[\w.]+)?<\|channel\|>\w+[^\n]{0,100}?<\|message\|>")
_HARMONY_MESSAGE = re.compile(
    r"( ?to=[\w.]{1,99})?<\|channel\|>(\w+)([^\n]{0,100}?)<\|message\|>(.*?)(?:<\|(?:end|return|call|start)\|>|\Z)",
    re.DOTALL,
)
_BARE_HARMONY = re.compile(r"analysis\S.*?assistantfinal", re.DOTALL)  # decoded without its special tokens

_BEGIN = (
    r"<s>|<bos>|<pad>|<BOS_TOKEN>|\[gMASK\]<sop>|<｜begin▁of▁sentence｜>|"
    r"<\|(?:begin_of_text|startoftext|START_RESPONSE)\|>"
)
_END = (
    r"</s>|<eos>|<pad>|<end_of_turn>|<turn\|>|<end_of_utterance>|<｜end▁of▁sentence｜>|\[/SYSTEM_PROMPT\]|"
    r"<\|(?:im_end|eot_id|eom_id|eot|end|return|endoftext|end_of_text|END_OF_TURN_TOKEN|END_RESPONSE)\|>"
)
# How the chat templates of open models start a turn. The one group that matches is the speaker.
_HEADER = (
    r"<\|im_start\|>(\w+)(?:\n|<\|im_sep\|>|\Z)|<\|start_header_id\|>(\w+)<\|end_header_id\|>|"
    r"(?:<start_of_turn>|<\|turn>)(\w+)(?:\n|\Z)|<[|｜](?i:(system|user|assistant|observation|tool))[|｜]>|"
    r"<\|START_OF_TURN_TOKEN\|><\|([A-Z]+)_TOKEN\|>|<\|start\|>([\w.]+)(?:<\|message\|>)?|\[(/?INST|SYSTEM_PROMPT)\]"
)
_HEADERS = re.compile(_HEADER)
_NEXT_TURN = re.compile(rf"(?:(?:{_BEGIN})\s*){{0,3}}(?:{_HEADER}|\b(User|Human|USER): )")
_TURN_END = re.compile(rf"{_END}|{_HEADER}|\b(?:Assistant|ASSISTANT):")
_TEMPLATE_START = re.compile(rf"(?:{_BEGIN})|{_HEADER}")
_LEADING_TOKENS = re.compile(rf"(?:(?:{_BEGIN})\s*)*(?:{_HEADER})?")
_CODE_OR_ENDS = re.compile(rf"{_CODE}|((?:(?:{_END})\s*)++)", re.DOTALL)
_TOKENS_AT_EDGE = re.compile(rf"\A(?:(?:{_BEGIN})\s*)+|(?:(?:{_END}|<s>)\s*){{1,9}}\Z")
_LLAMA_SYSTEM = re.compile(r"\A(?:<s>\s*)?\[INST\]\s*<<SYS>>(.*?)<</SYS>>", re.DOTALL)
_SPEAKERS = {"INST": "user", "/INST": "assistant", "SYSTEM_PROMPT": "system", "Instruction": "user"}

# Ways to label the turns of a transcript, each with how such a text starts.
_LABEL = r"(user|human|assistant|bot|ai|system):(?: |\s*\Z)"
_TRANSCRIPTS = [
    (re.compile(start, re.DOTALL), re.compile(labels, re.MULTILINE))
    for start, labels in [
        (r"(?>(?:A chat between [^\n]*?)?USER: )[^\n]*? ASSISTANT:", r"\b(USER|ASSISTANT):"),
        (rf"(?i){_LABEL}", r"(?i)^(user|human|assistant|bot|ai|system|tool):(?: |\s*\Z)"),
        (r"(?i)(?:Customer: .*?\nAgent|Agent: .*?\nCustomer):", r"(?i)^(customer|agent):(?: |\Z)"),
        (r"### (?:Human|User|System):.*### Assistant:", r"### (Human|User|System|Assistant):"),
        (r"(?>(?:Below is an instruction.*?)?### Instruction:).*### Response:", r"### (Instruction|Response):"),
        (r"(?:system|user)\n.*\n(?:assistant|model)\Z", r"^(system|user|assistant|model)$"),
    ]
]
_MAY_BE_TRANSCRIPT = re.compile(r"(?i:user|human|assistant|bot|ai|system|customer|agent)[:\n]|### |A chat b|Below is")
_NOT_PLAIN = re.compile(rf"[{{\[\s]|data:|event:|analysis|{SILENCE}|{_MAY_BE_TRANSCRIPT.pattern}")
_SPEAKER_LABEL = re.compile(r"^(user|human|customer|assistant|bot|ai|agent|system): ", re.IGNORECASE | re.MULTILINE)


@dataclass
class Unseen:
    """What a reply's markup held: each tool block's opening and inside, and a user's turn after its end."""

    tool_use: list[tuple[str, str]] = field(default_factory=list)
    ran_on: str | None = None


def is_plain(text: str) -> bool:
    """A quick test that most texts pass, and no text that is JSON, a transcript, a stream, or has markup."""
    if _NOT_PLAIN.match(text):
        return False
    return ("<" not in text and "[" not in text and text.isascii()) or not _MAY_HAVE_MARKUP.search(text)


def may_have_markup(text: str) -> bool:
    return text.startswith(_BARE_STARTS) or bool(_MAY_HAVE_MARKUP.search(text))


def visible_text(text: str, left_out: Counter[str], unseen: Unseen | None = None) -> str:
    """What the user saw of the reply `text`. What is taken out is counted in `left_out`."""
    if not may_have_markup(text):
        return text
    unseen = unseen or Unseen()
    if text == SILENCE:
        left_out[PLACEHOLDER] += 1
        return ""
    if _HARMONY_START.match(text):
        return _final_channel(text, left_out, unseen)
    if analysis := _BARE_HARMONY.match(text):
        left_out[REASONING] += 1
        text = text[analysis.end() :].strip()
    text = _without_tokens(text, left_out, unseen)
    if text[:11].lower() == "assistant: " and len(_SPEAKER_LABEL.findall(text)) == 1:
        left_out[LABEL] += 1
        text = text[11:].lstrip()
    shown = _without_blocks(_after_open_reasoning(text, left_out), left_out, unseen)
    if shown != text and (answer := _ANSWER.fullmatch(shown)):
        shown = (answer[1] or answer[2] or "").strip()
    shown, citations = _CITATION.subn("", _NAMED_SPAN.sub(_shown_name, shown))
    if citations:
        left_out[CITATION] += citations
    return shown.strip() if citations else shown


def _shown_name(span: re.Match[str]) -> str:
    """An entity is a list of its kind, its name and a hint; a link is its title and its address."""
    stated = from_cell(span[1].partition("\ue202")[0])
    if isinstance(stated, list):
        return str(stated[:2][-1]) if stated else ""
    return stated if isinstance(stated, str) else ""


def _final_channel(text: str, left_out: Counter[str], unseen: Unseen) -> str:
    """OpenAI's harmony format. Commentary that is addressed to no tool is shown, before a call."""
    shown: dict[str, list[str]] = {"final": [], "commentary": []}
    for recipient, channel, settings, content in _HARMONY_MESSAGE.findall(text):
        if recipient or "to=" in settings:
            left_out[TOOL_USE] += 1
            unseen.tool_use.append((recipient + settings, content))
        elif channel in shown:
            shown[channel].append(content.strip())
        else:
            left_out[REASONING] += 1
    left_out[TOKEN] += 1
    unseen.ran_on = _users_turn(text)
    return "\n".join(shown["final"] or shown["commentary"])


def _without_tokens(text: str, left_out: Counter[str], unseen: Unseen) -> str:
    """`text` from after a turn's header up to the token that ends the turn."""
    whole = text
    for ends in _CODE_OR_ENDS.finditer(text):
        if ends[1] and (ends.end() == len(text) or _NEXT_TURN.match(text, ends.end())):
            before = text[: ends.start()]
            is_a_word = before.endswith(" ") and not before.rstrip().endswith((*".!?。！？",))
            strikes_out = ends[1].startswith("</s>") and "<s>" in before[1:]
            if not (is_a_word or strikes_out or before.rstrip().endswith(":")):
                text, unseen.ran_on = before.rstrip(), _users_turn(text[ends.end() :])
            break
    start = _LEADING_TOKENS.match(text)
    if start and (rest := text[start.end() :]) != text:
        gap = start[0][len(start[0].rstrip()) :]
        if text != whole or not (_SENTENCE_GOES_ON.match(gap + rest) or "</s>" in rest):
            text = rest.lstrip()
    if text != whole:
        left_out[TOKEN] += 1
    return text


def _users_turn(text: str) -> str | None:
    """The first turn of the user's in what follows the end of a reply."""
    for start in _NEXT_TURN.finditer(text):
        if start[start.lastindex or 0].lower() in ("user", "human", "inst"):
            return _TURN_END.split(text[start.end() :], maxsplit=1)[0].strip() or None
    return None


def _after_open_reasoning(text: str, left_out: Counter[str]) -> str:
    """Where the prompt ends with ``<think>``, the reply has only the closing tag."""
    if "</think>" not in text:
        return text
    end = next((match for match in _CODE_OR_THINK_END.finditer(text) if match[1]), None)
    if end is None or "<think>" in (before := text[: end.start()]):
        return text
    after, last_words = text[end.end() :], before[-200:]
    closes = not before or (_AT_A_BREAK.search(last_words) and not last_words.rstrip().endswith(":"))
    if not closes or _SENTENCE_GOES_ON.match(after):
        return text
    left_out[REASONING if before else TOKEN] += 1
    return after.lstrip()


def _without_blocks(text: str, left_out: Counter[str], unseen: Unseen) -> str:
    pieces: list[str] = []
    kept_from = at = 0
    never_closed: set[str | None] = {None}
    while opening := _CODE_OR_BLOCK.search(text, at):
        at = opening.end()
        if opening.lastindex is None:  # code
            continue
        _, closing, kind = _BLOCKS[opening.lastindex - 1]
        close = -1 if closing in never_closed else text.find(closing or "", at)
        if close < 0:
            never_closed.add(closing)
        stop, end = (len(text), len(text)) if close < 0 else (close, close + len(closing or ""))
        before = text[max(kept_from, opening.start() - 200) : opening.start()]
        inside, after = text[at : min(stop, at + 200)], None if close < 0 else text[end : end + 20]
        if _is_block(before, opening[0], inside, after, kind):
            left_out[kind] += 1
            if kind == TOOL_USE:
                unseen.tool_use.append((opening[0], text[at:stop]))
            pieces.append(text[kept_from : opening.start()])
            kept_from = end
        if close >= 0 or kept_from == end:
            at = end
    return "\n".join(filter(None, map(str.strip, [*pieces, text[kept_from:]]))) if pieces else text


def _is_block(before: str, tag: str, inside: str, after: str | None, kind: str) -> bool:
    """Whether a tag is in use, rather than mentioned. `after` is None if the tag is never closed."""
    if not before.strip():
        if after is None:  # cut off by the limit on tokens
            return not _SENTENCE_GOES_ON.match(inside)
        is_named = _SENTENCE_GOES_ON.match(inside) or not any(map(str.isalnum, inside)) or _IS_SAID_OF.match(after)
        return not (is_named and _SENTENCE_GOES_ON.match(after))
    if after is None and not (kind == TOOL_USE and inside.lstrip().startswith(("{", "["))):
        return False
    leads_in = before.rstrip().endswith(":")
    if not (leads_in or _AT_A_BREAK.search(before)) or _SENTENCE_GOES_ON.match(after or ""):
        return False
    if tag.startswith("<details"):  # the app wrote it
        return True
    # "Let me check:" leads in to a call too, but then the message ends with it.
    goes_on = (after or "").lstrip()[:1] not in ("", "<")
    return not (_INTRODUCES.search(before) or (leads_in and (kind == REASONING or goes_on)))


def is_tool_result(text: str) -> bool:
    """Some templates hand a tool's result to the model as a message of the user's."""
    return text.startswith("<tool_response>") and text.endswith("</tool_response>")


def template_turns(text: str) -> list[tuple[str, str]] | None:
    """The speaker and text of each turn in a rendered chat template; None if `text` is not one."""
    if not _TEMPLATE_START.match(text):
        return None
    text = _LLAMA_SYSTEM.sub(r"[SYSTEM_PROMPT]\1[INST]", text, count=1)
    headers = list(_HEADERS.finditer(text))
    if not headers:
        return None
    stops = [header.start() for header in headers[1:]] + [len(text)]
    bodies = [text[header.end() : stop].strip() for header, stop in zip(headers, stops, strict=True)]
    bare = [_TOKENS_AT_EDGE.sub("", body).strip() for body in bodies]
    # A question about these tokens may start with one too, but it neither ends a turn nor leaves one open.
    if bare == bodies and not (len(headers) > 1 and (not bare[-1] or bare[-1].startswith("<"))):
        return None
    speakers = [header[header.lastindex or 0] for header in headers]
    preamble = _TOKENS_AT_EDGE.sub("", text[: headers[0].start()]).strip()
    return [
        ("system", preamble),
        *((_SPEAKERS.get(name, name), body) for name, body in zip(speakers, bare, strict=True)),
    ]


def transcript_turns(text: str) -> list[tuple[str, str]] | None:
    """The speaker and text of each turn in a text like ``User: ...``; None if `text` is not one."""
    if _MAY_BE_TRANSCRIPT.match(text):
        for start, labels in _TRANSCRIPTS:
            if start.match(text):
                preamble, *pieces = map(str.strip, labels.split(text))
                speakers = ["assistant" if name == "Response" else _SPEAKERS.get(name, name) for name in pieces[::2]]
                texts = [piece.replace("\n\n### Input:\n", "\n") for piece in pieces[1::2]]
                return [*([("system", preamble)] if preamble else []), *zip(speakers, texts, strict=True)]
    return None


def split_label(text: str) -> tuple[str | None, str]:
    """The speaker that one turn is labelled with, if any, and the rest."""
    label = _SPEAKER_LABEL.match(text)
    return (label[1], text[label.end() :].lstrip()) if label else (None, text)
