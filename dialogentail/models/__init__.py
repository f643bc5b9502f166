"""Networks, and how they are loaded, batched and placed."""
