"""`from strands_robots import Robot` finds this file, since a namespace package has no module to hold the name."""

raise ImportError(
    "Write `from strands_robots.simulation import Robot`. strands_robots is a namespace package, with no names of its "
    "own: those of engines are in strands_robots.simulation, and those of policies in strands_robots.policies."
)
