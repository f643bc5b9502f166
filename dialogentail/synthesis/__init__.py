"""Turns dialogues into entailment pairs."""
