"""Readers of the published sets of rated responses, one layout a file."""
