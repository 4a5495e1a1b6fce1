"""Pick up a cube through the agent tool, with the calls that a language model would make.

To let a model choose them: `strands.Agent(tools=[tool])("Pick up the cube.")`.
"""

from strands_robots.agent import SimulationTool
from strands_robots.simulation import Robot, result_text, unwrap

with Robot("demo_arm", keyframe="home") as sim:
    unwrap(sim.add_object("cube", size=[0.03, 0.03, 0.03], mass=0.03, position=[0.3, 0, 0.015], color=[1, 0, 0]))
    tool = SimulationTool(sim)

    def call(action, **arguments):
        result = tool.call({"action": action, "arguments": arguments})
        print(f"{action}: {result_text(result)}")
        return unwrap(result)

    x, y, z = call("get_body_state", body_name="cube")["position"]
    call("set_gripper", state="open")
    call("move_to", position=[x, y, z + 0.08])
    call("move_to", position=[x, y, z])
    call("set_gripper", state="close")
    call("move_to", position=[x, y, z + 0.1])
    rise = call("get_body_state", body_name="cube")["position"][2] - z
    print(f"The cube rose by {100 * rise:.0f} cm.")
