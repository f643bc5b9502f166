"""One module for each file format: bytes to types and back."""
