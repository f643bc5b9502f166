"""What becomes of a row that cannot be read: it stops the run, or is listed and counted."""

import logging
from dataclasses import dataclass

from dialogentail.errors import InputError

logger = logging.getLogger(__name__)


@dataclass
class BadRows:
    """The bad rows of the file called `name`. `advice` follows the remedy of one that stops the run."""

    name: str
    skip: bool = False
    advice: str = ""
    count: int = 0

    def report(self, error: InputError, line: int) -> None:
        """Raise `error` with its place filled in or, when skipping, list it."""
        if not self.skip:
            remedy = ". ".join(filter(None, (error.remedy, self.advice)))
            raise InputError(error.cause, remedy=remedy, path=self.name, line=line) from None
        self.count += 1
        logger.warning("skipped %s", InputError(error.cause, path=self.name, line=line))

    def summarize(self, *, any_kept: bool) -> None:
        if self.count and not any_kept:
            raise InputError(f"no row could be read ({self.count:,} skipped)", remedy="See above", path=self.name)
        if self.count:
            logger.warning("%s: skipped %s bad row%s.", self.name, f"{self.count:,}", "s" * (self.count > 1))
