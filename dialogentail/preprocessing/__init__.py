"""The 2019 toolkit's ``python -m`` commands, under their old names."""
