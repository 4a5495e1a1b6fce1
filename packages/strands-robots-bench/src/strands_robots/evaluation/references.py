"""Turns what people type for a benchmark, a robot or a policy into the thing itself."""

from __future__ import annotations

import inspect
import json
import os
import pkgutil
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeGuard

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StrandsRobotsError, describe_error, unknown_name
from strands_robots.policies import Policy, as_policy, list_providers, register_policy
from strands_robots.policies.factory import policy_builder, provider_class
from strands_robots.providers import servers
from strands_robots.providers.lerobot.checkpoint import checkpoint_in, is_hub_id
from strands_robots.providers.servers import address
from strands_robots.simulation import BenchmarkProtocol, load_benchmark, register_benchmark, unregister_benchmark
from strands_robots.simulation.benchmark import find_benchmark
from strands_robots.simulation.factory import OUR_BACKENDS
from strands_robots.simulation.policy_runner import PolicyRequest

TRAINED_FILE = "trained.json"
"""It marks a folder that `train` wrote."""
_DATASET_FILE = "meta/info.json"
_IMPORT_PATH = re.compile(r"(?!\d)\w[\w.]*:(?!\d)\w[\w.]*")  # which `cuda:0` and `host:80` are not


def looks_like_a_path(reference: str) -> bool:
    return bool(Path(reference).suffix) or "/" in reference or os.sep in reference


def resolve_benchmark(reference: str) -> str:
    """The name to evaluate. A file is registered under its own name."""
    if not looks_like_a_path(reference):
        find_benchmark(reference)
        return reference
    benchmark = load_benchmark(reference)
    unregister_benchmark(benchmark.name)
    register_benchmark(benchmark.name, benchmark)
    return benchmark.name


def open_benchmark(reference: str) -> BenchmarkProtocol:
    """The benchmark of a name or a spec file. A file is not registered."""
    return load_benchmark(reference) if looks_like_a_path(reference) else find_benchmark(reference)


def resolve_robot(reference: str, base: str | None) -> dict[str, Any]:
    """The arguments of `add_robot`, for a model's name or its file."""
    arguments: dict[str, Any] = {"name": reference} | ({"fixed_base": base == "fixed"} if base else {})
    if looks_like_a_path(reference):
        arguments |= {"name": Path(reference).name.partition(".")[0], "urdf_path": reference}
    return arguments


def split_options(reference: str) -> tuple[str, list[str]]:
    """`NAME:KEY=VALUE:KEY=VALUE` as the name and the pairs."""
    url = address.URL.match(reference)
    head = url[0] if url else ""  # its key may look like an option
    name, *pairs = re.split(r":(?=\w+=)", reference.removeprefix(head))
    return head + name, pairs


def proper_backend(reference: str) -> str:
    """`NAME[:KEY=VALUE]`, with the engine's own name in place of an alias."""
    name, pairs = split_options(reference)
    proper = next((names[0] for names in OUR_BACKENDS.values() if name in names), name)
    return ":".join([proper, *pairs])


def parse_options(pairs: Sequence[str]) -> dict[str, Any]:
    """`KEY=VALUE` pairs. A value that is valid JSON is read as JSON, and any other, or a key, is a string."""
    options = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise checks.refuse("An option", "KEY=VALUE", pair)
        try:
            options[key] = value if key == address.KEY_OPTION else json.loads(value)
        except ValueError:
            options[key] = value
    return options


def module_of(reference: str) -> str | None:
    """The module of `module:name`."""
    named = _IMPORT_PATH.fullmatch(reference) and not os.path.exists(reference)  # noqa: PTH110
    return reference.replace(".py:", ":").partition(":")[0] if named else None


def resolve_policy(reference: str, options: dict[str, Any]) -> PolicyRequest | Policy:
    """The policy that a provider's name, a server's URL, a file or folder, or `module:name` stands for."""
    if "://" in reference:
        return _request_server(reference, options)
    if reference in list_providers() and ":" not in reference:
        return PolicyRequest(reference, options)
    if module_of(reference):
        return _import_policy(reference.replace(".py:", ":"), options)
    if reference.endswith(".py") or ".py:" in reference:
        raise ArgumentError("Name a Python policy as module:Class, and run the command in the module's folder.")
    if looks_like_a_path(reference) or os.path.exists(reference):  # noqa: PTH110 (Path raises on a long name)
        return PolicyRequest(_provider_of(reference), {"path": reference, **options})
    raise unknown_name("policy", reference, list_providers(), "It may also be a URL, a file, a folder or module:Class.")


def _request_server(url: str, options: dict[str, Any]) -> PolicyRequest:
    """Its URL and its options are checked at once, before either is stored or shown. Nothing is connected."""
    scheme = url.partition("://")[0]
    request = PolicyRequest(scheme, {"url": url, **options})
    if scheme in servers.SCHEMES:
        policy_builder(scheme, request.config)()
    else:
        provider_class(scheme)
    return request


def must_run_alone(policy: PolicyRequest | Policy) -> bool:
    """Whether it is behind a server that two processes must not use at once, or that cannot say so to this machine."""
    if not _is_served(policy):
        return False
    try:
        return servers.policy_class()(**policy.config).why_one_process() is not None
    except address.ServerError:
        return True


def worker_options(policy: PolicyRequest | Policy) -> list[str]:
    """Defaults for one of many workers. A server that is busy with the others may take as long to greet as to reply."""
    return [f"connect_timeout={address.LONGEST_WAIT_S}"] if _is_served(policy) else []


def _is_served(policy: PolicyRequest | Policy) -> TypeGuard[PolicyRequest]:
    return isinstance(policy, PolicyRequest) and policy.provider in servers.SCHEMES


def _provider_of(reference: str) -> str:
    """By what the folder holds. A file is an ONNX network or its layout."""
    path = checks.path("The policy", reference)
    if os.path.isfile(path / TRAINED_FILE):  # noqa: PTH113
        return "trained"
    if os.path.isfile(path / _DATASET_FILE):  # noqa: PTH113
        return "playback"
    if checkpoint_in(path):
        return "onnx" if any(path.glob("*.onnx")) else "lerobot"
    return "lerobot" if is_hub_id(reference) and path.suffix not in (".onnx", ".yaml", ".yml", ".json") else "onnx"


def _import_policy(reference: str, options: dict[str, Any]) -> PolicyRequest | Policy:
    """A class becomes a provider, so that each environment can have an instance."""
    sys.path.insert(0, str(Path.cwd()))  # as `python -m` does
    try:
        found = pkgutil.resolve_name(reference)
        if not inspect.isclass(found):
            checks.mapping("A function's options", options, ())
            return as_policy(found)
        checks.keywords(f"policy {reference!r}", found, options)
    except StrandsRobotsError:
        raise
    except Exception as error:
        raise ArgumentError(f"Could not load the policy {reference!r}. {describe_error(error)}") from error
    register_policy(reference, lambda: found, overwrite=True)
    return PolicyRequest(reference, options)
