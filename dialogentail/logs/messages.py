"""The one decoder of messages: turns from texts, message objects, lists of parts, and the JSON that wraps them."""

import hashlib
import json
import logging
import re
import reprlib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from dialogentail.dialogue import Turn
from dialogentail.errors import InputError
from dialogentail.logs import markup
from dialogentail.logs.columns import Columns, Record, match_columns, nested, plain_name, with_paths
from dialogentail.logs.values import Notation, as_text, from_cell, is_filled, is_list, unpack

logger = logging.getLogger(__name__)

USER, ASSISTANT, SYSTEM, TOOL = "user", "assistant", "system", "tool"
MAX_TURNS = 10_000
ATTACHMENT = "attachment"

_ROLES = {
    name: role
    for role, names in {
        USER: "user human customer client prompter",
        ASSISTANT: "assistant gpt chatgpt bot chatbot ai model agent bard bing",
        SYSTEM: "system developer",
        TOOL: "tool function functioncall toolcall observation ipython toolresponse toolresult tooluse tooloutput "
        "functionresponse functionresult functioncalloutput environment",
    }.items()
    for name in names.split()
}

# The kinds of part that the user sees or hears, and where each may keep its words.
_SHOWN_PARTS = {
    **dict.fromkeys(["text", "input_text", "output_text", "multimodal_text"], ("text", "content", "parts", "value")),
    **dict.fromkeys(["audio", "input_audio", "output_audio", "audio_transcription"], ("transcript", "text")),
    "refusal": ("refusal",),
}
_HIDDEN_PARTS = ("thinking", "reasoning", "tool_use", "tool_result", "tool_call", "function_call")
_REASONING_KIND = re.compile("think|thought|reasoning|analysis")
_TOOL_KIND = re.compile("tool|function|_call|code|execution", re.IGNORECASE)

# What the keys of a request, a response or an exchange hold, in the order in which it was said.
_ENVELOPE = [
    (role, [plain_name(name) for name in names.split()])
    for role, names in [
        (SYSTEM, "system system_prompt system_instruction instructions"),
        (None, "messages contents history chat_history conversation body kwargs request"),
        (USER, "question query input user_input user_message user human prompt prompts args"),
        (ASSISTANT, "choices candidates generations output answer response reply assistant ai bot completion result"),
    ]
]
_ALTERNATIVES = ("choices", "candidates", "generations")
_CHOICE_KEYS = ("finish_reason", "finishReason", "index")
_NAME_THE_PATH = "Name the path to the text with --columns, as in response=output.NAME or content=NAME"
_CELLS = Notation(lists_as_text=True)
_TURN_SEPARATOR = re.compile(r"\|{3,}|__eou__")


class Message(NamedTuple):
    """A turn, or None for what the user did not see, with the object that it was read from."""

    turn: Turn | None
    source: Record | None = None


class Decoder:
    """Reads the messages of one file, and counts in `left_out` what the user never saw.

    A system prompt comes out as a turn of the role ``system``.
    """

    def __init__(
        self,
        notation: Notation,
        *,
        assistant_roles: Sequence[str] = (),
        keep_markup: bool = False,
        chosen: Mapping[str, str] | None = None,
        left_out: Counter[str] | None = None,
    ) -> None:
        self.notation = notation
        self.assistant_roles = frozenset(map(plain_name, assistant_roles))
        self.keep_markup = keep_markup
        self.chosen = chosen or {}
        self.left_out: Counter[str] = Counter() if left_out is None else left_out
        self.role = lru_cache(256)(self._role)
        self._columns = lru_cache(256)(lambda names, *fields: match_columns(names, fields, self.chosen))

    def history(self, value: object, *, is_object: bool = False) -> list[Turn]:
        """The turns in a text, a message, a request, or a list of those. With `is_object`, JSON is never a text."""
        if isinstance(value, str):
            value = self._from_text(value, is_object)
        if isinstance(value, str):
            text = as_text(value, "history")
            if (turns := self.transcript(text)) is not None:
                return turns
            return self._texts(split_turns(text))
        if type(value) is list and all(type(item) is str for item in value):
            check_turn_count(len(value))
            return self._texts([as_text(item, "turn") for item in value], may_have_labels=True)
        return [turn for turn, _ in self.messages(value) if turn and turn.content]

    def replies(self, value: object, *, is_object: bool = False) -> list[list[Turn]]:
        """The turns of each alternative in a response. An agent's may repeat the conversation that led to them."""
        if isinstance(value, str):
            value = self._from_text(value, is_object, lists=False)
        if isinstance(value, str) or not (isinstance(value, Mapping) or is_list(value)):
            return [[Turn(self.shown(as_text(value, "response")), ASSISTANT)]]
        return [self._reply(alternative) for alternative in _alternatives(value)]

    def messages(self, value: object) -> list[Message]:
        """Every message in `value`, seen by the user or not."""
        if isinstance(value, Mapping):
            return self._object(value)
        if not is_list(value):
            return [Message(value if isinstance(value, Turn) else Turn(as_text(value, "turn")))]
        items = list(value)
        check_turn_count(len(items))
        messages = []
        for item in items:
            messages += self._object(item) if type(item) is dict else self._item(item, items)
        check_turn_count(len(messages))
        return messages

    def transcript(self, text: str) -> list[Turn] | None:
        """The turns of a text that says who speaks, by labels or by a chat template; None for any other text."""
        kind, spoken = markup.LABEL, markup.transcript_turns(text)
        if spoken is None and not self.keep_markup:
            kind, spoken = markup.TOKEN, markup.template_turns(text)
        if spoken is None:
            return None
        check_turn_count(len(spoken))
        self.left_out[kind] += len(spoken)
        return self._labelled(spoken, is_template=kind == markup.TOKEN)

    def turn(self, message: Record, columns: Columns) -> Turn | None:
        """The turn in a message, or None if the user saw nothing of it: reasoning, a tool's call, a bare image."""
        speaker = columns.value(message, "role")
        speaker = as_text(speaker.get("role") if type(speaker) is dict else speaker, "role")
        kind = message.get("type")
        if kind and not speaker and kind != "message" and str(kind) not in _SHOWN_PARTS:
            # LangChain keeps the role here; OpenAI's Responses API, what an item is in place of a message.
            speaker = re.sub("Message(Chunk)?$", "", str(kind))
            if plain_name(speaker) not in _ROLES:
                self.left_out[_hidden_kind(str(kind), markup.TOOL_USE)] += 1
                return None
        role = self.role(speaker) if speaker else None
        if role == TOOL or message.get("channel") == "analysis" or kind in _HIDDEN_PARTS:
            self.left_out[markup.TOOL_USE if role == TOOL else _hidden_kind(str(kind), markup.REASONING)] += 1
            return None
        text = self._content(columns.value(message, "content"))
        if not text:
            text = self._other_content(message) or text
        if calls := is_filled(message.get("tool_calls") or message.get("function_call")):
            self.left_out[markup.TOOL_USE] += 1
        if text is None or (calls and not text):
            return None
        if not text and "content" not in columns and role != SYSTEM:
            raise InputError(f"the message {reprlib.repr(message)} has no content", remedy=_NAME_THE_PATH)
        return self.said(text, role)

    def said(self, text: str, role: str | None) -> Turn | None:
        """`text` as a turn, without its markup; None if it only calls a tool, or holds a tool's result."""
        if self.keep_markup:
            return Turn(text, role)
        if role == ASSISTANT:
            calls = self.left_out.get(markup.TOOL_USE)
            text = markup.visible_text(text, self.left_out)
            return Turn(text, role) if text or self.left_out.get(markup.TOOL_USE) == calls else None
        if text == markup.SILENCE or markup.is_tool_result(text):
            self.left_out[markup.PLACEHOLDER if text == markup.SILENCE else markup.TOOL_USE] += 1
            return None
        return Turn(text, role)

    def system_prompt(self, value: object) -> str:
        """The words of a system prompt, which APIs also take as parts. What is no text is no prompt."""
        parsed = from_cell(value)
        with suppress(InputError):
            return self._content(parsed if isinstance(parsed, dict) and "parts" in parsed else value) or ""
        return ""

    def shown(self, reply: str) -> str:
        return reply if self.keep_markup else markup.visible_text(reply, self.left_out)

    def announce(self, name: str) -> None:
        """Say what was left out of the file called `name`."""
        if counts := [f"{count:,} {kind}{'s' * (count > 1)}" for kind, count in (+self.left_out).items()]:
            may_be_in_texts = any(self.left_out[kind] for kind in markup.KINDS) and not self.keep_markup
            hint = " --keep_markup keeps those that stand inside a text." * may_be_in_texts
            logger.info("%s: left out %s.%s", name, ", ".join(counts), hint)

    def _role(self, speaker: str) -> str:
        """One of our four roles, or an unknown speaker's own name."""
        if plain_name(speaker) in self.assistant_roles:
            return ASSISTANT
        role = _ROLES.get(plain_name(speaker), speaker)
        return USER if self.assistant_roles and role not in (SYSTEM, TOOL) else role

    def _from_text(self, text: str, is_object: bool, *, lists: bool = True) -> Any:
        """What a text spells out, if that is messages. A reply may itself be JSON, and then it stays a text."""
        if not text.startswith(("{", "[")):
            return text
        if text.startswith('["'):  # texts, rather than messages
            return unpack(text, _CELLS if is_object else self.notation) if lists else text
        value = from_cell(text)
        if is_message_data(value, of_assistant=not lists) or (is_object and (is_envelope(value) or _is_failure(value))):
            return value
        return unpack(text, _CELLS if is_object else self.notation) if lists else text

    def _texts(self, texts: list[str], *, may_have_labels: bool = False) -> list[Turn]:
        """Turns whose speakers are not known, unless each starts with its label."""
        if self.keep_markup or not texts:
            return [Turn(text) for text in texts if text]
        if may_have_labels and markup.split_label(texts[0])[0]:
            spoken = [markup.split_label(text) for text in texts if text]
            if all(speaker for speaker, _ in spoken):
                self.left_out[markup.LABEL] += len(spoken)
                return self._labelled([(speaker or "", text) for speaker, text in spoken])
        # Any but the last may be the assistant's.
        last = self.said(texts[-1], None)
        earlier = [Turn(text) for text in map(self.shown, texts[:-1]) if text]
        return [*earlier, last] if last and last.content else earlier

    def _labelled(self, spoken: Sequence[tuple[str, str]], *, is_template: bool = False) -> list[Turn]:
        roles = [_ROLES.get(plain_name(speaker), TOOL) for speaker, _ in spoken]
        if ASSISTANT not in roles and not is_template:
            # Where nobody else answers the user, "System:" is the dialogue system rather than its prompt.
            roles = [ASSISTANT if role == SYSTEM else role for role in roles]
        turns = (self.said(text, role) for role, (_, text) in zip(roles, spoken, strict=True) if role != TOOL)
        return [turn for turn in turns if turn and turn.content]

    def _item(self, item: Any, items: list[Any]) -> list[Message]:
        """A list's item may be a ``[user, bot]`` pair, a ``[role, text]`` pair, or a list of messages."""
        if not is_list(item):
            return self.messages(item)
        if all(isinstance(message, Mapping) for message in item):
            return self.messages(item)
        if len(item := list(item)) != 2:
            cause = f"the turn is not text but {reprlib.repr(item)}"
            raise InputError(cause, remedy="Give one string, a message, or a pair of [user, assistant]")
        if all(is_list(pair) and plain_name(str(next(iter(pair), ""))) in _ROLES for pair in items[:20]):
            return self._object({"role": item[0], "content": item[1]})
        pair = zip((USER, ASSISTANT), item, strict=True)
        return [self._object({"role": role, "content": said})[0] for role, said in pair if said is not None]

    def _object(self, item: Record) -> list[Message]:
        if self.chosen:
            item = with_paths(item, self.chosen)
        names = tuple(item)
        if not self._columns(names, "role").value(item, "role"):
            if (inner := _unwrapped(item)) is not item:
                return self._object(inner)
            if not item.get("type") and is_envelope(item):
                return self._envelope(item)
        return [Message(self.turn(item, self._columns(names, "role", "content")), item)]

    def _envelope(self, item: Record) -> list[Message]:
        """The messages of a request, of a response, or of one exchange such as ``{"user": ..., "bot": ...}``."""
        values = {plain_name(name): value for name, value in item.items() if value is not None}
        messages: list[Message] = []
        filled = set()
        for role, names in _ENVELOPE:
            name = next((name for name in names if name in values and values[name] not in ({}, [])), None)
            # Beside messages, "user" is an id; and of a function's several arguments, any could be the question.
            if (
                name is None
                or (name == "user" and "messages" in values)
                or (name == "args" and not _is_one(values[name]))
            ):
                continue
            value = values[name]
            if name in _ALTERNATIVES and isinstance(value, list):
                value = value[0]
            if role == SYSTEM:
                found = [Message(Turn(self.system_prompt(value), SYSTEM))]
            elif isinstance(value, str) and role != ASSISTANT:
                found = self._in_text(value)
            else:
                found = self.messages(value)
            messages += [self._spoken_by(role, message) for message in found]
            filled.add(role)
        # A bare text is whichever of the question and the answer is lacking.
        text = next((values[name].strip() for name in ("message", "text") if isinstance(values.get(name), str)), "")
        last = messages[-1].turn if messages else None
        if text and not {USER, ASSISTANT} <= filled and not (last and last.content == text):
            messages.insert(-1 if ASSISTANT in filled else len(messages), Message(Turn(text)))
        if filled <= {SYSTEM} and not text and "args" in values:
            raise InputError(f"any of {reprlib.repr(values['args'])} could be the question", remedy=_NAME_THE_PATH)
        return messages

    def _in_text(self, text: str) -> list[Message]:
        try:
            return [Message(turn) for turn in self.history(text)]
        except RecursionError:  # JSON in a string of JSON starts to count its levels anew
            raise InputError("the messages are nested too deeply", remedy="Flatten them") from None

    def _spoken_by(self, role: str | None, message: Message) -> Message:
        turn = message.turn
        return message._replace(turn=self.said(turn.content, role)) if role and turn and not turn.role else message

    def _reply(self, value: Any) -> list[Turn]:
        if _is_failure(value):
            return [Turn("", ASSISTANT)]
        if is_list(value) and sum(not isinstance(item, Mapping | Turn) for item in value) > 1:
            raise InputError(f"the response is not text but {reprlib.repr(value)}", remedy="Give one string")
        calls = self.left_out.get(markup.TOOL_USE)
        turns = [turn for turn, _ in self.messages(value) if turn and turn.role != SYSTEM]
        if turns and not any(turn.role for turn in turns):  # the parts of one message
            return [Turn(self.shown("\n".join(turn.content for turn in turns if turn.content)), ASSISTANT)]
        turns = [turn if turn.role else Turn(self.shown(turn.content), ASSISTANT) for turn in turns]
        if len(turns) == 1 and turns[0].role != USER:
            return [Turn(turns[0].content, ASSISTANT)]
        if turns and turns[-1].role == ASSISTANT:
            return turns
        return [] if self.left_out.get(markup.TOOL_USE) != calls else [*turns, Turn("", ASSISTANT)]

    def _content(self, content: Any) -> str | None:
        """The words in a message's content; None if it has parts, but none with words."""
        if isinstance(content, str):
            if not (content.startswith("[") and self._spells_parts(content)):
                return as_text(content, "message's content")
            content = from_cell(content)
        if isinstance(content, Mapping):
            if not any(key in content for key in ("type", "content_type", "text", "parts", "value")):
                cause = f"the message's content is not text but {reprlib.repr(content)}"
                raise InputError(cause, remedy=_NAME_THE_PATH)
            return self._part(content) or None
        if not is_list(content):
            return as_text(content, "message's content")
        parts = [self._part(part) if isinstance(part, Mapping) else as_text(part, "content part") for part in content]
        return "\n".join(filter(None, parts)) or (None if parts else "")

    def _spells_parts(self, text: str) -> bool:
        """Whether a message's text is its parts, as a database stores them, rather than other JSON."""
        parts = from_cell(text)
        if not (parts and isinstance(parts, list) and all(isinstance(part, dict) for part in parts)):
            return False
        if self.notation.lists_as_text and all(part.keys() <= {"text", "thought"} for part in parts):
            return True
        return any(part.get("type") in (*_SHOWN_PARTS, *_HIDDEN_PARTS, "image", "image_url") for part in parts)

    def _part(self, part: Record) -> str:
        if "message_content" in next(iter(part), ""):  # OpenInference
            part = nested(part)["message_content"]
        kind = "thought" if part.get("thought") else str(part.get("type") or part.get("content_type") or "text")
        for key in _SHOWN_PARTS.get(kind, ()):
            if (words := part.get(key)) is not None:
                return as_text(words, "content part") if isinstance(words, str) else self._content(words) or ""
        # Gemini and Bedrock give a part no type, only a key such as "functionCall".
        described = " ".join(name for name in part if part[name] is not None) if kind == "text" else kind
        self.left_out[_hidden_kind(described, ATTACHMENT)] += 1
        return ""

    def _other_content(self, message: Record) -> str | None:
        """Where the words are when a message's content is empty."""
        audio, output = message.get("audio"), message.get("output")
        if isinstance(audio, Mapping) and audio.get("transcript"):
            return as_text(audio["transcript"], "transcript")
        if isinstance(output, list):  # Open WebUI
            return "\n".join(turn.content for turn, _ in self.messages(output) if turn and turn.content)
        if isinstance(message.get("contents"), list):
            return self._content(message["contents"])
        fallback = message.get("text") if message.get("content") == [] else message.get("refusal")
        return as_text(fallback, "refusal")


def _hidden_kind(name: str, default: str) -> str:
    if _TOOL_KIND.search(name):
        return markup.TOOL_USE
    return markup.REASONING if _REASONING_KIND.search(name) else default


def _unwrapped(item: Record) -> Record:
    """The message inside an object that only wraps one, or else the object itself."""
    if item.get("lc") and isinstance(item.get("kwargs"), Mapping):  # LangChain's dumpd
        kind = item["id"][-1] if isinstance(item.get("id"), list) and item["id"] else None
        return {**item["kwargs"], "type": item["kwargs"].get("type") or kind}
    if item.get("type") and isinstance(item.get("data"), Mapping) and "content" in item["data"]:  # message_to_dict
        return {**item["data"], "type": item["type"]}
    if "message.role" in item or "message.content" in item:  # OpenInference
        return dict(nested(item)["message"])
    for key in ("message", "content"):  # a choice, a generation, a node of a tree; Gemini's candidate
        inner = item.get(key)
        if isinstance(inner, Mapping) and (key == "message" or inner.get("role")):
            links = {name: value for name, value in item.items() if name.startswith(("parent", "uuid"))}
            return {**inner, **links}
    return item


def is_envelope(value: object) -> bool:
    """Whether a value is a request, a response or an exchange: no message itself, but with messages or texts in it."""
    if not isinstance(value, Mapping) or isinstance(value.get("content"), str | list):
        return False
    filled = {plain_name(name) for name, inner in value.items() if isinstance(inner, str | list | Mapping)}
    if filled & {"text", "utterance", "value"} and not isinstance(value.get("text"), Mapping):
        # This may be a message with further fields, such as the "user" who wrote it.
        return bool(filled & {"question", "query", "input", "answer", "response", "history", "chathistory"})
    return any(not filled.isdisjoint(names) for _, names in _ENVELOPE[1:])


def _is_one(arguments: object) -> bool:
    return isinstance(arguments, list) and len(arguments) == 1


def _is_failure(response: object) -> bool:
    return isinstance(response, Mapping) and is_filled(response.get("error")) and not is_envelope(response)


def _alternatives(response: Any) -> list[Any]:
    """The replies that a response offers in place of each other: several if the request asked for more than one."""
    if isinstance(response, Mapping):
        for key in ("body", "response", "result"):
            if isinstance(response.get(key), Mapping):
                return _alternatives(response[key])
        offered = next((response[key] for key in _ALTERNATIVES if isinstance(response.get(key), list)), None)
        if offered is None:
            return [response]
        return [one for item in offered for one in (item if isinstance(item, list) else [item])] or [""]
    items = list(response)
    are_choices = all(isinstance(item, Mapping) and not item.keys().isdisjoint(_CHOICE_KEYS) for item in items)
    return items if items and are_choices else [items]


def is_message_data(value: Any, *, of_assistant: bool) -> bool:
    """Whether a value has one of the shapes that only chat APIs write, unlike JSON that somebody said."""
    if isinstance(value, list):
        return any(is_message_data(item, of_assistant=of_assistant) for item in value[-20:])
    if not isinstance(value, dict):
        return False
    message = _unwrapped(value)
    kind = message.get("role") or message.get("from") or message.get("type")
    if isinstance(kind, str) and not message.keys().isdisjoint(("content", "parts", "text", "value", "tool_calls")):
        role = _ROLES.get(plain_name(re.sub("Message(Chunk)?$", "", kind)))
        is_part = kind in ("text", "input_text", "output_text") and "text" in message and len(message) < 5
        return is_part or role == ASSISTANT or (role is not None and not of_assistant)
    if kind in _HIDDEN_PARTS and not value.keys().isdisjoint(("id", "call_id", "signature")):
        return True
    choices = value.get("choices")
    if isinstance(choices, list) and any(isinstance(c, dict) and {"text", "index"} <= c.keys() for c in choices):
        return True
    inner = (value.get(key) for key in ("messages", "contents", "body", "input", "output", *_ALTERNATIVES))
    return any(is_message_data(item, of_assistant=of_assistant) for item in inner)


def split_turns(text: str) -> list[str]:
    """The turns of a text that joins them as dialogue corpora do, with ``|||`` or ``__eou__``."""
    pieces = _TURN_SEPARATOR.split(text) if "|||" in text or "__eou__" in text else [text]
    return [turn for turn in map(str.strip, pieces) if turn]


def check_turn_count(count: int) -> None:
    if count > MAX_TURNS:
        cause = f"the conversation has more turns than the limit of {MAX_TURNS:,}"
        raise InputError(cause, remedy="Split it, or check that each conversation has its own conversation_id")


def fingerprint(texts: Sequence[str]) -> str:
    """A conversation_id that is the same wherever these texts are."""
    return hashlib.sha256(json.dumps(list(texts)).encode()).hexdigest()[:16]


def id_without_history(references: Sequence[str], number: int | None) -> str:
    """A conversation_id for a response with no history, whose hash would make all such responses one conversation."""
    return fingerprint(references) if references or number is None else str(number)
