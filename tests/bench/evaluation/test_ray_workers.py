"""Where a heavy policy, or one that asks for a GPU, runs on Ray. The GPUs are logical ones, which Ray only counts."""

import contextlib
import json
import os
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from helpers import command
from lerobot_checkpoints import MOTORS, save_untrained, write_dataset
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation import cluster, shipping
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.setup import Evaluator, Setup

pytestmark = [
    pytest.mark.needs("ray"),
    pytest.mark.usefixtures("scratch"),
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"),
]

POLICIES = """
import json, os, pathlib
import ray
from strands_robots.providers.scripted import ScriptedPolicy
from strands_robots.simulation.seeds import episode_seed

class Heavy(ScriptedPolicy):
    HEAVY = True

    def __init__(self):
        super().__init__()
        if ray.is_initialized():
            context = ray.get_runtime_context()
            load = {"node": context.get_node_id(), "gpus": ray.get_gpu_ids(), **context.get_assigned_resources()}
            with open("loads.jsonl", "a") as loads:
                print(json.dumps(load), file=loads)

    def reset(self, seed=None):
        if seed == episode_seed(0, 1) and os.path.exists("fault"):
            os.unlink("fault")
            os.kill(os.getpid(), 9)
        super().reset(seed)

class Needy(Heavy):
    HEAVY = False
    GPU = "required"

class Modest(Heavy):
    GPU = "preferred"
"""
REACH = ["eval", "reach", "--episodes", 6, "--failure-videos", 0, "--json"]


@contextlib.contextmanager
def two_nodes():
    """On loopback: a head with two cores, and a node with four cores and two GPUs. Gives the address."""
    import ray

    start = ray.init
    with (
        mock.patch("ray.init", lambda *given, **options: start(*given, num_cpus=2, num_gpus=0, **options)),
        cluster.connect(cluster.LOCAL) as context,
    ):
        from ray._private.node import Node
        from ray._private.parameter import RayParams

        address = context.address_info["gcs_address"]
        resources = {"num_cpus": 4, "num_gpus": 2, "object_store_memory": 10**8}
        node = Node(RayParams(gcs_address=address, node_ip_address="127.0.0.1", **resources), shutdown_at_exit=False)
        try:
            yield address
        finally:
            node.kill_all_processes(check_alive=False, allow_graceful=True)


def evaluate(policy, *options):
    """The report, and what each load of the policy on a worker had."""
    Path("weighty.py").write_text(POLICIES)
    loads = Path("loads.jsonl")
    loads.unlink(missing_ok=True)
    done = command(*REACH, "--policy", f"weighty:{policy}", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), [
        json.loads(line) for line in loads.read_text().splitlines()
    ] if loads.exists() else []


def test_heavy_policies_and_gpus_on_two_unlike_nodes():
    expected = evaluate("Heavy")[0]["episodes"]
    with two_nodes() as address:
        report, loads = evaluate("Heavy", "--ray", address, "--out", "out")  # a folder has it load, and then run
        assert (report["episodes"], report["ray_workers"]) == (expected, 2)
        assert sorted((load["CPU"], load["gpus"]) for load in loads) == [(2, []), (4, [])]

        report, loads = evaluate("Needy", "--ray", address)
        assert report["episodes"] == expected
        assert sorted((load["CPU"], *map(int, load["gpus"])) for load in loads) == [(2, 0), (2, 1)]

        _, loads = evaluate("Modest", "--ray", address, "--policy-gpus", 0.5, "--workers-per-node", 3)
        assert [(load["CPU"], load["GPU"]) for load in loads] == [(1, 0.5)] * 3

        done = command(*REACH, "--policy", "weighty:Heavy", "--ray", address, "--policy-gpus", 3)
        assert (done.returncode, "no node of the cluster has more than 2 GPUs" in done.stderr) == (1, True)


def test_without_a_gpu_a_policy_that_needs_one_is_refused_and_a_lost_worker_is_replaced():
    expected = evaluate("Heavy")[0]["episodes"]
    with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""), cluster.connect(cluster.LOCAL) as context:
        address = context.address_info["gcs_address"]
        done = command(*REACH, "--policy", "weighty:Needy", "--ray", address)
        assert (done.returncode, "The policy Needy needs a GPU, and the cluster has none" in done.stderr) == (1, True)
        Path("fault").touch()
        report, loads = evaluate("Modest", "--ray", address)
    assert (report["episodes"], report["ray_workers"], len(loads)) == (expected, 1, 2)


@pytest.mark.parametrize(
    "options",
    [
        {"policy_gpus": 1},
        {"workers_per_node": 2},
        *({"ray": "local", "policy_gpus": n} for n in (-1, 1.5, 1e-9, np.nan)),
    ],
)
def test_options_that_ray_cannot_follow_are_refused(options):
    with pytest.raises(ArgumentError, match="--policy-gpus"):
        Plan(1, **options)


@pytest.mark.needs("lerobot")
def test_a_checkpoint_takes_its_datasets_names_along_and_is_loaded_by_the_worker_alone(scratch, real, monkeypatch):
    values = np.linspace(-105, 105, 14)[:, None].repeat(len(MOTORS), axis=1)
    data = write_dataset(scratch / "data", values, values, cameras={"front": (32, 32)}, fps=15)
    model = save_untrained(data, scratch / "project" / "model")
    monkeypatch.setattr("strands_robots.providers.lerobot.network.Network", None)
    with contextlib.chdir(model.parent):
        evaluator = Evaluator(Setup("reach", "mujoco", real("so101"), None, "model", [], 0, None))
        assert data / "meta" / "info.json" in shipping.pack([evaluator], scratch / "files.zip")[0].paths
    entries = []
    with cluster.joined([evaluator], Plan(1, ray=cluster.LOCAL)) as joined:
        run = joined.runner(evaluator)
        data.rename(scratch / "gone")
        model.parent.rename(scratch / "gone too")
        report = run([0, 1], entries.append)
    assert report["error"] is None
    assert (report["interface"]["name"], report["control_frequency"]) == ("so_follower", 15)
    assert (report["ray_workers"], report["num_envs"], len(entries)) == (1, 2, 2)
