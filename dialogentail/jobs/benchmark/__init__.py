"""Judges metrics, ours or anyone's, by their agreement with people on rated sets."""
