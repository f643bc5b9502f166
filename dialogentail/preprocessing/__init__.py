"""Turns dialogues into NLI pairs."""
