"""The learned consistency metric: passages.py picks what to compare, and checker.py compares it."""
