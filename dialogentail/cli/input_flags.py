"""The reading flags, for a command that is no job."""

import argparse
from typing import TYPE_CHECKING

from dialogentail.cli.flags import add_flags, given_keywords
from dialogentail.jobs.keywords import ReadingKeywords
from dialogentail.jobs.kinds import checked

if TYPE_CHECKING:
    from dialogentail.logs.reading import ReadOptions


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, ReadingKeywords)


def read_options(args: argparse.Namespace) -> "ReadOptions":
    from dialogentail.logs.reading import ReadOptions

    return ReadOptions(**checked(ReadingKeywords, given_keywords(args, ReadingKeywords)))
