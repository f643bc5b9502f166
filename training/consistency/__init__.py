"""Builds the consistency model: labelled cases from three kinds of source, and one run that learns from them."""
