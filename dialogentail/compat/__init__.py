"""What the 2019 toolkit's module names stand for."""
