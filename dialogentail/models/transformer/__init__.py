"""Hugging Face transformers: finding, loading, batching and running them."""
