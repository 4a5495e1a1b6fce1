"""Decides which factors to sweep, and how far."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.evaluation.setup import Evaluator
from strands_robots.policies import Policy
from strands_robots.simulation.benchmark import BenchmarkProtocol, find_benchmark
from strands_robots.simulation.benchmark_spec import stage
from strands_robots.simulation.env.keys import WORDING
from strands_robots.simulation.policy_runner import PolicyRequest
from strands_robots.simulation.variations import Factor, check_variations, factors_of, why_not
from strands_robots.sweep.curves import Choices, Curve
from strands_robots.sweep.levels import Value
from strands_robots.sweep.spans import Span


class Chosen(NamedTuple):
    """The factors to sweep, with no levels yet, and why the others are left out."""

    factors: dict[str, Curve | Choices]
    left_out: dict[str, str]


def choose_factors(evaluator: Evaluator, asked: Mapping[str, Any] | None) -> Chosen:
    """Those `asked` for, each with its range or None; or else all that apply and that the policy can notice."""
    benchmark = find_benchmark(evaluator.name)
    background = check_variations({**benchmark.vary, **(evaluator.setup.vary or {})})
    ranges = check_variations({key: ends for key, ends in (asked or {}).items() if ends is not None})
    with evaluator.opened() as sim:
        report = evaluator.run([])
        with stage(sim, benchmark, report["robot_name"]) as staged:
            cameras = list(sim.describe_robot(staged.robot).cameras)
            available = {factor.key: factor for factor in factors_of(staged)}
            reasons = {key: as_reason(key, refusal) for key, refusal in why_not(staged).items()}
    policy = _built_policy(evaluator)
    reasons |= _already_varied(background)
    if asked is None:
        reasons = _unnoticed(available, policy, has_cameras=bool(cameras or report["interface"])) | reasons
        keys = [key for key in available if key not in reasons]
    else:
        keys = [_require_available(key, available, reasons) for key in asked]
    factors = dict[str, Curve | Choices]()
    for key in keys:
        factor = available[key]
        if key == WORDING:
            factors[key] = _wordings(factor, benchmark, ranges.get(key))
        else:
            camera = _first_camera_read(policy, cameras) if factor.reaches == ("images",) else None
            factors[key] = _curve(factor, background.get(key, factor.nominal), ranges.get(key), camera)
    return Chosen(factors, reasons if asked is None else {})


def as_reason(key: str, refusal: str) -> str:
    """A refusal to vary a factor, without the factor's name, so that those with one reason can be told together."""
    clause = refusal.removeprefix(f"{key} cannot be varied: ")
    return clause[:1].upper() + clause[1:]


def _built_policy(evaluator: Evaluator) -> Policy:
    policy = evaluator.policy
    return policy.build() if isinstance(policy, PolicyRequest) else policy


def _first_camera_read(policy: Policy, cameras: Sequence[str]) -> str | None:
    return next((camera for camera in policy.required_cameras or cameras if camera in cameras), None)


def _already_varied(background: Mapping[str, Any]) -> dict[str, str]:
    """A factor that is held at one value is swept from there. One that is drawn has no value to start from."""
    drawn = [key for key, values in background.items() if isinstance(values, list) or key == WORDING]
    return dict.fromkeys(drawn, "The nominal episodes vary it already.")


def _unnoticed(factors: Mapping[str, Factor], policy: Policy, *, has_cameras: bool) -> dict[str, str]:
    cameras = policy.required_cameras
    unread = {}
    if not (policy.requires_images if cameras is None else cameras):
        unread["images"] = "The policy reads no image."
    elif not has_cameras:
        unread["images"] = "The policy is given no camera."
    if not policy.reads_instruction:
        unread["instruction"] = "The policy does not read the instruction."
    unseen = [factor for factor in factors.values() if all(reach in unread for reach in factor.reaches)]
    return {factor.key: unread[factor.reaches[0]] for factor in unseen}


def _require_available(key: str, available: Mapping[str, Factor], reasons: Mapping[str, str]) -> str:
    if key in reasons:
        raise ArgumentError(f"{key} cannot be swept. {reasons[key]}")
    if key not in available:
        raise unknown_name("factor", key, available)
    return key


def _ends(factor: Factor, given: Any) -> list[float]:
    """The values that were asked for, or else the factor's own."""
    if given is None or isinstance(given, str):  # such as `any`
        return [factor.least, factor.most]
    ends = given if isinstance(given, list) else [given]
    low, high = factor.limits
    if not all(low <= end <= high for end in ends):
        raise ArgumentError(f"The range of {factor.key} must lie within {low:g} and {high:g} here.")
    return ends


def _curve(factor: Factor, nominal: float, given: Any, camera: str | None) -> Curve:
    step = 1 if factor.whole else factor.step
    ends = [end for end in _ends(factor, given) if end != nominal]
    if step or given is None:
        ends = [Span(nominal, end, step=step).rounded(end) for end in ends]
    least = min([nominal, *ends])
    most = max([nominal, *ends])
    if least == most and given is not None:
        raise ArgumentError(f"The range of {factor.key} has no value but the nominal one, {nominal:g}.")
    return Curve(
        key=factor.key,
        description=factor.description,
        unit=factor.unit,
        nominal=nominal,
        least=least,
        most=most,
        log=factor.log and least > 0,
        step=step,
        camera=camera,
    )


def _wordings(factor: Factor, benchmark: BenchmarkProtocol, given: Any) -> Choices:
    ends = _ends(factor, given)
    labels: dict[Value, str] = {
        index: text for index, text in enumerate(benchmark.wordings, 1) if ends[0] <= index <= ends[-1]
    }
    if not labels:
        raise ArgumentError(f"The range of {factor.key} has no value but the nominal one, 0.")
    return Choices(key=factor.key, description=factor.description, labels=labels)
