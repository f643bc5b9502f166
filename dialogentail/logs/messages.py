"""The one decoder of messages: turns and sources from texts, message objects, lists of parts, and their envelopes."""

import hashlib
import json
import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

from dialogentail.dialogue import Generation, Source, Turn
from dialogentail.errors import InputError
from dialogentail.logs import envelopes, markup
from dialogentail.logs.cells import from_cell
from dialogentail.logs.columns import Columns, Record, match_columns, plain_name, with_paths
from dialogentail.logs.context import Message, spoken_turns
from dialogentail.logs.credentials import brief, without_credentials
from dialogentail.logs.envelopes import HIDDEN_PARTS, ROLES, is_envelope, is_failure, is_message_data
from dialogentail.logs.generation import PLAIN, generation_in, merged
from dialogentail.logs.parts import NAME_THE_PATH, SHOWN_PARTS, Parts, hidden_kind
from dialogentail.logs.sources import CALL_IDS, Tools, documents, is_tool_call
from dialogentail.logs.streams import chunks_in
from dialogentail.logs.values import Notation, as_text, is_filled, is_list, unpack

logger = logging.getLogger(__name__)

USER, ASSISTANT, SYSTEM, TOOL = "user", "assistant", "system", "tool"
MAX_TURNS = 10_000
NO_SOURCE = "link-only source"

_CELLS = Notation(lists_as_text=True)
_TURN_SEPARATOR = re.compile(r"\|{3,}|__eou__")
_INSTRUCTS = re.compile(r"You(?: are|'re) an? |Your (?:task|job|role) |(?:Answer|Respond|Reply|Act|Be|Always|Never) ")
_REMOVED: dict[str, Literal["reasoning", "template_token"]] = {
    markup.REASONING: "reasoning",
    markup.TOKEN: "template_token",
}
_NOTHING, _SILENCE = Message(None), Message(Turn("", ASSISTANT))


class Decoder:
    """Reads the messages of one log, and counts in `left_out` what the user never saw.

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
        self.tools = Tools()
        self.role = lru_cache(256)(self._role)
        self._columns = lru_cache(256)(lambda names, *fields: match_columns(names, fields, self.chosen))

    def history(self, value: object, *, is_object: bool = False) -> list[Message]:
        """What is said or read in a text, a message, a request, or a list. With `is_object`, JSON is never a text."""
        if isinstance(value, str):
            if markup.is_plain(text := as_text(value, "history")) and "|||" not in text and "__eou__" not in text:
                return [Message(Turn(text))] if text else []
            value = self._from_text(value, is_object)
        if isinstance(value, str):
            text = as_text(without_credentials(value) if value.startswith("{") else value, "history")
            if (messages := self.transcript(text, is_prompt=is_object)) is not None:
                return messages
            return self._texts(split_turns(text))
        if type(value) is list and all(type(item) is str for item in value):
            check_turn_count(len(value))
            return self._texts([as_text(item, "turn") for item in value], may_have_labels=True)
        return _filled(self.messages(value))

    def replies(self, value: object, *, is_object: bool = False) -> list[list[Message]]:
        """The messages of each alternative in a response. An agent's may repeat the conversation that led to them."""
        if isinstance(value, str):
            if markup.is_plain(text := as_text(value, "response")):
                return [[Message(Turn(text, ASSISTANT))]]
            value = chunks_in(value) or self._from_text(value, is_object, lists=False)
        if isinstance(value, str) or not (isinstance(value, Mapping) or is_list(value)):
            return [[self.reply(as_text(value, "response"))]]
        ending = generation_in(value)
        return [
            _ended(self._alternative(one), merged(ending, generation_in(one))) for one in envelopes.alternatives(value)
        ]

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

    def transcript(self, text: str, *, is_prompt: bool = False) -> list[Message] | None:
        """The messages of a text that says who speaks, by labels or by a chat template; None for any other text."""
        kind, spoken = markup.LABEL, markup.transcript_turns(text)
        if spoken is None and not self.keep_markup:
            kind, spoken = markup.TOKEN, markup.template_turns(text)
        if spoken is None:
            return None
        check_turn_count(len(spoken))
        self.left_out[kind] += len(spoken)
        return self._labelled(spoken, is_prompt=is_prompt or kind == markup.TOKEN)

    def message(self, record: Record, columns: Columns) -> Message:
        """One message. It has no turn if the user saw nothing of it: reasoning, a tool's call, a bare image."""
        speaker, content = columns.value(record, "role"), columns.value(record, "content")
        is_bare = len(record) == 2 and type(speaker) is str and type(content) is str and markup.is_plain(content)
        if is_bare and self.role(speaker) in (USER, ASSISTANT):  # as most are
            return Message(Turn(as_text(content, "message's content"), self.role(speaker)))
        speaker = as_text(speaker.get("role") if type(speaker) is dict else speaker, "role")
        kind = record.get("type")
        if kind and not speaker and kind != "message" and str(kind) not in SHOWN_PARTS:
            # LangChain keeps the role here; OpenAI's Responses API, what an item is in place of a message.
            speaker = re.sub("Message(Chunk)?$", "", str(kind))
            if plain_name(speaker) not in ROLES or "call_id" in record:
                return self._hidden(record, hidden_kind(str(kind), markup.TOOL_USE))
        if kind in HIDDEN_PARTS and not (speaker != kind and self.role(speaker) == TOOL):
            return self._hidden(record, hidden_kind(str(kind), markup.REASONING))
        role = self.role(speaker) if speaker else None
        if role == TOOL or (speaker and plain_name(speaker) not in ROLES and self._is_a_tool(speaker, record)):
            self.left_out[markup.TOOL_USE] += 1
            return Message(None, self.tools.message(record, speaker, content), record=record)
        if record.get("channel") == "analysis":
            return self._hidden(record, markup.REASONING)
        return self._spoken(record, columns, role)

    def said(self, text: str, role: str | None) -> Message:
        """`text` without its markup. There is no turn if it only calls a tool, or holds a tool's result."""
        if self.keep_markup:
            return Message(Turn(text, role))
        if role == ASSISTANT:
            reply = self.reply(text)
            is_a_call = (reply.calls or reply.sources) and reply.turn and not reply.turn.content
            return reply._replace(turn=None) if is_a_call else reply
        if text == markup.SILENCE:
            self.left_out[markup.PLACEHOLDER] += 1
            return _NOTHING
        if markup.is_tool_result(text):
            self.left_out[markup.TOOL_USE] += 1
            return Message(None, self.tools.message({}, TOOL, text))
        return Message(Turn(text, role))

    def reply(self, text: str, role: str | None = ASSISTANT) -> Message:
        """What the user saw of a text that a model wrote, and what the rest of it tells."""
        if self.keep_markup or not markup.may_have_markup(text):
            return Message(Turn(text, role))
        counts, unseen = Counter[str](), markup.Unseen()
        turn = Turn(markup.visible_text(text, counts, unseen), role)
        self.left_out.update(counts)
        removed = tuple(name for kind, name in _REMOVED.items() if counts[kind])
        message = Message(turn, generation=Generation(ran_on=unseen.ran_on, removed=removed) if removed else PLAIN)
        return message.with_sources([one for block in unseen.tool_use for one in self.tools.in_text(*block)])

    def documents(self, record: Record, columns: Columns) -> list[Source]:
        """The sources in a record's own fields."""
        found: list[Source] = []
        for name in columns.by_field.get("sources", ()):
            if is_filled(value := record[name]):
                own = self.tools.used(value) if plain_name(name) == "toolscalled" else documents([value])
                self.left_out[NO_SOURCE] += not own
                known = set(found)  # DeepEval has each document in two fields
                found += [one for one in own if one not in known]
        return found

    def system_prompt(self, value: object) -> str:
        """The words of a system prompt, which APIs also take as parts. What is no text is no prompt."""
        parsed = from_cell(value)
        try:
            return self._parts().words(parsed if isinstance(parsed, dict) and "parts" in parsed else value) or ""
        except InputError:
            return ""

    def announce(self, name: str) -> None:
        """Say what was left out of the log called `name`."""
        if counts := [f"{count:,} {kind}{'s' * (count > 1)}" for kind, count in (+self.left_out).items()]:
            may_be_in_texts = any(self.left_out[kind] for kind in markup.KINDS) and not self.keep_markup
            hint = " --keep_markup keeps those that stand inside a text." * may_be_in_texts
            hint = " Tools' calls and results are kept as sources." * bool(self.left_out[markup.TOOL_USE]) + hint
            logger.info("%s: left out %s.%s", name, ", ".join(counts), hint)

    def _role(self, speaker: str) -> str:
        """One of our four roles, or an unknown speaker's own name."""
        if plain_name(speaker) in self.assistant_roles:
            return ASSISTANT
        role = ROLES.get(plain_name(speaker), speaker)
        return USER if self.assistant_roles and role not in (SYSTEM, TOOL) else role

    def _is_a_tool(self, speaker: str, record: Record) -> bool:
        """Some tracers give a result its tool's name as its role."""
        has_signs = self.tools.was_called(speaker) or any(is_filled(record.get(key)) for key in CALL_IDS[:2])
        return has_signs and self.role(speaker) != ASSISTANT

    def _parts(self) -> Parts:
        return Parts(self.notation, self.tools, self.left_out)

    def _hidden(self, record: Record, kind: str) -> Message:
        self.left_out[kind] += 1
        return Message(None, self.tools.used(record) if kind == markup.TOOL_USE else (), record=record)

    def _spoken(self, record: Record, columns: Columns, role: str | None) -> Message:
        content = columns.value(record, "content")
        found = self.documents(record, columns) if "sources" in columns.by_field else []
        text: str | None
        if content and type(content) is str and not content.startswith("["):
            text = as_text(content, "message's content")
        else:
            text = (parts := self._parts()).words(content)
            text = text or self._other_content(record, parts) or text
            found += parts.sources
        if calls := _tool_calls(record) or _tool_calls(record.get("additional_kwargs")):
            self.left_out[markup.TOOL_USE] += 1
            found += self.tools.used(calls, "call")
        if text is None or (calls and not text):
            return Message(None, found, record=record)
        if (
            not text
            and "content" not in columns
            and role != SYSTEM
            and sum(map(is_filled, record.values())) > bool(role)
        ):
            raise InputError(f"the message {brief(record)} has no content", remedy=NAME_THE_PATH)
        turn, sources, called, generation, _ = self.said(text, role).with_sources(found)
        return Message(
            turn, sources, called, merged(generation, generation_in(record)) if role == ASSISTANT else PLAIN, record
        )

    def _other_content(self, record: Record, parts: Parts) -> str | None:
        """Where the words are when a message's content is empty."""
        audio, output = record.get("audio"), record.get("output")
        if isinstance(audio, Mapping) and audio.get("transcript"):
            return as_text(audio["transcript"], "transcript")
        if isinstance(output, list):  # Open WebUI
            items = self.messages(output)
            parts.sources += [one for item in items for one in (*item.sources, *item.calls)]
            return "\n".join(turn.content for turn in spoken_turns(items) if turn.content)
        if isinstance(record.get("contents"), list):
            return parts.words(record["contents"])
        fallback = record.get("text") if record.get("content") == [] else record.get("refusal")
        return as_text(fallback, "refusal")

    def _from_text(self, text: str, is_object: bool, *, lists: bool = True) -> Any:
        """What a text spells out, if that is messages. A reply may itself be JSON, and then it stays a text."""
        if not text.startswith(("{", "[")):
            return text
        if not text.startswith('["'):  # texts, rather than messages
            value = from_cell(text)
            if is_message_data(value, of_assistant=not lists):
                return value
            if is_object and (is_envelope(value) or is_failure(value) or _only_calls(value) or chunks_in(value)):
                return value
        return unpack(text, _CELLS if is_object else self.notation) if lists else text

    def _texts(self, texts: list[str], *, may_have_labels: bool = False) -> list[Message]:
        """Turns whose speakers are not known, unless each starts with its label."""
        if self.keep_markup or all(map(markup.is_plain, texts)):
            return [Message(Turn(text)) for text in texts if text]
        if may_have_labels and markup.split_label(texts[0])[0]:
            spoken = [markup.split_label(text) for text in texts if text]
            if all(speaker for speaker, _ in spoken):
                self.left_out[markup.LABEL] += len(spoken)
                return self._labelled([(speaker or "", text) for speaker, text in spoken])
        # Any but the last may be the assistant's.
        return _filled([*(self.reply(text, None) for text in texts[:-1]), self.said(texts[-1], None)])

    def _labelled(self, spoken: Sequence[tuple[str, str]], *, is_prompt: bool = False) -> list[Message]:
        roles = [ROLES.get(plain_name(speaker), TOOL) for speaker, _ in spoken]
        if ASSISTANT not in roles and not is_prompt:
            # Where nobody else answers the user, "System:" is the dialogue system, unless it starts by instructing one.
            start = int(roles[0] == SYSTEM and bool(_INSTRUCTS.match(spoken[0][1])))
            roles[start:] = [ASSISTANT if role == SYSTEM else role for role in roles[start:]]
        return _filled(
            [
                Message(None, self.tools.message({}, speaker, text)) if role == TOOL else self.said(text, role)
                for role, (speaker, text) in zip(roles, spoken, strict=True)
            ]
        )

    def _item(self, item: Any, items: list[Any]) -> list[Message]:
        """A list's item may be a ``[user, bot]`` pair, a ``[role, text]`` pair, or a list of messages."""
        if not is_list(item) or all(isinstance(message, Mapping) for message in item):
            return self.messages(item)
        if len(item := list(item)) != 2:
            cause = f"the turn is not text but {brief(item)}"
            raise InputError(cause, remedy="Give one string, a message, or a pair of [user, assistant]")
        if all(is_list(pair) and plain_name(str(next(iter(pair), ""))) in ROLES for pair in items[:20]):
            return self._object({"role": item[0], "content": item[1]})
        pair = zip((USER, ASSISTANT), item, strict=True)
        return [self._object({"role": role, "content": said})[0] for role, said in pair if said is not None]

    def _object(self, item: Record) -> list[Message]:
        if self.chosen:
            item = with_paths(item, self.chosen)
        names = tuple(item)
        if not self._columns(names, "role").value(item, "role"):
            if (inner := envelopes.unwrapped(item)) is not item:
                return _ended(self._object(inner), generation_in(item))
            if _only_calls(item):
                self.left_out[markup.TOOL_USE] += 1
                return [Message(None, self.tools.used(_tool_calls(item) or item))]
            if not item.get("type") and is_envelope(item):
                return self._envelope(item)
        return [self.message(item, self._columns(names, "role", "content", "sources"))]

    def _envelope(self, item: Record) -> list[Message]:
        """The messages of a request, of a response, or of one exchange."""
        messages: list[Message] = []
        contents = envelopes.contents(item)
        for role, value in contents:
            if role == SYSTEM and not (
                isinstance(value, list) and any(isinstance(m, Mapping) and m.get("role") for m in value)
            ):
                found = [Message(Turn(self.system_prompt(value), SYSTEM))]
            elif isinstance(value, str) and role != ASSISTANT:
                found = self._in_text(value)
            elif role == USER and isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
                found = self._in_text(value[0])  # a function's one argument, or a model's one prompt
            else:
                found = self.messages(value)
            messages += [self._spoken_by(role, message) for message in found]
        # A bare text is whichever of the question and the answer is lacking.
        filled = {role for role, _ in contents}
        values = {plain_name(name): value for name, value in item.items()}
        text = next((values[name].strip() for name in ("message", "text") if isinstance(values.get(name), str)), "")
        last = messages[-1].turn if messages else None
        if text and not {USER, ASSISTANT} <= filled and not (last and last.content == text):
            messages.insert(-1 if ASSISTANT in filled else len(messages), Message(Turn(text)))
        if filled <= {SYSTEM} and not text and (arguments := values.get("args") or values.get("kwargs")):
            raise InputError(f"any of {brief(arguments)} could be the question", remedy=NAME_THE_PATH)
        found_in = self.documents(item, self._columns(tuple(item), "sources"))
        if USER in filled or ASSISTANT in filled:  # a chain's documents
            found_in += documents([values.get("context")] if "sources" not in self.chosen else [])
        if found_in:
            is_answered = bool(messages) and (
                ASSISTANT in filled or (bool(text) and last is not None and last.role == ASSISTANT)
            )
            messages.insert(len(messages) - is_answered, Message(None, found_in))
        return messages

    def _in_text(self, text: str) -> list[Message]:
        try:
            return self.transcript(text.strip(), is_prompt=True) or self.history(text)
        except RecursionError:  # JSON in a string of JSON starts to count its levels anew
            raise InputError("the messages are nested too deeply", remedy="Flatten them") from None

    def _spoken_by(self, role: str | None, message: Message) -> Message:
        if not (role and message.turn and not message.turn.role):
            return message
        said = self.said(message.turn.content, role).with_sources([*message.sources, *message.calls])
        return said._replace(record=message.record)

    def _alternative(self, value: Any) -> list[Message]:
        """Messages that end with the assistant's turn, unless it only called a tool."""
        if is_failure(value):
            return [_SILENCE]
        if is_list(value) and sum(not isinstance(item, Mapping | Turn) for item in value) > 1:
            raise InputError(f"the response is not text but {brief(value)}", remedy="Give one string")
        if is_list(value) and any(_is_text_part(item) for item in value):
            value = {"role": ASSISTANT, "content": value}
        calls = self.left_out.get(markup.TOOL_USE)
        messages = self.messages(value)
        turns = spoken_turns(messages)
        if len(turns) > 1 and not any(turn.role for turn in turns):  # the parts of one message
            whole = self.reply("\n".join(turn.content for turn in turns if turn.content))
            return [*(message for message in messages if not message.is_spoken), whole]
        is_alone = len(turns) == 1 and turns[0].role != USER
        for place, (turn, sources, called, _, _) in enumerate(messages):
            if turn and turn.role is None:
                messages[place] = self.reply(turn.content).with_sources([*sources, *called])
            elif turn and is_alone and turn.role not in (SYSTEM, ASSISTANT):
                messages[place] = messages[place]._replace(turn=Turn(turn.content, ASSISTANT))
        is_answered = is_alone or (turns and turns[-1].role in (ASSISTANT, None))
        return messages if is_answered or self.left_out.get(markup.TOOL_USE) != calls else [*messages, _SILENCE]


def _filled(messages: Sequence[Message]) -> list[Message]:
    """`messages` without empty turns."""
    return [
        message if message.turn is None or message.turn.content else message._replace(turn=None)
        for message in messages
        if (message.turn and message.turn.content) or message.sources or message.calls
    ]


def _ended(messages: list[Message], generation: Generation) -> list[Message]:
    """`messages`, with what their envelope says of the last."""
    if generation is PLAIN or not messages:
        return messages
    return [*messages[:-1], messages[-1]._replace(generation=merged(messages[-1].generation, generation))]


def _is_text_part(item: object) -> bool:
    return isinstance(item, Mapping) and item.get("type") in ("text", "output_text") and not item.get("role")


def _tool_calls(message: object) -> Any:
    if not isinstance(message, dict):
        return None
    calls = message.get("tool_calls") or message.get("toolCalls") or message.get("function_call")
    return calls if calls and is_filled(calls) else None


def _only_calls(value: object) -> bool:
    if not isinstance(value, Mapping):
        return is_tool_call(value)
    has_words = any(value.get(key) for key in ("content", "text", "output", "answer", "response", "message"))
    return not has_words and (
        is_tool_call(_tool_calls(value)) or (value.get("type") in (None, "function") and is_tool_call(value))
    )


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
