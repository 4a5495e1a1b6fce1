"""One loaded file: a robot, a scene or an object."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import unknown_name
from strands_robots.core.robots import HOME, Actuator, Chain, Hand, Roles
from strands_robots.core.rotations import Floats
from strands_robots.engine._description import Coupling, Joint, Keyframe, Sizes
from strands_robots.engine._elevation import Floor
from strands_robots.engine.loader import _bounds
from strands_robots.engine.loader._chains import read_tool_chain
from strands_robots.engine.loader._floors import Footing, standing_geoms
from strands_robots.engine.loader._hands import read_hand
from strands_robots.engine.loader._looks import Look
from strands_robots.engine.loader._options import Options

_DOWN = np.array([0.0, 0.0, -1.0])


@dataclass(frozen=True, eq=False, kw_only=True)
class FileModel:
    """A file alone, with every part named, and with no keyframe or option left in `spec`."""

    path: Path
    roles: Roles
    spec: Any
    model: Any
    options: Options
    joints: dict[str, Joint]
    couplings: Sequence[Coupling]
    actuators: dict[int, Actuator]
    keyframes: dict[str, Keyframe]
    base: Joint | None
    """The free joint of a floating base."""
    furniture: frozenset[int]
    """In a scene that holds a robot, the ids of the bodies that are no part of it, the world's included."""
    zero_pose: Floats
    gravity: tuple[float, ...]
    floors: Sequence[Floor]
    """A scene's. Any other file has lost its own."""
    footing: Footing
    look: Look | None
    notes: list[str]
    """What had to be assumed or repaired."""
    unused: list[str]
    """What the file has that the world does not use, such as `2 lights`."""
    prefix: str = ""
    """What the names in `spec`, `model` and `footing` start with. Those of its joints and cameras do not."""

    @property
    def sizes(self) -> Sizes:
        """What it adds to a scene's arrays."""
        model = self.model
        return Sizes(model.nq, model.nv, model.na, model.nmocap, model.nu, model.nbody - 1, model.njnt)

    @property
    def with_floor_pairs(self) -> Any:
        """`model`, with the contact pairs that it will have with the world's ground."""
        if not self.footing.pairs:
            return self.model
        spec = self.spec.copy()
        floor = spec.worldbody.add_geom(name="world/ground", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        for geom, contact in self.footing.pairs:
            spec.add_pair(geomname1=floor.name, geomname2=geom, **contact)
        for name, value in self.options.items():
            setattr(spec.option, name, value)
        return spec.compile()

    @functools.cached_property
    def own_joints(self) -> list[Joint]:
        """All but the furniture's."""
        return [joint for joint, body in self._joints_bodies if body not in self.furniture]

    @property
    def _joints_bodies(self) -> list[tuple[Joint, int]]:
        return list(zip(self.joints.values(), self.model.jnt_bodyid.tolist(), strict=True))

    @functools.cached_property
    def gears(self) -> list[float]:
        """Of each actuator, along its joint or tendon."""
        return list(self.model.actuator_gear[:, 0].tolist())

    @property
    def cameras(self) -> list[str]:
        """Their names."""
        return [self.model.camera(i).name.removeprefix(self.prefix) for i in range(self.model.ncam)]

    @property
    def centre(self) -> Floats:
        """The middle of its bounds, in metres in its own frame."""
        return np.array(self.model.stat.center)

    @property
    def extent(self) -> float:
        """Its size, in metres."""
        return float(self.model.stat.extent)

    @functools.cached_property
    def reach(self) -> float:
        """In metres. At no pose is any part of a model with a fixed base farther from its origin."""
        return _bounds.reach(self.model)

    @functools.cached_property
    def tool_chain(self) -> Chain | None:
        """See `RobotDescription`."""
        return read_tool_chain(self.model, self.roles.gripper) if self.roles.gripper else None

    @functools.cached_property
    def tool_chains(self) -> dict[str, Chain | None]:
        """See `RobotDescription`."""
        return {name: read_tool_chain(self.model, gripper) for name, gripper in self.roles.grippers.items()}

    @functools.cached_property
    def hand(self) -> Hand | None:
        """See `RobotDescription`."""
        return read_hand(self.model, self.roles.gripper, self.keyframe(HOME).qpos) if self.roles.gripper else None

    def without_prefix(self, prefix: str) -> FileModel:
        """For a spec whose names all start with this: the model in which its joints have the file's own names."""
        joints = [joint._replace(name=joint.name.removeprefix(prefix)) for joint in self.joints.values()]
        couplings = [
            coupling._replace(
                follower=coupling.follower.removeprefix(prefix), leader=coupling.leader.removeprefix(prefix)
            )
            for coupling in self.couplings
        ]
        base = self.base and self.base._replace(name=self.base.name.removeprefix(prefix))
        return replace(self, prefix=prefix, joints={j.name: j for j in joints}, couplings=couplings, base=base)

    def corners(self, qpos: Floats) -> tuple[Floats, Floats]:
        """Of the box around it at a `qpos`, in its own frame."""
        return _bounds.corners(self.model, _bounds.posed(self.model, qpos))

    def footprint(self, qpos: Floats) -> Floats:
        """The x and y of the robot's geoms and bodies at a `qpos` that is in the world frame."""
        data = _bounds.posed(self.model, qpos)
        return np.vstack([data.xpos[1:], data.geom_xpos[self.model.geom_bodyid > 0]])[:, :2]

    def depth(self, qpos: Floats, down: Floats = _DOWN) -> float:
        """How far along `down` the parts reach that the ground would push, loose props aside. With none, -inf."""
        geoms = standing_geoms(self.model, self.footing)
        props = {body for joint, body in self._joints_bodies if joint.kind == "free" and joint != self.base}
        geoms = [geom for geom in geoms if self.model.body_rootid[self.model.geom_bodyid[geom]] not in props]
        if not geoms:
            return -np.inf
        return float(_bounds.farthest(self.model, _bounds.posed(self.model, qpos), geoms, down).max())

    def keyframe(self, key: str | int | None) -> Keyframe:
        """A keyframe by name or index, `$home` for the home pose, or None for the zero pose."""
        names = list(self.keyframes)
        if key is None:
            return Keyframe(self.zero_pose.copy())
        if not isinstance(key, str):
            index = checks.integer("keyframe (a name or an index)", key, 0)
            if index >= len(names):
                raise unknown_name("keyframe", index, names)
            return self.keyframes[names[index]]
        if key == HOME or (key == "home" and key not in names and self.roles.home):
            return self._home()
        return self.keyframes[checks.choice("keyframe", key, names)]

    def activations(self, keyframe: Keyframe, actuator: int) -> list[float]:
        """An actuator's own state in a keyframe. Most have none."""
        first = int(self.model.actuator_actadr[actuator])
        own = range(first, first + int(self.model.actuator_actnum[actuator]))
        return [0.0 if keyframe.act is None else float(keyframe.act[index]) for index in own]

    def _home(self) -> Keyframe:
        home = self.roles.home
        if not isinstance(home, Mapping):
            name = home or ("home" if "home" in self.keyframes else next(iter(self.keyframes), None))
            return self.keyframes[checks.choice("keyframe", name, self.keyframes)] if name else self.keyframe(None)
        qpos = self.zero_pose.copy()
        for joint, position in self.with_coupled(home).items():
            qpos[self.joints[checks.choice("joint", joint, self.joints)].qpos] = position
        return Keyframe(qpos)

    def with_coupled(self, positions: Mapping[str, float]) -> dict[str, float]:
        """These joints' positions, and those that the file's couplings then give to other joints."""
        known = dict(positions)
        while found := [pair for coupling in self.couplings if (pair := coupling.solve(known))]:
            known.update(found)
        return known
