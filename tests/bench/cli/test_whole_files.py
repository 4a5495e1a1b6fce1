"""Whatever stops a command, its folder holds whole files, and is the old result or the new one."""

import json
import os
import random
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import av
import pytest

from helpers import ROOT, TURN, complaint, contents, printed, refused, write
from strands_robots.cli import main
from strands_robots.policies import create_policy
from strands_robots.simulation import Robot, unwrap

SPEC = TURN.replace("30", "4") + "cameras: {front: {position: [1, 0, 1], target: [0, 0, 0], width: 32, height: 32}}"
FAULTS = ["SIGINT", "SIGTERM", "SIGKILL", "full disk", "one failure", "size limit"]
ROUNDS = int(os.environ.get("FAULT_ROUNDS", 3))


def assert_whole(path):
    if path.suffix == ".json":
        json.loads(path.read_bytes())
    elif path.suffix == ".jsonl":
        assert path.read_bytes().endswith(b"\n")
        assert all(map(json.loads, path.read_bytes().splitlines()))
    elif path.suffix == ".html":
        assert path.read_text().rstrip().endswith("</html>")
    elif path.suffix == ".mp4":
        with av.open(str(path)) as video:
            assert len(list(video.decode(video=0))) == video.streams.video[0].frames > 0
    elif path.suffix == ".parquet":
        import pyarrow.parquet

        assert pyarrow.parquet.read_table(path).num_rows
    elif path.parent.name != "tensorboard":  # whose reader stops at a record that is cut short
        assert path.suffix in (".zip", ".pt"), path
        with zipfile.ZipFile(path) as archive:
            assert archive.testzip() is None


def visible(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith(".")}


def episodes_of_results(out, capfd):
    """Each run's seed and records, as `report` gives them."""
    capfd.readouterr()
    assert main(["report", str(out), "--json"]) == 0, capfd.readouterr().err
    report = json.loads(capfd.readouterr().out)
    return [[(run["seed"], record) for record in run["episodes"]] for run in report.get("runs", [report])]


def episodes_of_dataset(out, capfd):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    unwrap(Robot("demo_arm").replay_episode("local/t", root=str(out), speed=1000))
    dataset = LeRobotDataset("local/t", root=out, video_backend="pyav")
    assert dataset.meta.stats["action"]["count"] == len(dataset) == 4 * dataset.num_episodes
    frames = (dataset[4 * episode] for episode in range(dataset.num_episodes))
    return [[frame["observation.state"].tolist() for frame in frames]]


def weights_of_policy(out, capfd):
    import torch
    from stable_baselines3.common.save_util import load_from_zip_file

    policy = create_policy("trained", path=out)
    weights = {key: value.tolist() for key, value in policy.network.controller.policy.state_dict().items()}
    saved, parameters, _ = load_from_zip_file(out / "model.zip")
    assert {key: value.tolist() for key, value in parameters["policy"].items()} == weights
    checkpoint = torch.load(out / "checkpoint.pt", weights_only=True)
    assert {key: value.tolist() for key, value in checkpoint["parameters"]["policy"].items()} == weights
    assert saved["num_timesteps"] == policy.facts["steps"]
    return [[weights]]


EVAL = "eval t.yaml --video --failure-videos 0"
COMPARE = "compare t.yaml --policy hold --policy mock --failure-videos 0"
RECORD = "record t.yaml"
TRAIN = "train car_goal --num-envs 2 --steps 128 --episodes 2 --no-onnx"
LEROBOT = pytest.mark.needs("lerobot")
RL = pytest.mark.needs("stable_baselines3")
CASES = [
    pytest.param(f"{EVAL} --episodes 2", f"{EVAL} --episodes 4", id="eval-resume"),
    pytest.param(f"{EVAL} --episodes 3", f"{EVAL} --episodes 2 --seed 1 --overwrite", id="eval-overwrite"),
    pytest.param(f"{COMPARE} --episodes 2", f"{COMPARE} --episodes 4", id="compare-resume"),
    pytest.param(f"{COMPARE} --episodes 3", f"{COMPARE} --episodes 2 --seed 1 --overwrite", id="compare-overwrite"),
    pytest.param(f"{RECORD} --episodes 1", f"{RECORD} --episodes 2", id="record-add", marks=LEROBOT),
    pytest.param(
        f"{RECORD} --episodes 3", f"{RECORD} --episodes 2 --seed 1 --overwrite", id="record-overwrite", marks=LEROBOT
    ),
    pytest.param(TRAIN, f"{TRAIN} --seed 1 --overwrite", id="train-overwrite", marks=RL),
]
READERS = {
    "eval": episodes_of_results,
    "compare": episodes_of_results,
    "record": episodes_of_dataset,
    "train": weights_of_policy,
}
IMPORTS = {
    "record": ["strands_robots.recording.writer"],
    "train": ["strands_robots.safety.training.run", "torch._dynamo"],
}


@pytest.mark.parametrize(("first", "second"), CASES)
def test_a_command_that_is_stopped_at_any_write(tmp_path, capfd, first, second):
    name = first.split()[0]
    line = [sys.executable, ROOT / "tests/faults.py", "mujoco", "av", *IMPORTS.get(name, [])]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def run(folder, words, fault="none", at=0):
            print(json.dumps([str(folder), [*words.split(), "--out", "out"], fault, at]), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        write(before := tmp_path / "old", {"t.yaml": SPEC})
        assert run(before, first)[0] == 0
        status, writes, said = run(after := shutil.copytree(before, tmp_path / "new"), second)
        assert status == 0, said
        sizes = [len(data) for data in visible(after / "out").values()]
        old, new = (READERS[name](folder / "out", capfd) for folder in (before, after))
        assert old != new

        rng = random.Random(second)
        stopped = 0
        for trial, fault in enumerate(FAULTS * ROUNDS):
            at = rng.randrange(rng.choice(sizes)) if fault == "size limit" else rng.randint(1, writes)
            out = shutil.copytree(before, tmp_path / str(trial)) / "out"
            status, _, said = run(out.parent, second, fault, at)
            where = f"{fault} at {at}: {said}"
            assert status in (0, 1, 130, 143, -9), where
            assert status != 1 or said.count("error: ") == 1, where
            stopped += status != 0
            for file in visible(out):
                assert_whole(out / file)
            found = READERS[name](out, capfd)
            is_new = all(run == whole[: len(run)] for run, whole in zip(found, new, strict=False)) and found[0]
            assert found == old or is_new, where
            assert status != 0 or found == new, where
            if "--overwrite" not in second:
                assert all(len(run) >= len(was) for run, was in zip(found, old, strict=True)), where
        assert stopped >= len(FAULTS) * ROUNDS // 2


@pytest.mark.parametrize("name", ["report.html", "report.json", "episodes.jsonl", "turn_ep0.mp4"])
def test_eval_replaces_a_file_of_the_users_only_when_told_to(scratch, name):
    write(scratch, {"t.yaml": SPEC, f"out/{name}": "mine", "out/notes.txt": "mine", "out/.lock": "mine"})
    before = contents(scratch / "out")
    line = [*EVAL.split(), "--episodes", 1, "--out", "out"]
    assert name in complaint(*line)
    assert contents(scratch / "out") == before
    printed(*line, "--overwrite")
    assert {name for name, data in contents(scratch / "out").items() if data == b"mine"} == {"notes.txt", ".lock"}


@pytest.mark.parametrize("name", ["report.html", "comparison.json", "run-2/report.json"])
def test_nor_does_compare(scratch, name):
    write(scratch, {"t.yaml": SPEC, f"out/{name}": "mine"})
    assert name in complaint(*COMPARE.split(), "--out", "out")
    assert contents(scratch / "out") == {name: b"mine"}


@pytest.mark.parametrize("line", [["eval"], ["compare", "--policy", "hold"]])
def test_an_overwrite_that_fails_at_its_first_step_leaves_the_old_results(scratch, line):
    write(scratch, {"t.yaml": SPEC, "mine.py": "def typo(observation): return {'base_yw': 0.0}"})
    line = [*line, "t.yaml", "--episodes", 2, "--failure-videos", 0, "--out", "out"]
    printed(*line, "--policy", "mock")
    before = contents(scratch / "out")
    assert "base_yw" in complaint(*line, "--policy", "mine:typo", "--overwrite")
    assert contents(scratch / "out") == before


def test_a_rollout_that_fails_before_its_first_frame_leaves_the_old_video(scratch):
    sim = Robot("demo_arm")
    video = {"path": "run.mp4", "width": 32, "height": 32}
    unwrap(sim.run_policy(n_steps=2, video=video))
    before = contents(scratch)
    refused(sim.run_policy(policy_object=lambda _: 1 / 0, video=video), "ZeroDivisionError")
    assert contents(scratch) == before


def test_a_folder_from_elsewhere_cannot_make_us_remove_a_file_outside_it(scratch):
    plan = json.dumps({"remove": ["../mine"], "add": []})
    write(scratch, {"mine": "mine", "out/.writing/ready/.plan.json": plan})
    assert "outside" in complaint("report", "out")
    assert Path("mine").exists()
