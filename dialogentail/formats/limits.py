"""Limits on input. They are far above real use, so that only a damaged or hostile file meets them."""

MAX_LINE_LENGTH = 10_000_000  # characters in a line, a table cell or a JSON record
MAX_TURNS = 10_000
MAX_JSON_DEPTH = 100
MAX_DOCUMENT_BYTES = 2**30  # what has to be held in memory whole: a workbook, a pickle, a JSON document
MAX_UNPACKED_BYTES = 8 * 2**30
