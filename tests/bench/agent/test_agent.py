"""The tool inside a real Strands agent, whose model is a script."""

import io
import json

import pytest
from PIL import Image

from helpers import Minimal, contents, position, refused, snapshot
from strands_robots.simulation import create_simulation, result_json, unwrap

pytestmark = [pytest.mark.needs("strands"), pytest.mark.usefixtures("scratch")]

BOX = '<mujoco>{}<worldbody><body name="b"><joint name="j"/><geom size=".1"/></body></worldbody></mujoco>'


def make_tool(*arguments, **options):
    from strands_robots.agent import SimulationTool

    return SimulationTool(*arguments, **options)


def converse(tool, *calls):
    """What the model got back for each of its calls."""
    from strands import Agent
    from strands.models import Model

    class Script(Model):
        def update_config(self, **config): ...

        def get_config(self):
            return {}

        def structured_output(self, *arguments, **options):
            raise NotImplementedError

        async def stream(self, messages, tool_specs=None, system_prompt=None, **options):
            turn = len(messages) // 2
            yield {"messageStart": {"role": "assistant"}}
            if turn < len(calls):
                request = json.dumps({"action": calls[turn][0], "arguments": calls[turn][1]})
                yield {
                    "contentBlockStart": {"start": {"toolUse": {"name": tool_specs[0]["name"], "toolUseId": str(turn)}}}
                }
                yield {"contentBlockDelta": {"delta": {"toolUse": {"input": request}}}}
            else:
                yield {"contentBlockDelta": {"delta": {"text": "Done."}}}
            yield {"contentBlockStop": {}}
            yield {"messageStop": {"stopReason": "tool_use" if turn < len(calls) else "end_turn"}}

    agent = Agent(model=Script(), tools=[tool], callback_handler=None)
    agent("Go.")
    return [block["toolResult"] for message in agent.messages for block in message["content"] if "toolResult" in block]


@pytest.mark.parametrize("backend", ["mujoco", "newton"])
def test_an_agent_builds_evaluates_and_looks(backend):
    *built, wrong, evaluated, picture = converse(
        make_tool(create_simulation(backend)),
        ("create_world", {}),
        ("add_robot", {"name": "demo_arm"}),
        ("get_body_state", {"body_name": "plam"}),
        ("evaluate_benchmark", {"benchmark_name": "reach", "policy_provider": "scripted"}),
        ("render", {"width": 64, "height": 48}),
    )
    assert [result["status"] for result in built] == ["success"] * 2
    refused(wrong, "Did you mean")
    assert result_json(evaluated)["success_rate"] == 1
    [image] = [block["image"] for block in picture["content"] if "image" in block]
    assert Image.open(io.BytesIO(image["source"]["bytes"])).size == (64, 48)


def test_an_agent_picks_up_a_cube_with_move_to_and_set_gripper(arm):
    unwrap(arm.move_object("cube", [0.3, 0, 0.025]))
    too_far, *steps = converse(
        make_tool(arm),
        ("move_to", {"position": [3, 0, 0.1]}),
        ("set_gripper", {"state": "open"}),
        ("move_to", {"position": [0.3, 0, 0.1], "orientation": [0, 0, 1, 0]}),
        ("move_to", {"position": [0.3, 0, 0.025]}),
        ("set_gripper", {"state": "close"}),
        ("move_to", {"position": [0.25, 0, 0.15]}),
    )
    refused(too_far, "out of reach")
    assert [result["status"] for result in steps] == ["success"] * 5
    assert unwrap(steps[3])["opening"] == pytest.approx(5 / 7, abs=0.03)  # a 5 cm cube, in fingers that open to 7 cm
    unwrap(arm.step(250))
    assert position(arm, "cube") == pytest.approx([0.25, 0, 0.15], abs=0.005)
    touching = {contact[side] for contact in unwrap(arm.get_contacts())["contacts"] for side in ("geom1", "geom2")}
    assert {"cube_geom", "arm/left_finger", "arm/right_finger"} <= touching


def test_the_schema_is_small_and_follows_the_capabilities(sim):
    full, least = (make_tool(engine).tool_spec for engine in (sim, Minimal()))
    offered = [set(spec["inputSchema"]["json"]["properties"]["action"]["enum"]) for spec in (full, least)]
    assert {"render", "add_object", "start_recording"} <= offered[0] - offered[1]
    assert len(json.dumps(full)) < 6000


@pytest.fixture
def folders(scratch):
    for name in ("in", "out", "private"):
        (scratch / name).mkdir()
    (scratch / "private/box.xml").write_text(BOX.format(""))
    (scratch / "in/box.xml").write_text(BOX.format(""))
    (scratch / "in/link.xml").symlink_to(scratch / "private/box.xml")
    (scratch / "in/nested.xml").write_text('<mujoco><include file="inner.xml"/></mujoco>')
    (scratch / "in/inner.xml").write_text('<mujoco><include file="../private/box.xml"/></mujoco>')
    (scratch / "in/assets.xml").write_text(
        BOX.format('<compiler meshdir="../private"/><asset><mesh file="m.stl"/></asset>')
    )
    (scratch / "in/macro.urdf").write_text('<robot name="${1 + 1}"><link name="a"/></robot>')
    (scratch / "in/task.yaml").write_text("name: t\ndefault_robot: demo_arm\nscene: ../private/box.xml")
    (scratch / "private/base.yaml").write_text("default_robot: demo_arm")
    (scratch / "in/heir.yaml").write_text("extends: ../private/base.yaml")
    (scratch / "in/heir_of_task.yaml").write_text("extends: task.yaml")
    (scratch / "in/object.yaml").write_text("extends: reach\nobjects: {b: {model_path: nested.xml}}")
    (scratch / "in/table.yaml").write_text("extends: reach\ntable: {material: {texture: ../private/t.png}}")
    return {"read": [scratch / "in"], "write": [scratch / "out"]}


@pytest.mark.parametrize(
    ("action", "arguments", "complaint"),
    [
        *(("add_robot", {"name": "r", "urdf_path": path}, "only under") for path in ("../private/box.xml", "link.xml")),
        *(("load_scene", {"scene_path": path}, "only under") for path in ("nested.xml", "assets.xml")),
        ("add_robot", {"name": "r", "urdf_path": "macro.urdf"}, "xacro"),
        ("add_robot", {"name": "r", "data_config": "private/box.xml"}, "robot model"),
        ("add_object", {"name": "m", "shape": "mesh", "mesh_path": "../private/m.stl"}, "only under"),
        ("add_object", {"name": "m", "material": {"texture": "../private/t.png"}}, "only under"),
        ("add_object", {"name": "m", "model_path": "nested.xml"}, "only under"),
        *(
            ("register_benchmark_from_file", {"benchmark_name": "t", "spec_path": f"{spec}.yaml"}, "only under")
            for spec in ("task", "heir", "heir_of_task", "object", "table")
        ),
        ("run_policy", {"n_steps": 1, "video": {"path": "../in/v.mp4"}}, "only under"),
        ("start_recording", {"root": "../in/data"}, "only under"),
        ("start_recording", {}, "needs root"),
        ("start_cameras_recording", {"output_dir": "../in"}, "only under"),
        ("start_cameras_recording", {"name": "../in/v"}, "file name"),
        ("start_cameras_recording_synchronous", {}, "action"),
        ("replay_episode", {"repo_id": "someone/data"}, "needs root"),
        ("run_policy", {"policy_provider": "lerobot", "policy_config": {"path": "someone/model"}}, "policy"),
        ("run_policy", {"policy_object": "os:getcwd"}, "policy_object"),
        ("cleanup", {}, "action"),
    ],
)
def test_a_model_stays_inside_its_folders(arm, scratch, folders, action, arguments, complaint):
    before = snapshot(arm), sorted(scratch.rglob("*"))
    refused(make_tool(arm, **folders).call({"action": action, "arguments": arguments}), complaint)
    assert (snapshot(arm), sorted(scratch.rglob("*"))) == before


def test_the_owners_folders_and_policies_are_usable(arm, scratch, folders):
    tool = make_tool(arm, **folders, policies={"mine": lambda observation: {"gripper": 0.0}})
    rollout = {"n_steps": 2, "policy_provider": "mine", "video": {"path": "v.mp4", "width": 64, "height": 48}}
    results = converse(tool, ("run_policy", rollout), ("add_robot", {"name": "r", "urdf_path": "box.xml"}))
    assert unwrap(results[0])["policy"] == "FunctionPolicy"
    assert (arm.list_robots(), (scratch / "out/v.mp4").exists()) == (["arm", "r"], True)
    refused(make_tool(arm).call({"action": "load_scene", "arguments": {"scene_path": "in/box.xml"}}), "no files")


def film(tool):
    arguments = {"n_episodes": 2, "max_steps": 2, "video": {"path": "run.mp4", "width": 32, "height": 32}}
    return tool.call({"action": "eval_policy", "arguments": arguments})


@pytest.mark.parametrize("target", ["kept.mp4", "absent.mp4"])
def test_a_link_at_an_episodes_video_name_is_refused(scratch, arm, target):
    (scratch / "videos").mkdir()
    (scratch / "kept.mp4").write_text("mine")
    (scratch / "videos/run_ep1.mp4").symlink_to(scratch / target)
    refused(film(make_tool(arm, write=["videos"])), "only under")
    assert contents(scratch / "videos").keys() <= {"run_ep1.mp4"}
    assert ((scratch / "kept.mp4").read_text(), (scratch / "absent.mp4").exists()) == ("mine", False)


def test_the_model_replaces_only_videos_of_ours(scratch, arm):
    tool = make_tool(arm, write=["videos"])
    for _ in range(2):
        unwrap(film(tool))
    (scratch / "videos/run_ep1.mp4").write_text("mine")
    refused(film(tool), "did not write")
    assert (scratch / "videos/run_ep1.mp4").read_text() == "mine"


@pytest.mark.parametrize("link", ["data", "meta/episodes", ".recording"])
def test_a_link_inside_a_dataset_that_leads_outside_is_refused(scratch, arm, link):
    (scratch / "elsewhere").mkdir()
    (scratch / "sets/d/meta").mkdir(parents=True)
    (scratch / "sets/d" / link).symlink_to(scratch / "elsewhere")
    tool = make_tool(arm, write=["sets"])
    refused(tool.call({"action": "start_recording", "arguments": {"root": "d"}}), "only under")
    refused(tool.call({"action": "replay_episode", "arguments": {"repo_id": "local/d", "root": "d"}}), "only under")


def test_a_model_films_cameras_into_its_folder_and_replaces_only_videos_of_ours(scratch, arm):
    tool = make_tool(arm, write=["videos"])
    start = {"action": "start_cameras_recording", "arguments": {"name": "run", "width": 32, "height": 32}}
    for _ in range(2):
        for request in (start, {"action": "step"}, {"action": "stop_cameras_recording"}):
            unwrap(tool.call(request))
    video = scratch / "videos/run__default.mp4"
    assert list(contents(scratch)) == ["videos/run__default.mp4"]
    video.write_text("mine")
    refused(tool.call(start), "did not write")
    video.unlink()
    video.symlink_to(scratch / "elsewhere.mp4")
    refused(tool.call(start), "only under")
