"""Examples from a file, or from records in memory, in any layout."""

import codecs
import logging
import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, repeat
from operator import itemgetter
from typing import Any

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.io.files import (
    UNNAMED_ROWS,
    BadRows,
    StrPath,
    decoded,
    display_name,
    numbered_lines,
    open_binary,
)
from dialogentail.io.records import holds_records, open_records, seems_to_hold_records
from dialogentail.logs import markup
from dialogentail.logs.calls import record_examples
from dialogentail.logs.columns import (
    SYNONYMS,
    Record,
    plain_name,
)
from dialogentail.logs.conversations import NO_REPLY
from dialogentail.logs.fields import Reading, Row, Tally
from dialogentail.logs.layouts import FORMATS, Shape
from dialogentail.logs.matching import Layouts, listing
from dialogentail.logs.messages import Decoder
from dialogentail.logs.records import plain_rows
from dialogentail.logs.response_file import parse_samples, sample_examples
from dialogentail.logs.responses import examples_of, read_answers
from dialogentail.logs.traces import INNER_SPAN
from dialogentail.logs.turn_tables import turn_table_examples
from dialogentail.logs.values import Notation

logger = logging.getLogger(__name__)

FILE = "file"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What a user can say about a file that the file does not say itself.

    `columns` maps our fields to the file's columns, or to paths into them; `format` forces a layout;
    `generator_types` names a response file's systems.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    skip_bad_rows: bool = False
    generator_types: Sequence[str] | None = None
    sheet: str | None = None
    assistant_roles: Sequence[str] = ()
    format: str | None = None
    encoding: str | None = None
    keep_markup: bool = False

    def __post_init__(self) -> None:
        for name in self.columns:
            if name not in SYNONYMS:
                remedy = f"Write FIELD=COLUMN, where FIELD is one of {', '.join(SYNONYMS)}"
                raise InputError(f"--columns names the unknown field {name!r}", remedy=remedy)
        if self.format is not None:
            known = [name for name in FORMATS if plain_name(name) == plain_name(self.format)]
            if not known:
                raise InputError(f"there is no format {self.format!r}", remedy=f"Choose from {', '.join(FORMATS)}")
            object.__setattr__(self, "format", known[0])
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                remedy = "Name one that Python knows, such as utf-8, cp1252, cp1251, cp932 or gb18030"
                raise InputError(f"there is no encoding {self.encoding!r}", remedy=remedy) from None


DEFAULT_OPTIONS = ReadOptions()


def read_examples(
    paths: StrPath | Sequence[StrPath], options: ReadOptions = DEFAULT_OPTIONS, tally: Tally | None = None
) -> Iterator[Example]:
    """Stream the examples of a file, or of stdin for ``-``. `tally` learns how it was read, and what was left out.

    A list of files is one log, in which each row's file is the field ``file``.
    """
    files = [paths] if (is_one := isinstance(paths, str | os.PathLike)) else list(paths)
    name = display_name(files[0]) + f" and {len(files) - 1:,} more" * (len(files) > 1)
    reading = _reading(name, options, tally)
    return _examples(chain.from_iterable(_file(path, options, reading, not is_one) for path in files), reading)


def read_records(
    rows: Iterable[object], options: ReadOptions = DEFAULT_OPTIONS, tally: Tally | None = None, name: str = UNNAMED_ROWS
) -> Iterator[Example]:
    """The examples in records that are in memory already: mappings or lists of messages, in any layout.

    An error names the row, counted from 0.
    """
    for flag in ("generator_types", "sheet", "encoding"):
        if getattr(options, flag):
            raise InputError(f"{flag} applies to files only", remedy="Leave it out")
    reading = _reading(name, options, tally)
    reading.files[name] = BadRows(name, options.skip_bad_rows, in_memory=True), Notation()
    return _examples(_by_reader(plain_rows(enumerate(rows), None, name, reading)), reading)


def example_from_record(record: Record) -> Example:
    """The example in a mapping with ``history`` and ``response``, or their synonyms, and any optional fields."""
    reading = Reading("the record", _ONE_RECORD, Decoder(Notation()), Tally())
    layout = _ONE_RECORD.of(record)
    (plain,) = _ONE_RECORD.plain_records(layout, record, reading.decoder)
    examples = examples_of(read_answers(plain, layout, reading, number=None))
    if len(examples) != 1:
        cause = f"the response holds {len(examples)} replies" if examples else "the response only calls a tool"
        raise InputError(cause, remedy="Give one reply")
    return examples[0]


# One record stands alone, so its question is its history even where it is numbered as part of a conversation.
_ONE_RECORD = Layouts({}, "responses", are_related=False)

# Each row comes with what puts it together with its neighbours, which may be in the next file.
_Reader = Callable[[Iterable[Any], Reading], Iterable[Example]]
_Items = Iterator[tuple[_Reader, Row | Example]]


def _reading(name: str, options: ReadOptions, tally: Tally | None) -> Reading:
    kept = tally or Tally()
    decoder = Decoder(
        Notation(),
        assistant_roles=options.assistant_roles,
        keep_markup=options.keep_markup,
        chosen=options.columns,
        left_out=kept.left_out,
    )
    return Reading(name, Layouts(options.columns, options.format), decoder, kept, lists_unanswered=tally is not None)


def _file(path: StrPath, options: ReadOptions, reading: Reading, is_of_many: bool) -> _Items:
    name, encoding, is_header, tally = display_name(path), options.encoding, reading.layouts.is_header, reading.tally
    tally.files.append(name)
    tally.first_record = {}
    with open_binary(path) as stream:
        head = stream.peek()
        likely = not options.generator_types and seems_to_hold_records(name, head, encoding)
        if not (options.columns or options.format or likely or holds_records(head, is_header, encoding)):
            tally.container = "text"
            with decoded(stream, name, encoding) as text:
                for example in sample_examples(
                    parse_samples(numbered_lines(text, name), name, options.generator_types)
                ):
                    tally.layouts["the 2019 response file"] += 1
                    yield _as_they_are, replace(example, extra={**example.extra, FILE: name}) if is_of_many else example
            return
        bad_rows = BadRows(name, options.skip_bad_rows, advice="To leave such rows out, pass --skip_bad_rows")
        with open_records(stream, bad_rows, is_header, options.sheet, encoding) as records:
            table, tally.container = records.table, records.container
            reading.files[name] = bad_rows, Notation(table.textual, table.decimal_comma) if table else Notation()
            rows = plain_rows(records.items, table, name, reading)
            yield from _by_reader(map(_with_file, rows) if is_of_many else rows)


def _with_file(row: Row) -> Row:
    own = {f"record_{FILE}" if name == FILE else name: value for name, value in row.record.items()}
    return row._replace(record={**own, FILE: row.place.file})


def _by_reader(rows: Iterator[Row]) -> _Items:
    """A file's first row says whether it is a table of turns."""
    if first := next(rows, None):
        reader = turn_table_examples if first.layout.shape in (Shape.TURN, Shape.EXCHANGE) else record_examples
        yield from zip(repeat(reader), chain([first], rows))


def _as_they_are(examples: Iterable[Example], reading: Reading) -> Iterable[Example]:
    return examples


def _examples(items: _Items, reading: Reading) -> Iterator[Example]:
    tally = reading.tally
    systems: set[str | None] = set()
    try:
        for reader, run in groupby(items, key=itemgetter(0)):
            for example in reader(map(itemgetter(1), run), reading):
                systems.add(example.system)
                yield example
        tally.bad_rows = sum(bad_rows.count for bad_rows, _ in reading.files.values())
        if tally.layouts and not (systems or tally.bad_rows):
            raise _no_replies(reading)
    except InputError as error:
        raise _advised(error, tally) from None
    for bad_rows, _ in reading.files.values():
        bad_rows.summarize(any_kept=bool(systems))
    if not systems:
        logger.warning("%s holds no rows.", reading.name)
    _give_notices(systems, reading)


def _advised(error: InputError, tally: Tally) -> InputError:
    """`error` with the fields that --columns could take, and the command that shows more."""
    advice = [error.remedy]
    file = error.path if error.path in tally.files else next(iter(tally.files[-1:]), None)
    names = listing(list(tally.first_record))
    if tally.first_record and names not in error.cause and (not tally.files or file == tally.files[-1]):
        advice.append(f"The fields are {names}")
    if file and tally.container:
        advice.append(f"`dialogentail inspect {'FILE' if file == 'stdin' else shlex.quote(file)}` shows how it is read")
    error.remedy = ". ".join(filter(None, advice))
    return error


def _no_replies(reading: Reading) -> InputError:
    left_out = reading.tally.left_out
    if left_out[INNER_SPAN] or (left_out[markup.TOOL_USE] and not left_out[NO_REPLY]):
        remedy = "Export the calls of the model with their messages, or name the fields with --columns"
        return InputError("no record holds a reply that a user saw", remedy=remedy, path=reading.name)
    remedy = "Name the speakers to score with --assistant_roles (--assistant_roles system, if the bot is called that)"
    return InputError("no conversation has an assistant turn", remedy=remedy, path=reading.name)


def _give_notices(systems: Iterable[str | None], reading: Reading) -> None:
    name = reading.name
    reading.decoder.announce(name)
    spellings: dict[str, str] = {}
    for system in sorted(filter(None, systems)):
        if (first := spellings.setdefault(plain_name(system), system)) != system:
            logger.warning("%s: %r and %r count as two systems. Respell one if they are one.", name, first, system)
