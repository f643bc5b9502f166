"""Which responses an evaluation reads."""

import logging

from dialogentail.datasets.download import DownloadError
from dialogentail.datasets.rated import RatedSet
from dialogentail.datasets.sources import load_source
from dialogentail.formats.examples import ReadOptions
from dialogentail.formats.files import StrPath

logger = logging.getLogger(__name__)


def load_responses(response_file: StrPath | None, judgments: StrPath | None, options: ReadOptions) -> RatedSet:
    """The named responses, by default the paper's. The demo stands in only for a user who said nothing of the data."""
    if response_file is not None:
        return load_source(response_file, options, judgments)
    try:
        return load_source("reddit", options, judgments)
    except DownloadError as error:
        if judgments is not None or options.generator_types is not None:
            raise
        logger.warning("The paper's Reddit files cannot be had, so this runs `demo` instead.\n  %s\n", error)
        return load_source("demo", options)
