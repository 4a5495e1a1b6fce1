"""Hints for a backend on the port. `PhysicsEngine` does much of what the checks' own hints ask for."""

from __future__ import annotations

import fnmatch

_STATE = "write_state and reset must set, and read_state give back, every array of State, in the model's numbering."
_POSES = "read_poses and read_state must show the last step, write or reset, in the model's numbering."
_CORES = "PhysicsEngine does this for you. Look at the members that your engine overrides, and at its constructor."

_PORT_HINTS = {
    "actions.advances": "write_controls must reach the engine before the next step.",
    "actions.controls_persist": "Controls last until write_controls replaces them. Some engines clear efforts.",
    "actions.saturation": "read_efforts gives each actuator's force before its gear, within its limit.",
    "actions.*": "write_controls gets the actuators in the model's order, and they last until the next call.",
    "batch.bad_actions_are_refused": _CORES,
    "batch.edits_keep_every_state": "write_state must give each environment its own row.",
    "cameras.parameters": "The camera looks along -Z with +Y up, and K has its lens.",
    "cameras.projection": "render gives RGB with the top row first, through the camera's K and T_world_cam.",
    "cameras.render_gives_a_png": "render gives (height, width, 3) bytes.",
    "cameras.own_resolution": "render must use the width and the height of the camera that it is given.",
    "cameras.in_observations": "render must use the camera that it is given, on every call.",
    "cameras.observations_keep_their_moment": "state_renderer must draw the state that it is given, even after close.",
    "cameras.observations_keep_their_looks": "Put new arrays in looks, and draw with the looks that are given.",
    "cameras.are_recorded_*": "render and state_renderer must draw the state of the moment that they are asked for.",
    "cameras.free_camera_is_described": "render must use the camera that it is given, on every call.",
    "contacts.records": "list_contacts gives the model's geom ids, and points in the world frame.",
    "contract.declared_members_work": "Write the port's method, or take its capability out of CAPABILITIES.",
    "divergence.time_never_runs_back": "step must report an environment that diverged, and put its state back.",
    "dynamics.set_gravity": "write_parameter must hand `gravity` to the engine.",
    "dynamics.set_timestep": "Take the timestep from scene.model.opt on every build.",
    "dynamics.torque_and_point": "write_wrenches gets a force and a torque at each centre of mass, in the world frame.",
    "dynamics.set_mass": "write_parameter gets body_mass and body_inertia, one after the other.",
    "dynamics.checkpoint": _STATE,
    "dynamics.set_joint_velocities": _STATE,
    "files.urdf_mimic": "A mimic arrives as a joint equality, and an effort limit in jnt_actfrcrange.",
    "files.urdf_rotated_inertia": "body_inertia is in the frame body_iquat.",
    "files.urdf_floating_base": "Keep the mass of welded bodies, and let a free joint's body float.",
    "files.mesh_object": "A mesh collides as its convex hull, at geom_pos and geom_quat.",
    "files.load_scene": "Build the world body's geoms too, and take gravity from scene.model.opt.",
    "frames.origin_and_centre_of_mass": "read_poses gives each body's origin, not its centre of mass.",
    "frames.base_angular_velocity": "In qvel, a free joint's angular velocity is in its body's own frame.",
    "frames.base_linear_velocity": "In qvel, a free joint has the velocity of its origin, not of its centre of mass.",
    "frames.body_velocities": "read_velocities gives both in the world frame, at the centre of mass.",
    "lifecycle.reset_restores": "reset must restore the default state, and clear the controls.",
    "moves.arguments": _CORES,
    "moves.*": "PhysicsEngine plans the move. The servos must follow write_controls, with the model's gains.",
    "objects.static_*": "A static object is a mocap body. Its collider must move to State.mocap.",
    "objects.plane": "A plane is infinite, with its normal along its own z. It may be on a mocap body.",
    "objects.*": _STATE + " " + _POSES,
    "observations.velocity_is_the_rate_of_position": "qvel is in another order or unit than qpos.",
    "observations.*": _POSES,
    "perception.raycast": _POSES,
    "physics.gravity": "Pass all three components of scene.model.opt.gravity to the engine.",
    "physics.resting_heights": "geom_size holds half extents, and a capsule or a cylinder lies along z.",
    "physics.rolls": "Use body_inertia. Do not let the engine work it out from the shapes.",
    "robots.joint_order": "The engine's order is probably breadth-first. Map qpos to the model's.",
    "robots.timestep_survives": "Take the timestep from scene.model.opt.",
    "robots.friction_options_survive": "Friction creeps. Honour opt.impratio, or use a solver that sticks.",
    "robots.*": _STATE,
    "rollouts.episodes_repeat": "reset must make the engine forget its contacts and its warm start.",
    "terrain.boxes_rest_on_it": "A terrain is boxes and convex meshes on the world body. Build them all.",
    "variation.physics_feels_it": "write_parameter must hand masses, inertias and frictions to the engine.",
    "variation.pictures_show_it": "render must use the looks that write_parameter got.",
    "threads.*": "The port is called from any thread, one call at a time. Keep nothing that belongs to one thread.",
    **dict.fromkeys(("terrain.*", "variation.*", "rollouts.*", "background.*", "perception.mounted_camera"), _POSES),
    **dict.fromkeys(("contract.*", "domains.*", "lifecycle.*", "*arguments", "dynamics.stale_checkpoint"), _CORES),
    **dict.fromkeys(("files.urdf_ambiguous_base", "files.looks_*", "cameras.are_listed"), _CORES),
}


def port_hint(check_id: str) -> str | None:
    """None where the check's own hint is about the port already. The first pattern that matches counts."""
    return next((hint for pattern, hint in _PORT_HINTS.items() if fnmatch.fnmatch(check_id, pattern)), None)
