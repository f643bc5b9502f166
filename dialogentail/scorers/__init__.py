"""Neighbouring evaluation jobs that need no neural network: ROUGE, UCCA and math QA."""
