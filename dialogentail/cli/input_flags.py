"""The flags of every command that reads examples."""

import argparse
from typing import TYPE_CHECKING

from dialogentail.cli.parser import comma_separated

if TYPE_CHECKING:
    from dialogentail.logs.reading import ReadOptions


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each field of `ReadOptions`. ``args.generator_types`` is None when not given."""
    add = parser.add_argument_group("input").add_argument
    add(
        "--columns",
        type=_column_choices,
        action="extend",
        metavar="FIELD=NAME,...",
        help="the file's names for history, response, system, rating, ..., or paths such as output.choices[0].message",
    )
    add("--format", metavar="NAME", help="force a layout, such as turns, pairs or chatgpt (default: told by the keys)")
    add("--encoding", metavar="NAME", help="such as cp1251 or gb18030 (default: told by the content)")
    add("--keep_markup", action="store_true", help="leave reasoning, tool calls and template tokens in the texts")
    add("--sheet", metavar="NAME", help="the sheet of an Excel workbook, if several hold data")
    add(
        "--assistant_roles",
        type=comma_separated,
        default=(),
        metavar="A,B",
        help="the speakers to score in a chat log, if they are not called assistant, bot or the like",
    )
    add("--skip_bad_rows", action="store_true", help="list and count rows that cannot be read, instead of stopping")
    add(
        "--generator_types",
        nargs="+",
        metavar="SYSTEM",
        help="a response file's systems, in order (default: THRED HRED Seq2Seq TA-Seq2Seq)",
    )


def read_options(args: argparse.Namespace) -> "ReadOptions":
    from dialogentail.logs.reading import ReadOptions

    return ReadOptions(
        columns=dict(args.columns or ()),
        skip_bad_rows=args.skip_bad_rows,
        generator_types=args.generator_types and tuple(args.generator_types),
        sheet=args.sheet,
        assistant_roles=args.assistant_roles,
        format=args.format,
        encoding=args.encoding,
        keep_markup=args.keep_markup,
    )


def _column_choices(text: str) -> list[tuple[str, str]]:
    choices = []
    for item in comma_separated(text):
        field, equals, column = item.partition("=")
        if not equals:
            raise argparse.ArgumentTypeError(f"expected FIELD=NAME, as in response=answer, not {item!r}")
        field = field.strip().lower()
        choices.append(({"reference": "references", "ratings": "rating"}.get(field, field), column.strip()))
    return choices
