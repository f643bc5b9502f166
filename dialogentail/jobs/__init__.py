"""The four jobs. Each takes settings and returns a result; the command line and Python both call them."""
