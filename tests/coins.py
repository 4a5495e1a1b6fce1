"""Quick tasks, and a policy whose outcome in each episode is known beforehand. For commands run in this process."""

import json
import random
from pathlib import Path

from helpers import TURN, write
from strands_robots.cli import main
from strands_robots.simulation.seeds import episode_seed

POLICY = '''
import os, random
from strands_robots.policies import Policy
from strands_robots.simulation.seeds import episode_seed

class Coin(Policy):
    """It turns far enough with a given chance. In the task and episode that the variable FAULT names, it misbehaves."""
    provider_name = "coin"
    requires_images = False

    def __init__(self, chance=0.5):
        self.chance = chance

    def set_robot_state_keys(self, keys):
        pass

    def clone(self):
        return Coin(self.chance)

    def reset(self, seed=None):
        self.seed = seed

    def get_actions(self, observation, instruction, **goal):
        if "FAULT" in os.environ:
            task, episode, what = os.environ["FAULT"].split()
            if (instruction, self.seed) == (task, episode_seed(0, int(episode))):
                os.kill(os.getpid(), int(what)) if what.isdigit() else 1 / 0
        wins = random.Random(f"{self.seed} {instruction}").random() < self.chance
        return [{"base_yaw": 1.0 if wins else 0.2}] * 8

class Light(Coin):
    def __init__(self, chance=0.5):
        super().__init__(chance)
        with open("loads.txt", "a") as loads:
            print(os.getpid(), file=loads)

    def clone(self):
        return Coin(self.chance)

class Heavy(Light):
    HEAVY = True
'''
STAGES = """
stages:
  - {name: begun, when: {predicate: joint_above, joint: base_yaw, value: 0.1}}
  - {name: "<b>far", when: {predicate: joint_above, joint: base_yaw, value: 0.25}}
"""


def task(name, more=""):
    return TURN.replace("name: turn", f"name: {json.dumps(name)}\ninstruction: {json.dumps(name)}") + more


def write_tasks(folder):
    """The module `coin`; the tasks `a.yaml`, `b.yaml` and `c.yaml`; and `two.yaml`, a suite of the first two."""
    specs = {"a.yaml": task("a"), "b.yaml": task("b", STAGES), "c.yaml": task("c")}
    write(folder, {"coin.py": POLICY, "two.yaml": "version: 3\nbenchmarks: [a.yaml, b.yaml]", **specs})


def wins(name, episodes, chance=0.5):
    """Whether the policy succeeds in each of a task's first episodes."""
    return [random.Random(f"{episode_seed(0, i)} {name}").random() < chance for i in range(episodes)]


def run(capfd, line, status=0):
    """What a command printed, on standard output and on standard error. It films nothing unless it is told to."""
    words = line.split()
    films = [] if words[0] not in ("eval", "compare") or "--failure-videos" in words else ["--failure-videos", "0"]
    capfd.readouterr()
    found = main([*words, *films])
    printed = capfd.readouterr()
    assert found == status, printed.err
    return printed


def fields(capfd, line, status=0):
    return json.loads(run(capfd, f"{line} --json", status).out)


def loads():
    """The process of each load of `Light` or `Heavy` since the last call."""
    processes = Path("loads.txt").read_text().split()
    Path("loads.txt").unlink()
    return list(map(int, processes))
