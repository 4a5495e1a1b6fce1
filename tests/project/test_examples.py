"""Runs every program in `examples/`, in an empty folder and with no network, and checks what it prints."""

import re
import threading

import pytest

from helpers import ROOT, python

EXAMPLES = ROOT / "examples"
PROGRAMS = sorted(path.name for path in EXAMPLES.glob("*.py"))
EXPECTED = {
    "agent.py": r"set_gripper: .*move_to: .*The cube rose by 10 cm",
    "compare_engines.py": r"mujoco +4 of 4 .*\nphysx +4 of 4 ",
    "evaluate_policy.py": r"GoToBall on 'demo_arm': 10 of 10 episodes succeeded.*'libero' at 20 Hz.*took 0\.\d s",
    "policy_server.py": r"ServerPolicy on 'demo_arm': [34] of 4 episodes succeeded",
    "write_a_task.py": r"scripted: 5 of 5\nhold: 0 of 5",
}
NEEDS = {"agent.py": "strands", "compare_engines.py": "sapien", "policy_server.py": "zmq"}
OFFLINE = """
import os, runpy, sys

def stay_on_this_machine(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", "::1", "localhost"):
        print("It reached for", host, file=sys.stderr, flush=True)
        os._exit(1)  # an exception could be caught

sys.addaudithook(stay_on_this_machine)
"""


def run(name, folder, *arguments):
    line = [str(EXAMPLES / name), *arguments]
    return python(f"{OFFLINE}\nsys.argv = {line}\nrunpy.run_path(sys.argv[0], run_name='__main__')", cwd=folder)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.needs(NEEDS.get(name, "mujoco"))) for name in PROGRAMS]
)
def test_an_example_prints_its_result(name, tmp_path):
    printed = run(name, tmp_path)
    assert re.search(EXPECTED[name], printed, re.DOTALL), printed


@pytest.mark.needs("zmq")
def test_the_server_example_uses_the_address_that_it_is_given(tmp_path):
    import msgpack
    from websockets.sync.server import serve

    prompts = set()

    def stand_still(connection):
        connection.send(msgpack.packb({}))
        for request in connection:
            prompts.add(msgpack.unpackb(request)["prompt"])
            connection.send(msgpack.packb({"actions": [[0, 0, 0, 0, 0, 0, -1]] * 5}))

    with serve(stand_still, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever).start()
        printed = run("policy_server.py", tmp_path, f"openpi://127.0.0.1:{server.socket.getsockname()[1]}")
    assert ("0 of 4 episodes" in printed, prompts) == (True, {"Move the gripper to the green ball."})


def test_reaching_for_the_network_would_be_noticed():
    with pytest.raises(AssertionError, match="It reached for elsewhere"):
        python(f"{OFFLINE}\nsys.audit('socket.connect', None, ('elsewhere', 80))")  # only the event, with no socket


def test_the_table_has_every_example_and_its_links_lead_somewhere():
    targets = re.findall(r"\]\(([\w./-]+)", (EXAMPLES / "README.md").read_text(encoding="utf-8"))
    assert set(PROGRAMS) <= set(targets)
    assert [target for target in targets if not (EXAMPLES / target).exists()] == []
