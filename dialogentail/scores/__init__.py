"""Runs metrics over examples."""

CHUNK_SIZE = 512
LOCAL_RAY = "local"
MAX_EMPTY = 0.05
WORST_SHOWN = 5
