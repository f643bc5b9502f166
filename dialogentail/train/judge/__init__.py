"""How the coherence judges are made; `recipe` gives the order of the steps."""
