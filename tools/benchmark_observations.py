"""The benchmark's cases for policies that users write, and for filming and recording them."""

CASES = ()
