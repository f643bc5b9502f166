"""Users' logs as examples: the layouts, the one decoder of messages, markup and columns."""
