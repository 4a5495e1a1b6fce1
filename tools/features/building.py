"""The members that build a world. An edit is timed with the next step, at which the scene is rebuilt."""

from __future__ import annotations

import functools
from typing import Any

import mujoco

from features import bare
from features.rows import row
from features.stage import ROBOT, Stage
from features.timing import Pair, Side, Work, each
from strands_robots.simulation.terrain import Terrain

_BESIDE = [-2.0, 2.0, 0.0]
_LOAD = "`MjSpec.from_file`, `compile`, `mj_step`"
_RECOMPILE = "`MjSpec.recompile`, `mj_step`"


def _compile_and_step(spec: mujoco.MjSpec) -> None:
    model = spec.compile()
    mujoco.mj_step(model, mujoco.MjData(model))


class _Editor:
    """An input's scene as an `MjSpec`, which keeps its state through edits."""

    def __init__(self, given: bare.Input) -> None:
        self.spec = bare.scene_spec(given)
        self._model = self.spec.compile()
        self._data = mujoco.MjData(self._model)
        self._kept = len(self.spec.worldbody.bodies)

    def step(self) -> None:
        self._model, self._data = self.spec.recompile(self._model, self._data)
        mujoco.mj_step(self._model, self._data)

    def add_box(self) -> None:
        bare.add_box(self.spec, [-2, 2, 1])
        self.step()

    def remove_added(self) -> None:
        for body in self.spec.worldbody.bodies[self._kept :]:
            self.spec.delete(body)
        self.step()


def _stepped(stage: Stage, member: str, **arguments: Any) -> Work:
    return each(stage.call(member, **arguments), stage.call("step"))


@row(detail="and a step", floor="A floor and a sky, compiled and stepped", has_input=False)
def create_world(stage: Stage) -> Pair:
    call = stage.caller(stage.new_engine())

    def floor() -> None:
        spec = mujoco.MjSpec()
        bare.add_ground(spec)
        _compile_and_step(spec)

    return Pair(Side(each(call("create_world"), call("step")), after=call("destroy")), Side(floor))


def _loader(path: str) -> Side:
    return Side(lambda: _compile_and_step(mujoco.MjSpec.from_file(path)))


@row(detail="to an empty world, and a step", floor=_LOAD)
def add_robot(stage: Stage) -> Pair:
    call = stage.caller(stage.new_engine())
    ours = each(call("add_robot", name=ROBOT, urdf_path=stage.input.robot), call("step"))
    return Pair(Side(ours, call("create_world"), call("destroy")), _loader(stage.input.robot))


@row(detail="and a step", floor=_LOAD)
def load_scene(stage: Stage) -> Pair:
    call = stage.caller(stage.new_engine())
    ours = each(call("load_scene", scene_path=stage.input.robot), call("step"))
    return Pair(Side(ours, call("create_world"), call("destroy")), _loader(stage.input.robot))


def _ending(member: str, stage: Stage) -> Pair:
    ours: list[Work] = []
    held: list[Any] = []

    def build_ours() -> None:
        ours.append(stage.caller(stage.furnish(stage.new_engine()))(member))

    def build_bare() -> None:
        spec = bare.scene_spec(stage.input)
        model = spec.compile()
        held.extend([spec, model, mujoco.MjData(model)])

    return Pair(Side(lambda: ours.pop()(), build_ours), Side(held.clear, build_bare))


for _member in ("destroy", "cleanup"):
    row(_member, floor="Freeing the spec, the model and the data")(functools.partial(_ending, _member))


@row(detail="a box, and a step", floor=_RECOMPILE)
def add_object(stage: Stage) -> Pair:
    editor = _Editor(stage.input)
    add = _stepped(stage, "add_object", name="added", position=[-2, 2, 1])
    remove = _stepped(stage, "remove_object", name="added")
    return Pair(Side(add, after=remove), Side(editor.add_box, after=editor.remove_added))


@row(detail="and a step", floor=_RECOMPILE)
def remove_object(stage: Stage) -> Pair:
    return Pair(*(Side(side.after, before=side.work) for side in add_object(stage)))


@row("add_object", detail="a model's file, and a step", floor=f"`attach`, {_RECOMPILE}")
def add_furniture(stage: Stage) -> Pair:
    path = stage.input.furniture[0]
    add = _stepped(stage, "add_object", name="added", model_path=path, position=_BESIDE)
    remove = _stepped(stage, "remove_object", name="added")
    return Pair(Side(add, after=remove), _attacher(stage, path))


def _attacher(stage: Stage, path: str) -> Side:
    """Each round has a new editor, since a deleted body leaves its assets behind."""
    editors: list[_Editor] = []

    def attach() -> None:
        bare.attach(editors[-1].spec, path, "added/", _BESIDE)
        editors[-1].step()

    return Side(attach, lambda: editors.append(_Editor(stage.input)), editors.clear)


@row(detail="and a step", floor="Compiling what is left, `mj_step`")
def remove_robot(stage: Stage) -> Pair:
    call = stage.caller(stage.furnish(stage.new_engine()))
    add = each(call("add_robot", name=ROBOT, urdf_path=stage.input.robot), call("step"))
    ours = Side(each(call("remove_robot", name=ROBOT), call("step")), after=add)
    rest = bare.scene_spec(stage.input, with_robot=False)
    return Pair(ours, Side(functools.partial(_compile_and_step, rest)))


@row(detail="stairs, and a step", floor=f"Its boxes, {_RECOMPILE}")
def set_terrain(stage: Stage) -> Pair:
    call = stage.caller(stage.furnish(stage.new_engine()))
    editor = _Editor(stage.input)
    blocks = Terrain("stairs", 1.0).blocks()

    def add_stairs() -> None:
        body = editor.spec.worldbody.add_body()
        for block in blocks:
            body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=block.centre, size=block.half_size)
        editor.step()

    stairs = each(call("set_terrain", terrain="stairs"), call("step"))
    flat = each(call("set_terrain", terrain=None), call("step"))
    return Pair(Side(stairs, after=flat), Side(add_stairs, after=editor.remove_added))


@row(floor="Parsing the file as YAML")
def register_benchmark_from_file(stage: Stage) -> Pair:
    from ruamel.yaml import YAML

    written = stage.write_benchmark(stage.input.steps, default_robot="demo_arm")
    path = written.rename(written.with_suffix(".yaml"))
    ours = stage.call("register_benchmark_from_file", benchmark_name="registered", spec_path=str(path))
    return Pair(Side(ours), Side(lambda: YAML(typ="safe").load(path)))
