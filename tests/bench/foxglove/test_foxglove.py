"""A real WebSocket client and a real MCAP reader; messages are decoded by the schemas that come with them."""

import base64
import contextlib
import io
import json
import struct
import time
from urllib.parse import parse_qs, urlparse

import psutil
import pytest
from google.protobuf import descriptor_pb2, message_factory
from mcap.reader import make_reader
from PIL import Image
from websockets.sync.client import connect

from helpers import position
from strands_robots.simulation import Robot, create_simulation, unwrap

pytestmark = pytest.mark.needs("foxglove")

TOPICS = ["/scene", "/tf", "/joints/demo_arm", "/cameras/front/image"]


def decode(name, schema, data):
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(schema).file)[name].FromString(data)


def watched(backend="mujoco", **options):
    sim = Robot("demo_arm", backend, keyframe="home", foxglove=options or True)
    unwrap(sim.add_object("cube", position=[0.5, 0.1, 0.025]))
    unwrap(sim.add_camera("front", position=[0.9, 0.5, 0.6], target=[0.2, 0, 0.1], width=64, height=48))
    return sim


@contextlib.contextmanager
def subscribed(url, **options):
    """Gives a function that returns the next topic and message."""
    with connect(
        url, subprotocols=["foxglove.sdk.v1"], max_size=None, proxy=None, close_timeout=0.1, **options
    ) as client:
        channels = {}
        deadline = time.monotonic() + 300

        def receive():
            assert time.monotonic() < deadline, "a topic never came"
            while isinstance(frame := client.recv(60), str):
                for channel in json.loads(frame).get("channels", []):
                    if channel["topic"] in TOPICS:
                        channels[channel["id"]] = channel
                        wanted = [{"id": channel["id"], "channelId": channel["id"]}]
                        client.send(json.dumps({"op": "subscribe", "subscriptions": wanted}))
            channel = channels[struct.unpack_from("<I", frame, 1)[0]]
            return channel["topic"], decode(channel["schemaName"], base64.b64decode(channel["schema"]), frame[13:])

        yield receive


def check(sim, latest):
    joints = {joint.name: joint.position for joint in latest["/joints/demo_arm"].joints}
    assert joints == pytest.approx({name: sim.get_observation(skip_images=True)[name] for name in joints}, abs=0.02)
    frames = {frame.child_frame_id: frame.translation for frame in latest["/tf"].transforms}
    assert [frames["cube"].x, frames["cube"].y, frames["cube"].z] == pytest.approx(position(sim, "cube"), abs=1e-3)
    entities = latest["/scene"].entities
    assert [entity.cubes[0].size.x for entity in entities if entity.frame_id == "cube"] == [pytest.approx(0.05)]
    assert {entity.frame_id for entity in entities} <= {"world", *frames}
    assert (len(joints), Image.open(io.BytesIO(latest[TOPICS[3]].data)).size) == (8, (64, 48))


@pytest.mark.parametrize("backend", ["mujoco", "newton"])
def test_a_client_sees_the_world(backend):
    with watched(backend) as sim:
        url = sim.foxglove_url
        port = urlparse(sim.foxglove_url).port
        assert parse_qs(urlparse(sim.foxglove_link).query)["ds.url"] == [url]
        listening = [c.laddr.ip for c in psutil.Process().net_connections() if c.laddr.port == port]
        assert listening == ["127.0.0.1"]
        for _ in range(2):  # a late client gets the shapes too
            with subscribed(url) as receive:
                latest = {}
                while len(latest) < len(TOPICS):
                    latest.update([receive()])
            check(sim, latest)
    assert sim.foxglove_url is None
    deadline = time.monotonic() + 30
    while any(c.status == "LISTEN" and c.laddr.port == port for c in psutil.Process().net_connections()):
        assert time.monotonic() < deadline, "the server was not stopped"


def test_a_client_that_stops_reading_holds_nothing_up():
    with watched() as sim, subscribed(sim.foxglove_url, max_queue=1) as receive:
        while receive()[0] != TOPICS[3]:
            pass
        unwrap(sim.run_policy(n_steps=3000, fast_mode=True))
        plain = Robot("demo_arm", keyframe="home")
        unwrap(plain.add_object("cube", position=[0.5, 0.1, 0.025]))
        unwrap(plain.run_policy(n_steps=3000, fast_mode=True))
        assert sim.get_observation(skip_images=True) == plain.get_observation(skip_images=True)


def test_an_mcap_file_has_the_same_stream_in_simulated_time(tmp_path):
    path = tmp_path / "run.mcap"
    with watched(mcap=path, serve=False) as sim:
        assert sim.foxglove_url is None
        unwrap(sim.run_policy(policy_provider="hold", duration=2, fast_mode=True))
        sim._viewer.viewer.close()
        with path.open("rb") as file:
            messages = list(make_reader(file).iter_messages())
        check(sim, {channel.topic: decode(schema.name, schema.data, m.data) for schema, channel, m in messages})
    times = [message.log_time for _, channel, message in messages if channel.topic == "/tf"]
    assert (len(times), (times[-1] - times[0]) / 1e9) == (pytest.approx(60, abs=2), pytest.approx(2, abs=0.06))
    with pytest.raises(ValueError, match="new file"):
        create_simulation(foxglove={"mcap": path, "serve": False})


def test_the_view_has_the_shapes_that_cameras_see(tmp_path):
    (tmp_path / "room.xml").write_text("""<mujoco><worldbody><geom name="lone" type="box" size=".1 .1 .1" pos="1 0 0"/>
        <geom name="unseen" size=".1" group="3"/><geom name="clear" size=".1" rgba="1 1 1 0"/>
        <body pos="0 0 1"><geom name="shape" size=".1"/>
        <geom name="look" size=".1" group="1" contype="0" conaffinity="0"/>
        </body></worldbody></mujoco>""")
    path = tmp_path / "run.mcap"
    with create_simulation(foxglove={"mcap": path, "serve": False}) as sim:
        unwrap(sim.load_scene(str(tmp_path / "room.xml")))
        unwrap(sim.step(50))
    with path.open("rb") as file:
        *_, (schema, _, message) = make_reader(file).iter_messages(topics=["/scene"])
    entities = decode(schema.name, schema.data, message.data).entities
    assert [entity.id for entity in entities] == ["scene/lone", "scene/look"]
