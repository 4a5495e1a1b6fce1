"""`Env`: N episodes of one task. Rollouts, evaluation, recording, Gymnasium and the safety tasks all step one."""

from strands_robots.simulation.env._env import Env
from strands_robots.simulation.env._health import ActionError, ActionHealth, Excess
from strands_robots.simulation.env._host import Dynamics, Host, Recorder, Scatter, host_of
from strands_robots.simulation.env._image_queue import ImageQueue
from strands_robots.simulation.env._interface import InterfaceDrive, standard_views
from strands_robots.simulation.env._lazy_image import LazyImage, draw_together
from strands_robots.simulation.env._lazy_observation import LazyObservation, lazy_images, without
from strands_robots.simulation.env._observations import ObservationSpec
from strands_robots.simulation.env._public_world import PublicStage, PublicWorld
from strands_robots.simulation.env._schedule import SubstepSchedule
from strands_robots.simulation.env._scorer import NO_MARGIN, Score, Scorer, Verdict
from strands_robots.simulation.env._start import Distractor, EpisodeStart, Overlap, Stage, Variations, start_generator
from strands_robots.simulation.env._task import ClauseTask, ConditionTask, PythonTask, Task
from strands_robots.simulation.env._worlds import ActionBatch, Actions, Copies, EpisodeClock, Fault, Faults, Worlds

__all__ = [
    "NO_MARGIN",
    "ActionBatch",
    "ActionError",
    "ActionHealth",
    "Actions",
    "ClauseTask",
    "ConditionTask",
    "Copies",
    "Distractor",
    "Dynamics",
    "Env",
    "EpisodeClock",
    "EpisodeStart",
    "Excess",
    "Fault",
    "Faults",
    "Host",
    "ImageQueue",
    "InterfaceDrive",
    "LazyImage",
    "LazyObservation",
    "ObservationSpec",
    "Overlap",
    "PublicStage",
    "PublicWorld",
    "PythonTask",
    "Recorder",
    "Scatter",
    "Score",
    "Scorer",
    "Stage",
    "SubstepSchedule",
    "Task",
    "Variations",
    "Verdict",
    "Worlds",
    "draw_together",
    "host_of",
    "lazy_images",
    "standard_views",
    "start_generator",
    "without",
]
