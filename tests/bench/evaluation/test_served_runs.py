"""`eval`, `compare` and `record` with a policy behind a server."""

import itertools
import json
import signal
import subprocess
import threading

import numpy as np
import pytest

pytest.importorskip("vla_eval")

import standin_servers as servers
from helpers import COMMAND, contents
from standin_servers import Groot
from strands_robots.cli import main
from strands_robots.evaluation.keys import hide_key

KEY = "12e34"
REACH = ["reach", "--control-frequency", "2", "--out", "out"]
NO_FILMS = ["--failure-videos", "0"]


class Checkpoint:
    """An episode is one chunk."""

    def __init__(self, weight=0.01):
        self.weight = weight
        self.metadata = {}
        self.random = None

    def __call__(self, observation):
        return {"actions": np.full((8, 7), self.weight * (self.random.uniform() if self.random else 1))}


@pytest.fixture
def run(scratch, capsys):
    """Gives the status, and all that was printed."""

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run


def stored(scratch):
    return json.loads((scratch / "out/report.json").read_text())


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("openpi://k@host:1", "openpi://host:1"),
        ("openpi://user:a=b@c/d@[::1]:1/path:tls=true", "openpi://[::1]:1/path:tls=true"),
        ("groot://host:1:api_key=a@b:timeout=3", "groot://host:1:timeout=3"),
        ("openpi:url=openpi://k@host:1", "openpi:url=openpi://host:1"),
        ("mine:Policy:api_key=k", "mine:Policy"),
        ("folder@2/policy.onnx", "folder@2/policy.onnx"),
    ],
)
def test_a_key_is_taken_out_of_a_policys_name(typed, shown):
    assert hide_key(typed) == shown


def test_a_key_is_in_no_file_and_no_output_and_may_change_between_runs(run, scratch, monkeypatch):
    with servers.openpi(Checkpoint(), key=KEY) as url:
        keyed = url.replace("//", f"//{KEY}@")
        ways = [[keyed], [f"{url}:api_key={KEY}"], [url, "--policy-option", f"api_key={KEY}"]]
        runs = [run("eval", *REACH, *NO_FILMS, "--episodes", n, "--policy", *way) for n, way in enumerate(ways, 1)]
        runs.append(run("eval", *REACH, "--policy", keyed, "--rerun", 0))
        runs.append(
            run("compare", *REACH[:-1], "both", *NO_FILMS, "--episodes", 2, "--policy", keyed, "--policy", "hold")
        )
        runs.append(run("report", "both"))
        twins = run("compare", "reach", "--policy", keyed, "--policy", keyed)
    assert [status for status, _ in runs] == [0] * 6, runs
    assert "nothing to compare" in twins[1]
    assert (stored(scratch)["episodes_resumed"], stored(scratch)["setup"]["policy"]) == (2, url)
    assert f"{KEY}@" not in f"{runs} {twins} {contents(scratch)}"
    assert f"={KEY}" not in f"{runs} {twins} {contents(scratch)}"


@pytest.mark.needs("lerobot")
def test_record_takes_a_server(run, scratch):
    with servers.openpi(Checkpoint(), key="s3cret") as url:
        status, said = run("record", *REACH, "--episodes", 3, "--policy", url.replace("//", "//s3cret@"))
    assert (status, "out has 3, with 24 frames" in said) == (0, True), said
    assert "s3cret" not in str(contents(scratch))


class TestResume:
    @pytest.fixture
    def served(self, run):
        """A server, two stored episodes of it, and the command that adds a third."""
        checkpoint = Checkpoint()
        connections = itertools.count()
        with servers.openpi(checkpoint, lambda: checkpoint.metadata | {"connection": next(connections)}) as url:
            line = ["eval", *REACH, *NO_FILMS, "--policy", url, "--episodes"]
            assert run(*line, 2)[0] == 0
            yield checkpoint, lambda *more: run(*line, 3, *more)

    def test_the_same_checkpoint_resumes(self, served, scratch):
        _, resume = served
        assert resume()[0] == 0
        assert (stored(scratch)["episodes_resumed"], stored(scratch)["resume_doubts"]) == (2, [])

    def test_other_metadata_is_another_policy(self, served):
        checkpoint, resume = served
        checkpoint.metadata = {"step": 30_000}
        status, said = resume("--resume")
        assert (status, "the policy's identity is 'openpi " in said) == (1, True)

    @pytest.mark.parametrize("change", [{"weight": 0.0101}, {"random": np.random.default_rng(0)}])
    def test_with_no_metadata_other_answers_are_refused(self, served, change, scratch):
        checkpoint, resume = served
        before = contents(scratch)
        vars(checkpoint).update(change)
        status, said = resume()
        assert (status, "episode 0 went differently" in said) == (1, True)
        assert contents(scratch) == before


def test_another_interface_does_not_resume_whether_it_is_given_or_declared(run, scratch):
    def declare(scale):
        action = [{"term": "joints", "joints": ["elbow"], "scale": scale}]
        (scratch / "mine.json").write_text(json.dumps({"action": action}))

    (scratch / "declaring.py").write_text("def act(seen):\n    return [0.1]\nact.declared_interface = 'mine.json'\n")
    line = ["eval", *REACH[:-2], *NO_FILMS, "--episodes", 1, "--policy", "declaring:act", "--resume", "--out"]
    declare(1)
    assert run(*line, "declared")[0] == run(*line, "given", "--interface", "mine.json")[0] == 0
    assert "through the interface &#39;mine&#39; at 2 Hz" in (scratch / "given/report.html").read_text()
    declare(2)
    assert "ran with another interface" in run(*line, "declared")[1]
    assert "the content of the interface differs" in run(*line, "given", "--interface", "mine.json")[1]


def test_runs_at_different_declared_rates_are_compared_by_success_alone(run, scratch):
    with (
        servers.openpi(Checkpoint(), {"control_frequency": 2}) as slow,
        servers.openpi(Checkpoint(), {"control_frequency": 4}) as fast,
    ):
        status, said = run(
            "compare", "reach", *NO_FILMS, "--episodes", 8, "--out", "out", "--policy", slow, "--policy", fast
        )
    [pair] = json.loads((scratch / "out/comparison.json").read_text())["pairs"]
    assert (status, pair["differs_in"], pair["reward"], pair["partings"]) == (0, [], None, [])
    for text in (said, run("report", "out")[1], (scratch / "out/report.html").read_text()):
        assert "The runs were at 2 and 4 Hz" in text
        assert "stay within" not in text


def test_after_a_servers_error_the_finished_episodes_are_kept_and_the_run_resumes(run, scratch):
    requests = itertools.count()
    with servers.openpi(lambda seen: b"\xc1" if next(requests) == 3 else Checkpoint()(seen)) as url:
        line = ["eval", *REACH, *NO_FILMS, "--policy", url, "--episodes", 4, "--num-envs", 2]
        status, said = run(*line)
        assert (status, "(2 episodes were completed before.)" in said) == (1, True)
        assert run(*line)[0] == 0
    assert (stored(scratch)["episodes_resumed"], stored(scratch)["episodes_completed"]) == (2, 4)


def test_one_ctrl_c_ends_the_wait_for_a_server(scratch):
    requests = itertools.count()
    released = threading.Event()
    waits = []

    def infer(observation):
        if next(requests) == 2:
            process.send_signal(signal.SIGINT)
            waits.append(released.wait(30))
        return Checkpoint()(observation)

    with servers.openpi(infer) as url:
        with subprocess.Popen(
            [*COMMAND, "eval", *REACH, "--policy", url, "--num-envs", "1"], stderr=subprocess.PIPE
        ) as process:
            _, said = process.communicate()
        released.set()
    assert waits == [True]
    assert (process.returncode, b"error" in said, stored(scratch)["episodes_completed"]) == (130, False, 2), said


@pytest.mark.needs("ray")
def test_on_ray_a_server_with_memory_still_has_one_episode_at_a_time(run, scratch):
    class Ramp:
        def reset(self):
            self.count = 0

        def __call__(self, observation):
            self.count += 1
            return {"action": np.full((len(observation["state"]["elbow"]), 8, 7), self.count / 999)}

    with servers.groot(Groot(Ramp(), state=["elbow"], action=["action"], key=KEY).answer) as url:
        line = ["eval", "reach", *NO_FILMS, "--episodes", 6, "--policy", f"{url}:api_key={KEY}", "--out"]
        assert run(*line, "here")[0] == 0
        done = subprocess.run([*COMMAND, *map(str, line), "out", "--ray"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (stored(scratch)["ray_workers"], stored(scratch)["action_horizon"]) == (1, 8)
    assert stored(scratch)["episodes"] == json.loads((scratch / "here/report.json").read_text())["episodes"]
