"""The features of a model that change its motion, and that an engine may lack.

A backend lists those that it simulates in `MODEL_FEATURES`, and a model that uses any other is refused. What is not
listed here is not optional: see the manual's page on backends.
"""

from strands_robots.engine.features import _actuators, _contacts, _couplings, _joints, _world  # noqa: F401
from strands_robots.engine.features._registry import FEATURES, Feature, approximated, refuse_unsupported, used

__all__ = ["FEATURES", "Feature", "approximated", "refuse_unsupported", "used"]
