"""Named data: where it lives, how it is downloaded and checked."""
