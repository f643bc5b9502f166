"""Builds `coherence_v1` and `coherence_large`."""
