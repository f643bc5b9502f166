"""The recipes of the shipped weights. They run from a checkout, and are no part of the wheel."""

import logging

# A command shows only the package's notices, so the recipes' progress goes through its logger.
logging.getLogger(__name__).parent = logging.getLogger("dialogentail")
