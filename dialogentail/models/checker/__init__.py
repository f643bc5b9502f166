"""Checks a reply against what came before it, for consistency and for grounding.

windows.py picks what to read, network.py reads it, and checker.py joins the two. For grounding, claims.py and
evidence.py prepare the two sides, lookup.py, outcomes.py and switches.py are the exact checks, and support.py weighs
the rest.
"""
