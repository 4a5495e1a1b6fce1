"""What a count of successes says."""

from __future__ import annotations

import math

_Z95 = 1.959963984540054


def wilson_interval(successes: int, n: int) -> list[float]:
    """The 95% Wilson score interval of a success rate."""
    centre = successes + _Z95**2 / 2
    spread = _Z95 * math.sqrt(successes * (n - successes) / n + _Z95**2 / 4)
    low, high = ((centre + side * spread) / (n + _Z95**2) for side in (-1, 1))
    return [low if successes else 0.0, high if successes < n else 1.0]


def pass_hat_k(successes: int, n: int) -> dict[str, float]:
    """For k up to 8: the chance that k episodes, drawn without replacement, all succeed."""
    return {str(k): math.comb(successes, k) / math.comb(n, k) for k in range(1, min(8, n) + 1)}
