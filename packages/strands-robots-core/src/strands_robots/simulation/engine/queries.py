"""Reading bodies, joints and contacts."""

from __future__ import annotations

from typing import Any

from strands_robots.core import checks, rotations
from strands_robots.simulation.engine.lifecycle import LifecycleMembers
from strands_robots.simulation.predicates import Base
from strands_robots.simulation.results import Result, enveloped, success


class QueryMembers(LifecycleMembers):
    """The members that read the true state."""

    @enveloped
    def get_body_state(self, body_name: str) -> Result:
        """A robot's body is `<robot>/<body>`, or its bare name where that is unique. `$tool` is a point."""
        checks.name("body_name", body_name)
        with self._lock:
            view = self._view()
            (body, tool), live = view.frame(body_name), view.live
            position, quaternion = view.position(body_name)[0], view.orientation(body_name)[0]
            centre = position if tool else live.centre_of_mass(body)
            linear, angular = (array[0] for array in view.velocity(body_name))
            facts = {
                "position": position.tolist(),
                "quaternion": quaternion.tolist(),
                "rotation_matrix": rotations.matrix(quaternion).tolist(),
                "linear_velocity": linear.tolist(),
                "angular_velocity": angular.tolist(),
                "mass": 0.0 if tool else float(live.parameters.get("body_mass", [live.model.body_mass])[0][body]),
                "center_of_mass": centre.tolist(),
            }
        return success("{!r} is at ({:.4f}, {:.4f}, {:.4f}).".format(body_name, *facts["position"]), facts)

    @enveloped
    def get_robot_state(self, robot_name: str | None = None) -> Result:
        with self._lock:
            robot, view = self._require_world().robot(robot_name), self._view()
            name, state = robot.record.name, view.live.state()
            span = view.layout.spans[name]
            qpos, qvel = state.qpos[0, span.qpos].tolist(), state.qvel[0, span.qvel].tolist()
            joints = {j.name: {"position": qpos[j.qpos], "velocity": qvel[j.qvel]} for j in robot.scalar_joints}
            facts: dict[str, Any] = {"state": joints}
            if robot.model.base:
                facts["base"] = {key: rows[0].tolist() for key, rows in zip(Base._fields, view.base(name), strict=True)}
        positions = ", ".join(f"{joint} = {values['position']:.4f}" for joint, values in joints.items())
        return success(f"{name!r}: {positions or 'no scalar joints'}.", facts)

    @enveloped
    def list_bodies(self, robot_name: str | None = None) -> Result:
        with self._lock:
            prefix = "" if robot_name is None else self._require_world().robot(robot_name).record.namespace
            layout = self._view().layout
            bodies, geoms = ([n for n in names if n.startswith(prefix)] for names in (layout.bodies, layout.geoms))
        return success(f"Bodies: {', '.join(bodies)}.", {"bodies": bodies, "geoms": geoms})

    @enveloped
    def get_contacts(self) -> Result:
        """`force` is along the normal, in newtons. `bodies1` and `bodies2` run from the leaf to the root."""
        with self._lock:
            live = self._require_world().live()
            layout = live.layout
            names = ["ground" if name.startswith("ground/") else name for name in layout.geoms]
            contacts = [
                {
                    "geom1": names[first],
                    "geom2": names[second],
                    "bodies1": list(layout.lineages[live.model.geom_bodyid[first]]),
                    "bodies2": list(layout.lineages[live.model.geom_bodyid[second]]),
                    "dist": distance,
                    "pos": position,
                    "active": force > 0,
                    "force": force,
                }
                for (first, second), position, distance, force in zip(
                    *(a.tolist() for a in live.contacts(0)), strict=True
                )
            ]
        active = sum(contact["active"] for contact in contacts)
        return success(f"{len(contacts)} contacts, of which {active} carry force.", {"contacts": contacts})
