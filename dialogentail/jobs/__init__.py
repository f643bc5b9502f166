"""The public functions. Each checks its keywords, gets a table of scores, computes, and gives a result.

The command line calls the same functions, and makes its flags from their `keywords`.
"""
