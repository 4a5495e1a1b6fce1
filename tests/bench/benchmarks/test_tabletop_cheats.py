"""No tabletop task is won by a wrong action, and the expert recovers from a slip.

Each cheat is first shown to meet a naive reading of its task, so that it is a cheat and not just a miss.
"""

import math

import pytest

from helpers import refused
from strands_robots.providers.scripted import ScriptedPolicy, carrying, fixtures, skills
from strands_robots.providers.scripted.hand import UP, along
from strands_robots.simulation import DeclarativeBenchmark, Robot, register_benchmark, unwrap
from strands_robots.simulation.benchmark import find_benchmark


def evaluate(task, seed=0, **options):
    return Robot("demo_arm").evaluate_benchmark(task, policy_provider="scripted", seed=seed, **options)


def pick_up(hand, body):
    centre = hand.where(body)
    yield from carrying.take_hold(hand, centre, hand.easy_yaw(centre, hand.yaw_of(body)), 0.03)
    yield from hand.move(centre + 0.07 * UP)


def hold_over(height):
    def skill(hand, body, target):
        yield from pick_up(hand, body)
        yield from hand.move(hand.where(target) + 0.08 * UP)
        yield from hand.move(hand.where(target) + height * UP, speed=0.1)

    return skill


def drop_from_high(hand, body, target):
    yield from pick_up(hand, body)
    yield from hand.move(hand.where(target) + 0.17 * UP)
    yield from hand.grip(0, 0.05)


def bring_both(hand, body, target):
    yield from carrying.place(hand, "green_cube", target)
    yield from hold_over(0.046)(hand, body, target)
    yield from hand.grip(0.3)


def try_each(hand, body):
    yield from pick_up(hand, "blue_cube")
    yield from hand.move(hand.position - 0.07 * UP)
    yield from carrying.let_go(hand)
    yield from carrying.lift(hand, body)


def press_each(hand, button):
    for each in ("red_button/cap", button):
        for _ in zip(range(135), fixtures.press(hand, each, depth=0.006), strict=False):
            yield


def slam(hand, handle, target):
    knob = hand.where(handle)
    yield from carrying.take_hold(hand, knob, hand.reachable_yaw(knob, hand.yaw_of(handle), math.pi), 0.02)
    inwards = along(hand.yaw_of(handle) + math.pi / 2)
    yield from hand.move(hand.where(target) + 0.021 * inwards, speed=1)  # the fingers slip, and strike its face


def ram_with_the_cube(hand, handle, target):
    yield from pick_up(hand, "green_cube")
    inwards = along(hand.yaw_of(handle) + math.pi / 2)
    behind = hand.where(handle) - 0.04 * inwards
    yield from hand.move(behind + 0.05 * UP, hand.reachable_yaw(behind, hand.yaw_of(handle), math.pi))
    yield from hand.move(behind)
    yield from hand.move(hand.where(target) - 0.026 * inwards, speed=0.07)


def leave_open(hand, body, inside, handle, opened, closed):
    yield from fixtures.slide(hand, handle, opened)
    yield from carrying.put(hand, body, inside, 0.03, math.pi)


def leave_on_top(hand, body, inside, handle, opened, closed):
    yield from hold_over(0.061)(hand, body, inside)
    yield from carrying.let_go(hand)


def swap_trays(hand, body, target):
    return carrying.place(hand, body, "blue_tray" if target == "red_tray" else "red_tray")


def stand_across_the_hole(hand, body, target):
    top = hand.where(body) + 0.012 * UP
    yield from carrying.take_hold(hand, top, hand.easy_yaw(top, hand.yaw_of(body)), 0.024)
    yield from hand.move(top + 0.07 * UP)
    over = hand.where(target) + 0.107 * UP
    yield from hand.move(over, hand.easy_yaw(over, hand.yaw_of(target) + math.pi / 4))
    yield from hand.move(over - 0.044 * UP, speed=0.06)
    yield from carrying.let_go(hand)


def over(body, target, tolerance=0.045):
    return {"predicate": "body_on", "body_a": body, "body_b": target, "z_offset": 0, "xy_tol": tolerance}


IN_BOWL = over("red_cube", "bowl")
LIFTED = {"predicate": "body_above_z", "body": "red_cube", "z": 0.065, "relative_to": "workspace"}
PRESSED = {"predicate": "joint_above", "joint": "green_button/travel", "value": 0.005}
SHUT = {"predicate": "joint_below", "joint": "cabinet/slide", "value": 0.005}
CHEATS = {
    "held over the bowl": ("bowl", hold_over(0.06), IN_BOWL),
    "held in the bowl": ("bowl", hold_over(0.015), IN_BOWL),
    "dropped from a height": ("bowl", drop_from_high, IN_BOWL),
    "both cubes in the bowl": ("bowl", bring_both, IN_BOWL),
    "each cube in turn": ("pick_red", try_each, LIFTED),
    "each button in turn": ("press_green", press_each, PRESSED),
    "slammed": ("close_drawer", slam, SHUT),
    "rammed with the cube": ("close_drawer", ram_with_the_cube, SHUT),
    "left open": ("stow", leave_open, over("red_cube", "cabinet/inside")),
    "left on top": ("stow", leave_on_top, {"all": [over("red_cube", "cabinet/inside"), SHUT]}),
    "the wrong trays": ("sort", swap_trays, {"all": [over("red_cube", "blue_tray"), over("blue_cube", "red_tray")]}),
    "stood across the hole": ("peg", stand_across_the_hole, over("blue_peg", "socket", 0.005)),
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat(monkeypatch, cheat):
    short_name, motion, naive = CHEATS[cheat]
    spec = find_benchmark(f"tabletop_{short_name}").spec | {"max_seconds": 11}
    folder = find_benchmark(f"tabletop_{short_name}").folder
    skill = spec["goal"]["skill"]
    monkeypatch.setitem(skills.SKILLS, skill, (motion, skills.SKILLS[skill][1]))
    watched = ScriptedPolicy.required_bodies.fget
    others = [f"{name}/cap" if name.endswith("button") else name for name in spec["objects"]]
    monkeypatch.setattr(ScriptedPolicy, "required_bodies", property(lambda self: [*{*watched(self), *others}]))
    lenient = {key: value for key, value in spec.items() if key != "failure"} | {"success": naive}
    register_benchmark("naive", DeclarativeBenchmark(lenient, folder))
    register_benchmark("strict", DeclarativeBenchmark(spec, folder))
    assert unwrap(evaluate("naive"))["n_success"] == 1
    assert unwrap(evaluate("strict"))["n_success"] == 0


def test_a_drawer_that_is_shoved_shut_while_the_cube_is_dragged_does_not_count():
    closing = find_benchmark("tabletop_close_drawer")
    cube_touches = {"predicate": "contact_between", "geom_a": "green_cube", "geom_b": "cabinet"}
    register_benchmark("naive", closing.fresh(failure=cube_touches, max_seconds=7))
    options = {"policy_config": {"body": "green_cube"}, "n_episodes": 10}
    assert unwrap(evaluate("naive", seed=1, **options))["n_success"] > 0
    assert unwrap(evaluate("tabletop_close_drawer", seed=1, **options))["n_success"] == 0


@pytest.mark.parametrize("task", ["tabletop_pick_red", "tabletop_bowl"])
def test_the_expert_fetches_a_cube_that_it_has_lost(task):
    sim = Robot("demo_arm")
    places = []
    snatched = []

    def snatch(step, observation, action):
        places.append(unwrap(sim.get_body_state("red_cube"))["position"])
        if not snatched and places[-1][2] > places[0][2] + 0.045:
            snatched.append(step)
            unwrap(sim.move_object("red_cube", places[0]))

    report = unwrap(sim.evaluate_benchmark(task, policy_provider="scripted", seed=0, on_frame=snatch))
    assert snatched
    assert report["n_success"] == 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"then": "place"}, "then"),
        ({"then": [{"skill": "place", "body": "blue_cube"}]}, "target_body"),
        ({"then": [{"skill": "lift", "body": "blue_cube", "then": []}]}, "then[0]"),
        ({"then": [{"skill": "lift", "body": "blue_cub"}]}, "blue_cube"),
        ({"width": 30}, "width"),
    ],
)
def test_a_bad_goal_is_refused(change, words):
    register_benchmark("bad", DeclarativeBenchmark({"name": "bad", "extends": "tabletop_sort", "goal": change}))
    refused(evaluate("bad"), words)
