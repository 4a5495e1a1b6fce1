"""The benchmark's cases for small batches, and for transfers to and from a device."""

CASES = ()
