"""What an engine other than MuJoCo needs to run a scene: links, drives, coordinates and contact rules.

`TranslatedPhysics` puts them together as a `Physics`. Each part can also be used alone.
"""

from strands_robots.engine.translation._actuation import UNLIMITED, Actuation, biases, force_range, transmission
from strands_robots.engine.translation._contact_rules import (
    Material,
    excluded_bodies,
    filtered_geoms,
    is_plain_pair,
    pair_friction,
    turning_friction,
    turning_geoms,
)
from strands_robots.engine.translation._coordinates import Coordinates, LinkState
from strands_robots.engine.translation._mechanism import (
    FILLER_INERTIA,
    FILLER_MASS,
    Link,
    Loop,
    Mechanism,
    Mimic,
    Pose,
    Tree,
    compose,
    mimics,
    relative,
)
from strands_robots.engine.translation._physics import FASTEST, TRANSLATED_FEATURES, LinkContacts, TranslatedPhysics
from strands_robots.engine.translation._robot_links import link_geoms, link_pairs
from strands_robots.engine.translation._solver import (
    CONTACT_OFFSET,
    MAX_DEPENETRATION_SPEED,
    SolverSettings,
    contact_offset,
)

__all__ = [
    "CONTACT_OFFSET",
    "FASTEST",
    "FILLER_INERTIA",
    "FILLER_MASS",
    "MAX_DEPENETRATION_SPEED",
    "TRANSLATED_FEATURES",
    "UNLIMITED",
    "Actuation",
    "Coordinates",
    "Link",
    "LinkContacts",
    "LinkState",
    "Loop",
    "Material",
    "Mechanism",
    "Mimic",
    "Pose",
    "SolverSettings",
    "TranslatedPhysics",
    "Tree",
    "biases",
    "compose",
    "contact_offset",
    "excluded_bodies",
    "filtered_geoms",
    "force_range",
    "is_plain_pair",
    "link_geoms",
    "link_pairs",
    "mimics",
    "pair_friction",
    "relative",
    "transmission",
    "turning_friction",
    "turning_geoms",
]
