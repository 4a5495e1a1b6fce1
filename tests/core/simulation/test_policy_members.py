"""What `Policy` gives its subclasses, and the hooks that `SimEngine` gives its own."""

import asyncio
import copy
import dataclasses
import pickle
import threading

import pytest

from helpers import Slider, refused
from strands_robots.policies import Policy, create_policy
from strands_robots.recording_errors import RecordingFrameError
from strands_robots.simulation import CooperativeStop, RunPolicyStep, unwrap
from strands_robots.simulation.base import unknown_kwargs_error


class Plain(Policy):
    provider_name = "plain"

    def set_robot_state_keys(self, robot_state_keys):
        pass

    def get_actions(self, observation_dict, instruction, **kwargs):
        return [[1.0]] * 4


class Hooked(Slider):
    """It logs the calls of the pair, and of its hook."""

    def __init__(self, hook=lambda step: None):
        super().__init__()
        self.robots = ["cart"]
        self.log = []
        self.hook = hook

    def _make_run_policy_hook(self, robot_name, instruction):
        self.log.append(("make", robot_name, instruction))

        def on_frame(step, observation, action):
            self.log.append((step, round(observation["x"], 6), action))
            self.hook(step)

        return on_frame

    def _release_run_policy_hook(self, robot_name):
        self.log.append(("release", robot_name))


def drive(sim, policy, **options):
    return sim.run_policy(policy_object=policy, **{"n_steps": 8, "fast_mode": True, **options})


@pytest.fixture
def cart():
    sim = Slider()
    sim.add_robot("cart")
    return sim


@pytest.mark.parametrize("provider", ["mock", "hold", "scripted"])
def test_the_attributes_hold_what_the_setters_were_told(provider):
    policy = create_policy(provider)
    assert (policy.control_frequency, policy.rtc_observed_delay_steps) == (None, None)
    for hz, steps in ((30, 2), (12.5, 0)):
        policy.set_control_frequency(hz)
        policy.set_rtc_observed_delay(steps)
        assert (policy.control_frequency, policy.rtc_observed_delay_steps) == (hz, steps)
    with pytest.raises(ValueError, match="hz must be a positive number"):
        policy.set_control_frequency(0)
    with pytest.raises(ValueError, match="steps must be a non-negative"):
        policy.set_rtc_observed_delay(-1)
    assert (policy.control_frequency, policy.rtc_observed_delay_steps) == (12.5, 0)


@pytest.mark.parametrize("duplicate", [copy.copy, lambda policy: pickle.loads(pickle.dumps(policy))])
def test_a_copy_is_told_apart_from_its_original(duplicate):
    policy = Plain()
    policy.set_control_frequency(30)
    other = duplicate(policy)
    other.set_control_frequency(10)
    assert (policy.control_frequency, other.control_frequency) == (30, 10)


def test_in_a_rollout_an_override_need_not_call_super(cart):
    class Deaf(Plain):
        supports_rtc = True
        actions_per_step = 4

        def set_control_frequency(self, hz):
            pass

        def set_rtc_observed_delay(self, steps):
            pass

        def get_actions(self, observation_dict, instruction, **kwargs):
            seen.append((self.control_frequency, self.rtc_observed_delay_steps))
            return super().get_actions(observation_dict, instruction)

    seen = []
    policy = Deaf()
    unwrap(drive(cart, policy, control_frequency=25))
    policy.supports_rtc = False
    unwrap(drive(cart, policy, n_steps=4, control_frequency=20))
    assert seen == [(25, 0), (25, 2), (20, 0)]


def test_a_subclass_keeps_its_own_use_of_the_name(cart):
    class ByClass(Plain):
        control_frequency = 7

    class ByInstance(Plain):
        def __init__(self, rate):
            self.control_frequency = rate

    class ByProperty(Plain):
        @property
        def control_frequency(self):
            return 7

    class BySetter(Plain):
        def set_control_frequency(self, hz):
            self.control_frequency = hz - 43

    @dataclasses.dataclass(frozen=True)
    class ByField(Plain):
        control_frequency: float
        gain: float

    @dataclasses.dataclass(frozen=True)
    class Frozen(Plain):
        gain: float

    policies = [ByClass(), ByInstance(7), ByProperty(), BySetter(), ByField(7, 1), ByInstance(None), Frozen(1)]
    for policy in policies:
        unwrap(drive(cart, policy))
    assert [policy.control_frequency for policy in policies] == [7, 7, 7, 7, 7, 50, 50]


def test_get_actions_sync_waits_on_the_loop_that_rollouts_use(cart):
    class Remote(Plain):
        async def get_actions(self, observation_dict, instruction, **kwargs):
            loops.add(asyncio.get_running_loop())
            await asyncio.sleep(0)
            return [{"x": observation_dict["x"] + len(instruction) + kwargs.get("more", 0)}]

    async def as_in_a_notebook():
        return policy.get_actions_sync({"x": 1}, "go", more=4)

    loops = set()
    policy = Remote()
    assert policy.get_actions_sync({"x": 1}, "go") == [{"x": 3}]
    assert asyncio.run(as_in_a_notebook()) == [{"x": 7}]
    unwrap(drive(cart, policy))
    assert len(loops) == 1
    assert Plain().get_actions_sync({}, "") == [[1.0]] * 4


def test_only_a_chunk_emitting_policy_that_blends_is_prefetched_unasked(cart):
    def prefetched(**attributes):
        policy = Plain()
        vars(policy).update(attributes)
        return policy.is_chunk_emitting(), unwrap(drive(cart, policy))["chunk_prefetch_enabled"]

    assert prefetched(supports_rtc=True) == (False, False)
    assert prefetched(actions_per_step=4) == (True, False)
    assert prefetched(execution_horizon=4, supports_rtc=True) == (True, True)
    assert prefetched(execution_horizon=4, supports_rtc=True, is_chunk_emitting=lambda: False) == (False, False)


@pytest.mark.parametrize("member", ["run_policy", "start_policy"])
def test_a_backends_hook_sees_each_step_between_the_pair(member):
    sim = Hooked()
    options = {"instruction": "Go.", "n_steps": 2, "n_episodes": 2, "fast_mode": True}
    unwrap(getattr(sim, member)(policy_object=lambda observation: [1.0], **options))
    for thread in sim._rollout_threads.values():
        thread.join(30)
    episode = [(0, 0, [1.0]), (1, 0.02, [1.0])]
    assert sim.log == [("make", "cart", "Go."), *episode, *episode, ("release", "cart")]


def test_a_physics_engine_calls_the_pair_too(arm):
    log = []
    arm._make_run_policy_hook = lambda robot, instruction: lambda step, observation, action: log.append(step)
    arm._release_run_policy_hook = log.append
    unwrap(arm.run_policy(n_steps=2, fast_mode=True))
    unwrap(arm.eval_policy(max_steps=2))
    assert log == [0, 1, "arm"]


@pytest.mark.parametrize(
    ("error", "outcome", "reason", "steps_used"),
    [
        (CooperativeStop(), "cancelled", "cancelled", 2),
        (RecordingFrameError("Lost."), "recording_error", "error", 2),
        (OSError(), "error", "error", 4),
    ],
)
def test_what_a_backends_hook_raises(error, outcome, reason, steps_used):
    def hook(step):
        if step >= 2:
            raise error

    sim = Hooked(hook)
    events = []
    result = drive(sim, Plain(), observer=events.append, max_onframe_failures=3)
    steps = [event for event in events if isinstance(event, RunPolicyStep)]
    assert [step.legacy_hook_outcome for step in steps] == ["ok", "ok", *[outcome] * (steps_used - 1)]
    assert (events[-1].stopped_reason, events[-1].legacy_steps_used) == (reason, steps_used)
    assert events[-1].applied_actions == steps_used + 1
    assert (result["status"] == "error", sim.log[-1]) == (reason == "error", ("release", "cart"))


def test_a_refused_rollout_makes_and_releases_no_hook():
    sim = Hooked(lambda step: step or refused(drive(sim, Plain()), "Another rollout"))
    refused(drive(sim, Plain(), observer=3), "observer")
    assert sim.log == []
    unwrap(drive(sim, Plain(), max_onframe_failures=1))
    assert [entry[0] for entry in sim.log] == ["make", *range(8), "release"]


def test_a_hook_that_cannot_be_called_is_refused_and_released():
    sim = Hooked()
    sim._make_run_policy_hook = lambda robot, instruction: "hook"
    refused(drive(sim, Plain()), "_make_run_policy_hook", "callable")
    assert (sim.log, sim.x) == ([("release", "cart")], 0)


def test_a_backend_that_tracks_rollouts_itself_is_asked():
    class OwnRollouts(Slider):
        stopped = threading.Event()

        def _rollouts_in_flight(self):
            return [] if self.stopped.is_set() else ["cart"]

        def _request_policy_stop(self, robot_name):
            was_running = not self.stopped.is_set()
            self.stopped.set()
            return was_running

    sim = OwnRollouts()
    sim.add_robot("cart")
    assert unwrap(sim.list_policies_running())["running"] == ["cart"]
    assert unwrap(sim.stop_policy()) == {"robot": "cart", "was_running": True, "exited": None}
    assert unwrap(sim.stop_policy("cart"))["was_running"] is False
    assert unwrap(sim.list_policies_running())["running"] == []


def test_unknown_kwargs_error():
    accepted = ("colors", "seed")
    assert unknown_kwargs_error("randomize", {}, accepted) is None
    assert unknown_kwargs_error("randomize", {"seed": 1}, accepted) is None
    result = unknown_kwargs_error("randomize", {"colours": True, "seed": 1, "mass": 2}, accepted)
    refused(result, "randomize", "'colours'", "Did you mean 'colors'", "Available: colors, seed", "'mass'")
