"""The `--env.` options of LeRobot's commands."""

import dataclasses
from pathlib import Path
from typing import Any

from lerobot.configs import parser
from lerobot.envs import EnvConfig

from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.references import open_benchmark
from strands_robots.gym.lerobot.training import conditions_of
from strands_robots.simulation.factory import DEFAULT_BACKEND
from strands_robots.simulation.variations import parse_variations


@EnvConfig.register_subclass("strands_robots")
@dataclasses.dataclass
class StrandsRobotsEnvConfig(EnvConfig):
    """A benchmark, under the conditions that the policy was trained in."""

    # Benchmarks' names or spec files, with commas between them.
    task: str | None = None
    # The control frequency in Hz. By default that of the dataset.
    fps: float | None = None
    # The engine, as NAME[:KEY=VALUE].
    backend: str = DEFAULT_BACKEND
    # A model's name or file. By default, the benchmark's.
    robot: str | None = None
    # A preset's name or a file. By default that of the dataset.
    interface: str | None = None
    # The cameras to observe. By default those of the dataset.
    cameras: list[str] | None = None
    # The dataset that the policy was trained on. By default it is found through --dataset or --policy.path.
    dataset: str | None = None
    # What differs from episode to episode, each as KEY=VALUE or KEY=LOW:HIGH.
    vary: list[str] | None = None
    # The spec file of each task that has one. It is filled in from the tasks.
    spec_files: dict[str, str] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        """LeRobot names folders after the tasks, so a file's place is taken by its stem."""
        if not self.task:
            raise ArgumentError("Name a benchmark or a spec file with --env.task.")
        self.task = ",".join(self._name_of(task.strip()) for task in self.task.split(","))

    def _name_of(self, task: str) -> str:
        open_benchmark(self.spec_files.get(task, task))
        name = Path(task).stem
        if name != task and self.spec_files.setdefault(name, task) != task:
            raise ArgumentError(f"The spec files {self.spec_files[name]} and {task} have the same name.")
        return name

    def sim_settings(self) -> dict[str, Any]:
        """LeRobot takes a whole vector environment only from an `env.py`, which is beside this file."""
        dataset = self.dataset or parser.parse_arg("dataset.root") or parser.parse_arg("dataset.repo_id")
        conditions = conditions_of(parser.get_path_arg("policy"), dataset, self.interface, self.fps, self.cameras)
        options = {"spec_files": self.spec_files, "backend": self.backend, "robot": self.robot, **conditions}
        if self.vary:
            options["vary"] = parse_variations(self.vary)
        source = {"hub_path": str(Path(__file__).parent), "trust_remote_code": True, "make_env_kwargs": options}
        return {"type": "envhub", "task": self.task, "kwargs": source}
