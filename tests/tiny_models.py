"""Fixtures that build tiny models on the spot."""
