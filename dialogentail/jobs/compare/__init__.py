"""Did it get better? Reads or scores several systems, tests their differences and words the result."""
