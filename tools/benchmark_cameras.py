"""The benchmark's cases for drawing a frame."""

CASES = ()
