"""All that a reply may rest on, as passages that can be found by their words, and the values that stand in them.

Each text is indexed once, however many replies follow it. JSON is read as lines of key and value.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Literal, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from dialogentail.dialogue import Example
from dialogentail.models.checker.claims import sentences_of
from dialogentail.models.checker.values import Number, Values, folded, numbers_in_words, plain, values_in

T = TypeVar("T")
Genre = Literal["prose", "data", "tools"]

MAX_SOURCE_CHARACTERS = 2_000_000  # of all the sources of one reply
_TURNS, _RECENT_TURNS = 500, 4
_PASSAGE_CHARACTERS = 200
_PROSE_WORDS, _SAMPLE = 8, 1000
_MOST_PLACES = 200  # A word that is in more passages of one text finds only the first of them.

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[\[\]{}:,]|[^\s\[\]{}:,]+""", re.DOTALL)
_RUN = re.compile(r"\S.{0,280}(?=\s|$)|\S{1,280}")  # about as much of a sentence as a window takes
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]{2,}")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ENDING = re.compile(r"(?<=...)(?:ies|ied|ing|ed|es|ly|e|y|(?<!s)s)$")
_EMPTY = (
    "a about above after again all also am an and any are as at be because been before being below between both but"
    " by can could did do does doing during each either for from further had has have having he her here hers him his"
    " how however if in including into is it its itself just ll may me might more most much must my of on once one or"
    " other our out over own per re same shall she should since so some such than that the their them then there"
    " therefore these they this those through to too under until up upon us ve very via was we well were what when"
    " where whether which while who whom whose why will with within would yes you your additionally overall"
    " furthermore moreover finally according based passage passages document documents provided mentioned"
    # Dates and times are looked up as values, however they are written.
    " january february march april june july august september october november december pm st nd rd th"
)
_FUNCTION_WORDS = frozenset(_EMPTY.split())


class Field(NamedTuple):
    keys: tuple[str, ...]  # from the root, without the places in lists
    value: str
    start: int
    end: int
    record: int  # the fields of one item of a list have the same
    group: int  # and so have those of one list


class Passage(NamedTuple):
    text: str  # as the network reads it
    quote: str  # as the source has it
    is_sentence: bool = True  # and not some fields of a record


class Index:
    """One text. Each part is worked out when it is first asked for."""

    def __init__(self, text: str) -> None:
        self.text = text
        ends = text.strip()[:1] + text.strip()[-1:]
        self.fields = list(_fields(text)) if ends in ("{}", "[]") else []

    @cached_property
    def passages(self) -> list[Passage]:
        if self.fields:
            return list(_lines(self.text, self.fields))
        return [Passage(run, run) for sentence in sentences_of(self.text) for run in _RUN.findall(sentence)]

    @cached_property
    def readable(self) -> str:
        """Without JSON's escapes."""
        return "\n".join(f"{' '.join(each.keys[-1:])}: {each.value}" for each in self.fields) or self.text

    @cached_property
    def prose(self) -> int:
        """How many of its characters are in sentences of some length."""
        texts = [each.value for each in self.fields] or self.text.splitlines()
        return sum(len(text) for text in texts if text.count(" ") >= _PROSE_WORDS)

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """The passages that each word and number is in."""
        places = defaultdict(list)
        for place, passage in enumerate(self.passages):
            for term in terms_of(passage.text):
                places[term].append(place)
        return dict(places)

    @cached_property
    def word_pairs(self) -> set[tuple[str, str]]:
        return {pair for passage in self.passages for pair in pairwise(words_of(passage.text))}

    @cached_property
    def values(self) -> Values:
        return values_in(self.readable)

    @cached_property
    def numbers(self) -> list[float]:
        """Every reading of every number, sorted."""
        numbers = self.values.numbers
        readings = (reading.value for number in numbers for reading in number.readings)
        return sorted({*readings, *chain(*(number.parts for number in numbers)), *numbers_in_words(self.readable)})

    @cached_property
    def numeric_fields(self) -> list[tuple[Field, Number]]:
        """Each field that holds a number and little else."""
        found = ((field, values_in(field.value)) for field in self.fields if len(field.value) <= 20)
        return [(field, values.numbers[0]) for field, values in found if len(values) == len(values.numbers) == 1]

    @cached_property
    def folded(self) -> str:
        return folded(plain(self.readable))


class Evidence:
    """The sources, the turns and the system prompt of one reply. What the bot said itself vouches only for values."""

    everything: list[Index]

    def __init__(self, example: Example, earlier: "Evidence | None" = None) -> None:
        """The indexes of `earlier` are taken over, so that a long chat needs no cache of its size."""
        known = {index.text: index for index in earlier.everything} if earlier else {}

        def indexed(text: str) -> Index:
            return known.get(text) or _index(text)

        history = example.history[-_TURNS:]
        self.example = example
        self.sources = [indexed(source.text) for source in example.sources]
        self.turns = [indexed(turn.content) for turn in history]
        self.recent = self.turns[-_RECENT_TURNS:][::-1]
        self.prompts = [indexed(text) for text in (example.system_prompt, *example.persona) if text]
        names = [indexed(source.name.replace("_", " ")) for source in example.sources if source.name]
        self.everything = list(dict.fromkeys([*names, *self.prompts, *self.turns, *self.sources]))
        self.given = [index for index, each in zip(self.sources, example.sources, strict=True) if each.kind != "call"]
        users = [
            index
            for back, (index, turn) in enumerate(zip(self.turns[::-1], history[::-1], strict=True))
            if (turn.role != "assistant" if turn.role else back % 2 == 0)
        ]
        calls = [index for index, each in zip(self.sources, example.sources, strict=True) if each.kind == "call"]
        self.premises = list(dict.fromkeys([*names, *self.prompts, *users[::-1], *calls, *self.given]))

    @cached_property
    def genre(self) -> Genre:
        """What the sources mostly are. A tool that answers in sentences, as a search does, gives prose."""
        has_documents = any(source.kind == "document" for source in self.example.sources)
        prose, size = sum(each.prose for each in self.given), sum(len(each.text) for each in self.given)
        if 2 * prose > size and (has_documents or prose > _PASSAGE_CHARACTERS):
            return "prose"
        return "data" if has_documents else "tools"

    @cached_property
    def is_at_hand(self) -> bool:
        """Whether the reply answers from it. Once the talk has moved on from a tool, the bot may know things itself."""
        return any(each.kind == "document" or each.after >= len(self.example.history) for each in self.example.sources)

    @property
    def sample(self) -> str:
        """Of the latest source, to tell its language by. Keys say nothing of that."""
        return "".join(index.text[:_SAMPLE] for index in self.given[-1:] if not index.fields)

    def has_word(self, word: str) -> bool:
        return any(word in index.places for index in self.premises)

    def has_pair(self, pair: tuple[str, str]) -> bool:
        return any(pair in index.word_pairs for index in self.premises)

    def closest(self, text: str, count: int, among: Sequence[Index] | None = None) -> list[Passage]:
        """The passages that share the rarest words with `text`, the closest first and of equals the latest."""
        indexes = self.premises if among is None else among
        scores: dict[tuple[int, int], float] = defaultdict(float)
        for term in terms_of(text):
            found = [
                (at, place) for at, index in enumerate(indexes) for place in index.places.get(term, [])[:_MOST_PLACES]
            ]
            for key in found:
                scores[key] += 1 / math.log(2 + len(found))
        best = sorted(scores, key=lambda key: (-scores[key], -key[0], key[1]))[:count]
        return list(dict.fromkeys(indexes[at].passages[place] for at, place in best))


def per_index(work_out: Callable[[Index], T]) -> Callable[[Index], T]:
    """Remembers a result for as long as its index lives, and no longer: an index is many times its text's size."""
    results: WeakKeyDictionary[Index, T] = WeakKeyDictionary()

    def remembered(index: Index) -> T:
        if index not in results:
            results[index] = work_out(index)
        return results[index]

    return remembered


def is_past_limit(example: Example) -> bool:
    return sum(len(source.text) for source in example.sources) > MAX_SOURCE_CHARACTERS


def words_of(text: str) -> list[str]:
    """The stems of the words that carry content.

    >>> words_of("Your refundAmount was processed")
    ['refund', 'amount', 'proces']
    """
    words = _WORD.findall(plain(_HUMP.sub(" ", text)))
    return [stem(word) for word in words if word not in _FUNCTION_WORDS]


def terms_of(text: str) -> list[str]:
    return list(dict.fromkeys([*words_of(text), *re.findall(r"[1-9]\d*", text.replace(",", ""))]))


@lru_cache(2**16)
def stem(word: str) -> str:
    return _ENDING.sub("", word)[:6]


_index = lru_cache(2**6)(Index)


def _fields(text: str) -> Iterator[Field]:
    """The leaves of JSON, or of Python's way of printing it. A parser would not say where in the text each stands."""
    tokens = list(_TOKEN.finditer(text))
    keys: list[str | None] = []  # of each open bracket: its latest key, or None in a list
    lists = [0]  # where each open list began
    start, record = None, 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        word = token[0]
        if word in ("{", "["):
            record += keys[-1:] == [None]
            keys.append("" if word == "{" else None)
            lists += [token.start()] * (word == "[")
            start = None
        elif word in ("}", "]"):
            if keys and keys.pop() is None:
                lists.pop()
            record += keys[-1:] == [None]
        elif following and following[0] == ":" and keys and keys[-1] is not None and start is None:
            keys[-1], start = _unquoted(word), token.start()
        elif word not in (":", ","):
            path = tuple(filter(None, keys[-8:]))
            yield Field(
                path, _unquoted(word), token.start() if start is None else start, token.end(), record, lists[-1]
            )
            start = None


def _unquoted(token: str) -> str:
    return _unescaped(token[1:-1]) if len(token) > 1 and token[0] == token[-1] in "\"'" else token


def _unescaped(text: str) -> str:
    if "\\" in text:
        with suppress(ValueError):
            return str(json.loads(f'"{text}"', strict=False))
    return text


def _lines(text: str, fields: Sequence[Field]) -> Iterator[Passage]:
    """Neighbouring fields of one record are one passage, and a long text in a field is a passage for each sentence."""
    run: list[Field] = []
    for field in [*fields, None]:
        is_long = field is not None and len(field.value) > _PASSAGE_CHARACTERS // 2
        if run and (
            not field or is_long or field.record != run[0].record or field.end - run[0].start > _PASSAGE_CHARACTERS
        ):
            yield Passage(_as_line(run), text[run[0].start : run[-1].end], is_sentence=False)
            run = []
        if field and is_long:
            for line in text[field.start : field.end].split("\\n"):
                pieces = (piece for sentence in sentences_of(line) for piece in _RUN.findall(sentence))
                yield from (Passage(_unescaped(piece).replace('"', ""), piece) for piece in pieces)
        elif field:
            run.append(field)


def _as_line(fields: Sequence[Field]) -> str:
    """A key that holds several of the fields is named once."""
    parts, said = [], Counter[str]()
    for field in fields:
        keys = [*(key for key in field.keys[-3:-1] if not said[key]), *field.keys[-1:]]
        said.update(keys)
        name = _HUMP.sub(" ", " ".join(keys)).replace("_", " ")
        parts.append(f"{name}: {field.value}" if name else field.value)
    return ", ".join(parts) + "."
