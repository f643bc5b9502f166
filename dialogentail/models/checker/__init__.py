"""The learned consistency metric: windows.py picks what to read, network.py reads it, and checker.py joins the two."""
