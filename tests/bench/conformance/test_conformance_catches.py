"""Backends with one fault each, and the check that has to catch it."""

import math
import random
import time

import numpy as np
import pytest

from broken_engines import engine, ignoring, model, port, reading, wrapping
from drone_sim import DroneEngine
from strands_robots.backends.mujoco import MuJoCoPhysics
from strands_robots.conformance import check
from strands_robots.simulation import result_json
from strands_robots.simulation.physics import State

OK = {"status": "success", "content": [{"text": "ok"}]}


def scaled(field, factor):
    return model(lambda m: np.multiply(getattr(m, field), factor, out=getattr(m, field)))


def observing(change):
    return engine("get_observation", lambda _, original, *args, **kwargs: change(original(*args, **kwargs)))


def applies_what_it_can(self, original, action, name=None, n=1):
    result = original(action, name, n)
    if result["status"] == "error":
        original({key: value for key, value in action.items() if key in self.robot_action_keys(name)}, name, n)
    return result


def forgets_on_edit(self, original, *args, **kwargs):
    result = original(*args, **kwargs)
    self.reset()
    return result


def keeps_controls(self, original, envs=None):
    self.write_controls = lambda controls: (
        None if self._controls.any() else MuJoCoPhysics.write_controls(self, controls)
    )


def ray_length(self, original, env, camera, *, depth):
    rgb, metres = original(env, camera, depth=True)
    u, v = np.meshgrid(np.arange(camera.width) - camera.K[0, 2], np.arange(camera.height) - camera.K[1, 2])
    return rgb, (metres * np.sqrt(1 + (u**2 + v**2) / camera.K[0, 0] ** 2)).astype(np.float32)


def first_frame_forever(self, original, *args, **kwargs):
    return vars(self).setdefault("frame", original(*args, **kwargs))


def resets_itself(self, original, n):
    if original(n):
        self.reset()
    return {}


def racy_count(self, original, world, count):
    before = world.step_count
    original(world, count)
    self._lock.release()
    time.sleep(0.0002)
    self._lock.acquire()
    world.step_count = before + count


def poses_lag(self, original, n):
    before = tuple(array.copy() for array in self.read_poses())
    self.read_poses = lambda: before
    return original(n)


def steps_to_read(self, original, env):
    self.step(1)
    return original(env)


def velocity_at_origin(self, original):
    linear, angular = original()
    return linear + np.cross(angular, self.read_poses()[0] - self._batch.xipos), angular


def only_first_env(self, original, state, envs=None):
    original(State(*(np.repeat(array[:1], len(array), axis=0) for array in state)), envs)


def after_each_step(change):
    def step(self, _, n_steps):
        for _ in range(n_steps):
            MuJoCoPhysics.step(self, 1)
            self.write_state(change(self.read_state()))
        return {}

    return port("step", step)


def remembers_contacts(self, original, env):
    """As an engine that finds them only in a step."""
    if self._stepped:
        self.remembered = original(env)
    return self.remembered


def nudged_by_the_past(self, original, envs=None):
    self.past = 1e-3 * self.read_state().qpos.sum()
    self.write_controls = lambda _: self.write_state(
        self.read_state()._replace(qvel=self.read_state().qvel + self.past)
    )
    original(envs)


FAULTS = {
    "bodies.angles_are_not_wrapped": after_each_step(lambda s: s._replace(qpos=(s.qpos + np.pi) % math.tau - np.pi)),
    "bodies.joint_speeds_are_not_clamped": after_each_step(lambda s: s._replace(qvel=s.qvel.clip(-100, 100))),
    "bodies.body_speeds_are_not_clamped": after_each_step(lambda s: s._replace(qvel=s.qvel.clip(-100, 100))),
    "bodies.nothing_sleeps": after_each_step(lambda s: s._replace(qvel=s.qvel * (abs(s.qvel) > 1e-4))),
    "contacts.do_not_outlive_a_reset": port("list_contacts", remembers_contacts),
    "determinism.with_contacts_across_resets": port("reset", nudged_by_the_past),
    "tasks.grasp_and_lift": scaled("geom_friction", 0.3),
    "tasks.a_weak_grasp_slips": model(lambda m: m.actuator_forcelimited.fill(False)),
    "tasks.a_stack_stands": model(lambda m: m.geom_solimp[:, :2].fill(0.3)),
    "tasks.push": scaled("geom_friction", 0.001),
    "tasks.stand": scaled("body_mass", 1.2),
    "tasks.drive": scaled("geom_friction", 0.01),
    "lifecycle.constructor_timestep": engine("__init__", lambda _, original, timestep=None: original()),
    "lifecycle.unknown_option_is_refused": engine("__init__", lambda _, original, **options: original()),
    "lifecycle.zero_steps": engine("step", lambda _, original, n=1: original(n or 1)),
    "lifecycle.reset_restores": port("reset", keeps_controls),
    "lifecycle.members_need_a_world": engine("reset", lambda _, original: original() | OK),
    "contract.envelopes": engine(
        "get_state", lambda _, __: OK | {"content": [{"text": "x"}, {"json": {"t": np.ones(1)}}]}
    ),
    "contract.undeclared_members_refuse": wrapping(DroneEngine, "render", lambda *_: OK),
    "contract.declared_members_work": port(
        "list_contacts", lambda self, _, env: super(MuJoCoPhysics, self).list_contacts(env)
    ),
    "domains.timestep": engine("create_world", lambda _, original, timestep=None: original(timestep or None)),
    "domains.object_posture": engine(
        "add_object", lambda _, f, *a, is_static=None, **k: f(*a, is_static=bool(is_static), **k)
    ),
    "domains.keyframe": engine("add_robot", lambda _, original, *a, keyframe=None, **k: original(*a, **k)),
    "robots.joint_order": engine("robot_joint_names", lambda _, original, name: sorted(original(name))),
    "robots.unknown_model": engine("add_robot", lambda _, original, name, **k: original(name, data_config="demo_arm")),
    "robots.adding_disturbs_nothing": engine("add_robot", forgets_on_edit),
    "robots.friction_options_survive": model(lambda m: setattr(m.opt, "impratio", 1)),
    "actions.unknown_key_applies_nothing": engine("send_action", applies_what_it_can),
    "actions.bad_value_applies_nothing": engine(
        "send_action", lambda _, f, a, *r: f({k: np.nan_to_num(v) for k, v in a.items()}, *r)
    ),
    "actions.advances": port("write_controls", lambda *_: None),
    "actions.saturation": reading("read_efforts", np.zeros_like),
    "observations.joint_keys": observing(lambda o: {k: v for k, v in o.items() if not k.endswith(".vel")}),
    "observations.velocity_is_the_rate_of_position": observing(
        lambda o: {k: math.degrees(v) if "vel" in k else v for k, v in o.items()}
    ),
    "observations.base_keys": observing(lambda o: o | {"base_quat": np.roll(o["base_quat"], -1)}),
    "objects.edits_disturb_nothing": engine("add_object", forgets_on_edit),
    "objects.poses_are_fresh": port("step", poses_lag),
    "objects.static_teleport": port(
        "write_state", lambda self, f, s, e=None: f(s._replace(mocap=self.read_state().mocap), e)
    ),
    "objects.random_edits": engine(
        "move_object", lambda _, original, name, place: OK if "fixed_b" in name else original(name, place)
    ),
    "physics.free_fall": model(lambda m: m.dof_damping.fill(0.01)),
    "physics.resting_heights": engine("add_object", lambda _, f, *a: f(*a[:4], [2 * extent for extent in a[4]])),
    "physics.weight": reading("list_contacts", lambda c: c._replace(force=c.force * 0.002)),
    "physics.slides_on_a_steep_incline": scaled("geom_friction", 0.8),
    "physics.sticks_on_a_gentle_incline": scaled("geom_friction", 0.5),
    "physics.rolls": scaled("body_inertia", 1.67),
    "physics.pendulum": model(lambda m: m.dof_armature.fill(0.01)),
    "physics.servo_step_response": scaled("dof_damping", 0),
    "physics.motor": model(lambda m: m.actuator_gear[:, 0].fill(1)),
    "physics.joint_limit": model(lambda m: m.jnt_limited.fill(False)),
    "physics.drive_on_a_motor": port(
        "write_drives", lambda _, f, ds: f({i: d._replace(kp=2 * d.kp) for i, d in ds.items()})
    ),
    "frames.robot_placement": engine(
        "add_robot", lambda _, f, *a, orientation, **k: f(*a, orientation=np.roll(orientation, 1), **k)
    ),
    "frames.object_orientation": reading("read_poses", lambda poses: (poses[0], np.roll(poses[1], -1, axis=-1))),
    "frames.base_angular_velocity": engine(
        "get_observation",
        lambda s, f, *a, **k: f(*a, **k) | {"base_ang_vel": result_json(s.get_body_state("hull"))["angular_velocity"]},
    ),
    "frames.body_velocities": port("read_velocities", velocity_at_origin),
    "contacts.near_is_not_touching": model(lambda m: m.geom_margin.fill(0.01)),
    "contacts.none_are_dropped": reading("list_contacts", lambda contacts: type(contacts)(*(a[:64] for a in contacts))),
    "divergence.is_an_error": port("step", resets_itself),
    "divergence.time_never_runs_back": port("step", resets_itself),
    "determinism.across_engines": port(
        "write_controls", lambda _, f, c: f(c + random.SystemRandom().uniform(0.01, 0.1))
    ),
    "determinism.reading_changes_nothing": port("list_contacts", steps_to_read),
    "threads.no_step_is_lost": wrapping(DroneEngine, "_integrate", racy_count),
    "cameras.projection": reading("render", lambda frame: (frame[0][::-1], frame[1])),
    "cameras.depth": port("render", ray_length),
    "cameras.pixels_are_fresh": port("render", first_frame_forever),
    "rollouts.keep_simulated_time": wrapping(DroneEngine, "physics_timestep", lambda *_: None),
    "terrain.boxes_rest_on_it": model(lambda m: np.negative(m.geom_pos[1:-1, 0], out=m.geom_pos[1:-1, 0])),
    "dynamics.set_gravity": ignoring("gravity"),
    "dynamics.set_mass": ignoring("body_inertia"),
    "dynamics.set_joint_velocities": port("write_state", lambda _, f, s, e=None: f(s._replace(qvel=0 * s.qvel), e)),
    "cameras.are_recorded_in_simulated_time": engine("start_cameras_recording", lambda _, f, *a, fps: f(*a, 2 * fps)),
    "cameras.are_recorded_on_demand": engine("step", lambda _, original, n: original(n // 2)),
    "cameras.are_listed": engine("list_cameras", lambda _, original: sorted(original())),
    "dynamics.force_lasts": port("write_wrenches", lambda *_: None),
    "dynamics.torque_and_point": port("write_wrenches", lambda _, f, w: f(w * [1, 1, 1, 0, 0, 0])),
    "variation.physics_feels_it": ignoring("geom_friction"),
    "varied_episodes.servo_gain": ignoring("actuator_scale"),
    "varied_episodes.friction_of_a_pair": ignoring("pair_friction"),
    "varied_episodes.centre_of_mass": ignoring("body_ipos"),
    "varied_episodes.action_latency": port("step", lambda _, step, n_steps: step(max(n_steps, 10))),
    "variation.pictures_show_it": ignoring("geom_rgba"),
    "files.urdf_mimic": model(lambda m: m.eq_active0.fill(False)),
    "files.urdf_rotated_inertia": model(lambda m: np.copyto(m.body_inertia, np.roll(m.body_inertia, 1, axis=1))),
    "moves.tool_reaches_a_pose": scaled("body_mass", 1.3),
    "moves.gripper_opens_and_closes": engine("set_gripper", lambda _, original, name, state: original(name, "open")),
    "perception.world_point": port("render", ray_length),
    "perception.depth_image": port("render", ray_length),
    "perception.raycast": engine("raycast", lambda sim, original, **ray: (sim.reset(), original(**ray))[1]),
    "batch.masked_reset": port("reset", lambda _, original, envs=None: original()),
    "batch.episodes_run_side_by_side": port("rest", lambda _, original, envs: original([0])),
    "batch.edits_keep_every_state": port("write_state", only_first_env),
}


@pytest.mark.parametrize("check_id", FAULTS)
def test_the_check_catches_its_fault(check_id):
    [failure] = check(FAULTS[check_id], only=[check_id]).failures
    assert not failure.measurements[-1].within, failure.message  # by what it measured, and not by some exception
