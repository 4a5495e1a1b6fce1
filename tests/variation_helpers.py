"""Small robots, and a policy that keeps what it sees, for the tests of variations."""

import numpy as np

from helpers import mjcf
from strands_robots.policies import BatchPolicy
from strands_robots.policies.base import StatePolicy
from strands_robots.simulation import create_simulation, unwrap

G = 9.81
TIMESTEP = 0.002
INERTIAL = '<inertial pos="0 0 0" mass="2" diaginertia="0.1 0.1 0.1"/>'
CART = f'<body name="cart"><joint name="x" type="slide" axis="1 0 0"/>{INERTIAL}</body>'
MOTOR = '<actuator><motor name="x" joint="x"/></actuator>'
FLYER = f"""<body name="base" pos="0 0 1"><freejoint/>{INERTIAL}
    <body name="wheel"><joint name="spin"/>{INERTIAL}</body></body>"""
WHEEL_MOTOR = '<actuator><motor name="spin" joint="spin"/></actuator>'


def world_with(folder, bodies, *sections, backend="mujoco", **world):
    """An engine whose one robot, `bot`, has these bodies. There is no ground."""
    sim = create_simulation(backend)
    unwrap(sim.create_world(**{"timestep": TIMESTEP, "ground_plane": False, **world}))
    unwrap(sim.add_robot("bot", urdf_path=str(mjcf(folder, bodies, *sections))))
    return sim


def episodes(sim, policy, vary, n_episodes=3, **options):
    """For each episode its variations, its `seed`, and where each coordinate ended."""
    ends = {}

    def keep(record, trace):
        coordinates = dict(zip(trace.names, trace.coordinates[-1].tolist(), strict=True))
        ends[record["episode"]] = record["variations"] | coordinates | {"seed": record["seed"]}

    unwrap(sim.eval_policy(policy_object=policy, vary=vary, n_episodes=n_episodes, seed=0, on_episode=keep, **options))
    return [ends[index] for index in range(n_episodes)]


class Watcher(StatePolicy):
    """Gives every actuator one control, in chunks. `seen` has each episode's observations, by its seed."""

    provider_name = "watcher"

    def __init__(self, control=0.0, chunk=1, *, batches=False, bodies=(), cameras=(), seen=None):
        self.control = control
        self.chunk = chunk
        self.batches = batches
        self.bodies = bodies
        self.cameras = cameras
        self.seen = {} if seen is None else seen

    required_bodies = property(lambda self: self.bodies)
    requires_images = property(lambda self: bool(self.cameras))

    def reset(self, seed=None):
        self.own = self.seen[seed] = []

    def get_actions(self, observation_dict, instruction, **kwargs):
        self.own.append(observation_dict)
        return [dict.fromkeys(self.keys, self.control)] * self.chunk

    def clone(self):
        return Watcher(self.control, self.chunk, bodies=self.bodies, cameras=self.cameras, seen=self.seen)

    def batched(self, num_envs):
        return _BatchWatcher(self) if self.batches else None


class _BatchWatcher(BatchPolicy):
    def __init__(self, one):
        self.one = one
        self.keys = one.keys
        self.own = {}

    def reset(self, env, seed):
        self.own[env] = self.one.seen[seed] = []

    def get_actions(self, observations, envs, instruction, **kwargs):
        read = [key for key in observations if key != "default"]
        for row, env in enumerate(envs):
            self.own[env].append({key: observations[key][row] for key in read})
        return np.full((len(envs), self.one.chunk, len(self.keys)), self.one.control)
