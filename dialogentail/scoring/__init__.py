"""Runs metrics over examples."""

CHUNK_SIZE = 512
LOCAL_RAY = "local"
