"""Trains the `coherence` and `coherence_open` judges, and adapts them to a user's ratings."""
