"""Fits the weights of the grounding metric."""
