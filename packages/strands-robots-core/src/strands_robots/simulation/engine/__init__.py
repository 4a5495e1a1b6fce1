"""The whole `SimEngine` contract over the `Physics` port."""

from typing import Any, ClassVar

from strands_robots.simulation.base.declaration import refuse_undeclared
from strands_robots.simulation.capabilities import KNOWN_CAPABILITIES
from strands_robots.simulation.engine.batch import BatchMembers
from strands_robots.simulation.engine.control import ControlMembers
from strands_robots.simulation.engine.dynamics import DynamicsMembers
from strands_robots.simulation.engine.objects import ObjectMembers
from strands_robots.simulation.engine.queries import QueryMembers
from strands_robots.simulation.engine.recording import RecordingMembers
from strands_robots.simulation.engine.scenes import SceneMembers
from strands_robots.simulation.engine.variation import VariationMembers

__all__ = ["PhysicsEngine"]


class PhysicsEngine(
    SceneMembers,
    ObjectMembers,
    ControlMembers,
    DynamicsMembers,
    VariationMembers,
    RecordingMembers,
    QueryMembers,
    BatchMembers,
):
    """A rigid-body backend. A subclass writes `build_physics`; checks, names, locks and results are done here.

    One whose `Physics` cannot render, say, sets `CAPABILITIES` to `PhysicsEngine.CAPABILITIES` without those names,
    and their members then refuse. With `num_envs` above 1 every copy steps together, and all members but those of
    the `batch` capability address environment 0.
    """

    CAPABILITIES: ClassVar[frozenset[str]] = KNOWN_CAPABILITIES

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        refuse_undeclared(cls, cls.CAPABILITIES)
