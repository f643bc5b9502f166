"""Readers of whole dialogues, one layout a file."""
