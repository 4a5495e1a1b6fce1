"""Evaluate a policy behind a server: `python policy_server.py [openpi://HOST:PORT]`.

With no address it starts a stand-in on this machine.
"""

import contextlib
import sys
import threading

import msgpack
import numpy as np
from websockets.sync.server import serve

from strands_robots.simulation import Robot, result_text, unwrap

BETWEEN_THE_FINGERS = np.array([146, 112])  # a row and a column of the wrist camera's image


def decode_array(fields):
    if b"__ndarray__" not in fields:
        return fields
    return np.frombuffer(fields[b"data"], fields[b"dtype"]).reshape(fields[b"shape"])


def chase_green(observation):
    """The stand-in's policy: it descends, and keeps what is green between the fingers."""
    red, green, blue = observation["observation/wrist_image"].astype(int).transpose(2, 0, 1)
    pixels = np.argwhere((green > red + 40) & (green > blue + 40))
    row, column = (pixels.mean(axis=0) - BETWEEN_THE_FINGERS) / 224 if len(pixels) else (0, 0)
    height = float(observation["observation/state"][2])
    return [[column / 3, row / 3, 2 * (0.035 - height), 0, 0, 0, -1]] * 5


def answer(connection):
    """Speak openpi's protocol: metadata first, and then a chunk for each observation."""
    connection.send(msgpack.packb({}))
    for request in connection:
        observation = msgpack.unpackb(request, object_hook=decode_array)
        connection.send(msgpack.packb({"actions": chase_green(observation)}))


@contextlib.contextmanager
def stand_in_server():
    with serve(answer, "127.0.0.1", 0, max_size=None) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"openpi://127.0.0.1:{server.socket.getsockname()[1]}"


address = contextlib.nullcontext(sys.argv[1]) if sys.argv[1:] else stand_in_server()
with address as url, Robot("demo_arm") as sim:
    # The interface is the one that the policy was trained with: its cameras, its state and its actions.
    result = sim.evaluate_benchmark("reach", policy_provider=url, interface="libero", n_episodes=4, seed=0)

unwrap(result)  # it raises if the server failed
print(result_text(result))
