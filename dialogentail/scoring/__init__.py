"""Runs metrics over examples."""
