"""What a count of successes says."""

from __future__ import annotations

import math

_Z95 = 1.959963984540054


def wilson_interval(successes: float, n: float) -> list[float]:
    """The 95% Wilson score interval of a success rate. Where copies count once, `successes` may be a fraction."""
    centre = successes + _Z95**2 / 2
    spread = _Z95 * math.sqrt(max(successes * (n - successes), 0) / n + _Z95**2 / 4)
    low, high = ((centre + side * spread) / (n + _Z95**2) for side in (-1, 1))
    return [low if successes else 0.0, high if successes < n else 1.0]


def pass_hat_k(successes: int, n: int) -> dict[str, float]:
    """For k up to 8: the chance that k episodes, drawn without replacement, all succeed."""
    return {str(k): math.comb(successes, k) / math.comb(n, k) for k in range(1, min(8, n) + 1)}


def percentages(*shares: float, sign: str = "") -> list[str]:
    """Shares times 100, with enough decimals that those which differ, from each other or from 0 and 100, look it."""
    values = {0.0, 100.0, -100.0, *(round(100 * share, 9) for share in shares)}
    decimals = next((d for d in range(1, 9) if len({round(value, d) for value in values}) == len(values)), 9)
    return [f"{100 * share:{sign}.{decimals}f}" for share in shares]
