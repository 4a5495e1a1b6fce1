"""Small networks for the tests of the onnx provider, and a way to see what a policy gives them."""

import numpy as np
import onnx
from onnx import numpy_helper, parser

from strands_robots.policies import create_policy
from strands_robots.providers.onnx.network import Network
from strands_robots.simulation import Robot


def save(path, signature, body, tensors, metadata=None):
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> policy {signature} {{ {body} }}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in tensors.items())
    onnx.helper.set_model_props(model, metadata or {})
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path)


def constant(path, inputs, outputs, metadata=None):
    """A network that gives these outputs, whatever it reads."""
    tensors = {"w": np.zeros((inputs, len(outputs)), np.float32), "b": np.float32(outputs)}
    signature = f"(float[1, {inputs}] obs) => (float[1, {len(outputs)}] actions)"
    save(path, signature, "actions = Gemm(obs, w, b)", tensors, metadata)


def bound(path, robot="demo_quadruped"):
    policy = create_policy("onnx", path=path)
    policy.bind_robot(Robot(robot).describe_robot(robot))
    return policy


def inputs_of_runs(monkeypatch):
    """A list that gains the rows of each run of any network."""
    seen = []
    run = Network.run
    monkeypatch.setattr(Network, "run", lambda self, rows, *states: seen.append(rows) or run(self, rows, *states))
    return seen
