"""Runs metrics over examples."""

CHUNK_SIZE = 512
LOCAL_RAY = "local"
MAX_EMPTY = 0.05
MAX_REFUSALS = 0.5
MAX_CANNED = 0.5
WORST_SHOWN = 5
