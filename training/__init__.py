"""The recipes of the shipped weights. They run from a checkout, and are no part of the wheel."""
