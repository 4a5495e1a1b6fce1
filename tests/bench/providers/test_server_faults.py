"""A slow, dead or wrong server is a clear error that leaves nothing open, and a key is never shown."""

import asyncio
import contextlib
import http.server
import io
import itertools
import logging
import pickle
import socket
import ssl
import subprocess
import threading

import msgpack
import numpy as np
import psutil
import pytest

pytest.importorskip("vla_eval")

from vla_eval.model_servers.base import ModelServer

import standin_servers as servers
from helpers import python, refused
from standin_servers import HOST, Groot
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import create_policy
from strands_robots.providers.servers import address, web_sockets, zeromq
from strands_robots.simulation import Robot, result_json, unwrap

SCHEMES = ("openpi", "groot", "vla-eval")
KEY = "s3cret/K=ey"
STILL = np.zeros((8, 7), np.float32)


def evaluate(url, num_envs=None, **config):
    """An episode is one chunk. Afterwards the client must have no connection and no thread."""
    port = int(address.URL.match(url)["port"])
    with Robot("demo_arm") as sim:
        options = {"n_episodes": 4, "seed": 0, "control_frequency": 2, "num_envs": num_envs}
        result = sim.evaluate_benchmark("reach", policy_provider=url, policy_config=config, **options)
    assert not [c for c in psutil.Process().net_connections() if c.raddr and c.raddr.port == port]
    assert "strands-robots server" not in [thread.name for thread in threading.enumerate()]
    return result


def serving(scheme, chunk, key=None):
    """A server that answers with what `chunk()` gives."""
    if scheme == "openpi":
        return servers.openpi(lambda observation: {"actions": chunk()}, key=key)
    if scheme == "groot":

        def act(observation):
            return {"action": np.array([chunk()] * len(observation["state"]["elbow"]))}

        return servers.groot(Groot(act, state=["elbow"], action=["action"], key=key).answer)

    class Server(ModelServer):
        async def on_observation(self, obs, ctx):
            await ctx.send_action({"actions": chunk()})

    return servers.vla_eval(Server())


def after(count, fault):
    """Good chunks, and then `fault()`."""
    calls = itertools.count()
    return lambda: STILL if next(calls) < count else fault()


@contextlib.contextmanager
def plain_http():
    server = http.server.HTTPServer((HOST, 0), http.server.BaseHTTPRequestHandler)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


# The address


@pytest.mark.parametrize(
    ("url", "options", "phrase"),
    [
        (f"openpi://{KEY}@host", {}, "HOST:PORT"),
        (f"openpi://host:1?api_key={KEY}", {}, "no query"),
        (f"openpi://{KEY}@host:70000", {}, "port"),
        (f"openp://{KEY}@host:1", {}, "Did you mean 'openpi'"),
        (f"openpi://{KEY}@host:1", {"api_key": KEY}, "not both"),
        (f"openpi://{KEY}@host:1", {"timeout": 0}, "timeout"),
        (f"openpi://{KEY}@host:1", {"timout": 1}, "'timeout'"),
        (f"openpi://{KEY}@host:1", {"batch_size": 2}, "no option 'batch_size'"),
        (f"groot://{KEY}@host:1", {"tls": True}, "no option 'tls'"),
        ("groot://host:1", {"api_key": f"{KEY}\n"}, "printable"),
        ("groot://host:1", {"state": {"arm": "elbow"}}, "arm"),
    ],
)
def test_a_bad_url_or_option_is_refused_without_its_key(url, options, phrase):
    with pytest.raises(ArgumentError, match=phrase) as caught:
        create_policy(url, **options)
    assert "s3cret" not in str(caught.value)


def test_without_the_extra_the_error_names_it():
    script = """
        import sys
        sys.modules["zmq"] = None
        from strands_robots.policies import create_policy, list_providers
        assert "groot" in list_providers()
        try:
            create_policy("groot://localhost:1")
        except ImportError as error:
            print(error)
    """
    assert "strands-robots-bench[servers]" in python(script)


# Nothing there, or something else


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_closed_port_is_an_error_at_once(scheme):
    with socket.socket() as taken:
        taken.bind((HOST, 0))
        url = f"{scheme}://{HOST}:{taken.getsockname()[1]}"
        refused(evaluate(url, connect_timeout=100), f"The server at {url} cannot be reached")


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_silent_port_is_an_error_after_connect_timeout(scheme):
    with socket.create_server((HOST, 0)) as silent:
        refused(evaluate(f"{scheme}://{HOST}:{silent.getsockname()[1]}", connect_timeout=0.2), "did not greet in 0.2 s")


@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_http_server_is_not_taken_for_one(scheme):
    with plain_http() as port:
        refused(evaluate(f"{scheme}://{HOST}:{port}", connect_timeout=0.5), f"Does it speak {scheme}'s protocol?")


@pytest.mark.parametrize(("ours", "theirs"), list(itertools.permutations(SCHEMES, 2)))
def test_another_protocol_on_the_port(ours, theirs):
    with serving(theirs, lambda: STILL) as url:
        refused(evaluate(url.replace(theirs, ours), connect_timeout=0.5), f"Does it speak {ours}'s protocol?")


@pytest.mark.parametrize("frame", [b"", b"\xc1junk", b"\x91" * 5000, b"\xdd\xff\xff\xff\xff", b"\x81\x90\x01", b"\x07"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_garbage(scheme, frame):
    async def babble(connection):
        await connection.send(frame)
        await connection.wait_closed()

    with servers.groot(lambda request: frame) if scheme == "groot" else servers.websocket_server(babble) as where:
        url = where if scheme == "groot" else f"{scheme}://{HOST}:{where}"
        refused(evaluate(url), f"Does it speak {scheme}'s protocol?")


# Faults during a run


def raise_an_error():
    raise RuntimeError("CUDA out of \x1b[31mmemory")


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        (lambda: STILL + np.array([0, 0, np.nan, 0, 0, 0, 0]), "NaN or an infinite value for 'elbow'"),
        (lambda: np.zeros((8, 6)), "8, 6)"),
        (lambda: np.zeros((0, 7)), "0, 7)"),
        (lambda: np.full((8, 7), "x"), "cannot be read as numbers"),
        (raise_an_error, "CUDA out of ?[31mmemory"),
    ],
)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_bad_answer_ends_the_run_with_its_finished_episodes(scheme, fault, phrase):
    with serving(scheme, after(2, fault)) as url:
        report = refused(evaluate(url, num_envs=1), url, phrase)
    assert [record["episode"] for record in report["episodes"]] == [0, 1]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_server_that_hangs(scheme):
    released = threading.Event()
    with serving(scheme, after(2, lambda: released.wait(60) and STILL)) as url:
        result = evaluate(url, num_envs=1, timeout=1.5)
        released.set()
    assert refused(result, "did not answer in 1.5 s", "timeout")["episodes_completed"] == 2


def test_the_timeout_counts_from_the_latest_reply_of_a_server_that_takes_requests_in_turn():
    turn = asyncio.Lock()

    async def infer(observation):
        async with turn:
            await asyncio.sleep(0.5)
        return {"actions": STILL}

    with servers.openpi(infer) as url:
        assert unwrap(evaluate(url, timeout=1.6))["num_envs"] == 4


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_stop_does_not_wait_for_the_reply(scheme):
    released = threading.Event()
    waits = []

    def stop_and_hang():
        sim.stop_policy()
        waits.append(released.wait(20))
        return STILL

    with serving(scheme, after(2, stop_and_hang)) as url, Robot("demo_arm") as sim:
        options = {"n_episodes": 4, "control_frequency": 2, "num_envs": 1}
        report = result_json(sim.evaluate_benchmark("reach", policy_provider=url, **options))
        released.set()
    assert waits == [True]
    assert (report["stopped_early"], report["error"], report["episodes_completed"]) == (True, None, 2)


@pytest.mark.parametrize("num_envs", [1, 2])
def test_an_openpi_server_that_dies(num_envs):
    requests = itertools.count()

    async def handler(connection):
        await connection.send(servers.openpi_pack({}))
        async for _ in connection:
            if next(requests) >= 2:
                connection.transport.abort()
            await connection.send(servers.openpi_pack({"actions": STILL}))

    with servers.websocket_server(handler) as port:
        result = evaluate(f"openpi://{HOST}:{port}", num_envs)
    assert refused(result, "closed the connection")["episodes_completed"] == 2


def test_a_groot_server_that_dies_is_noticed_before_the_timeout():
    server = Groot(lambda observation: {"action": STILL[None]}, state=["elbow"], action=["action"])
    with servers.groot(lambda frame: server.answer(frame) if len(server.batch_sizes) < 2 else None) as url:
        assert refused(evaluate(url, num_envs=1), "closed the connection")["episodes_completed"] == 2


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_reply_past_the_limit(scheme, monkeypatch):
    for module in (web_sockets, zeromq):
        monkeypatch.setattr(module, "MOST_REPLY_BYTES", 2**20)
    with serving(scheme, lambda: np.zeros((20_000, 7))) as url:
        refused(evaluate(url), "a reply of more than 1 MiB")


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("form", ["msgpack-numpy", "npy", "dtype", "whole"])
def test_a_reply_is_never_unpickled(form, tmp_path):
    objects = np.array([Touch(tmp_path / "unpickled")])
    npy = io.BytesIO()
    np.save(npy, objects)
    action = {
        "msgpack-numpy": {b"nd": True, b"kind": b"O", b"type": [["", "|O"]], b"shape": [1], b"data": objects.dumps()},
        "npy": {"__ndarray_class__": True, "as_npy": npy.getvalue()},
        "dtype": {b"nd": True, b"kind": b"", b"type": "|O", b"shape": [1], b"data": bytes(8)},
    }
    reply = pickle.dumps(objects) if form == "whole" else msgpack.packb([{"action": action[form]}, {}])
    server = Groot(None, state=["elbow"], action=["action"])
    with servers.groot(lambda frame: reply if b"get_action" in frame else server.answer(frame)) as url:
        refused(evaluate(url), "not msgpack" if form == "whole" else "cannot be read as numbers")
    assert not (tmp_path / "unpickled").exists()


# Keys, TLS and proxies


@pytest.mark.parametrize("way", ["option", "url", "variable"])
@pytest.mark.parametrize("scheme", ["openpi", "groot"])
def test_the_key_reaches_the_server_and_nothing_else(scheme, way, monkeypatch, caplog):
    def repeat_the_key():
        raise RuntimeError(f"The quota of {KEY} is used up.")

    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.INFO, "websockets.server")
    with serving(scheme, after(2, repeat_the_key), key=KEY) as url:
        refused(evaluate(url), "refused the key" if scheme == "openpi" else "Unauthorized")
        if way == "variable":
            monkeypatch.setenv("STRANDS_POLICY_API_KEY", KEY)
        keyed = url.replace("//", f"//{KEY}@") if way == "url" else url
        options = {"api_key": KEY} if way == "option" else {}
        result = evaluate(keyed, num_envs=1, **options)
    assert refused(result, "The quota of *** is used up")["episodes_completed"] == 2
    assert "s3cret" not in f"{result} {caplog.text} {create_policy(keyed, **options)!r}"


def test_a_redirect_is_not_followed():
    with serving("openpi", lambda: STILL) as elsewhere:

        def redirect(connection, request):
            response = connection.respond(http.HTTPStatus.FOUND, "")
            response.headers["Location"] = elsewhere.replace("openpi", "ws")
            return response

        with servers.websocket_server(None, process_request=redirect) as port:
            refused(evaluate(f"openpi://{HOST}:{port}"), "HTTP 302")


def test_tls_checks_the_certificate(tmp_path, monkeypatch):
    certificate = tmp_path / "server.pem"
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    names = ["-subj", "/CN=test", "-addext", f"subjectAltName=IP:{HOST}"]
    subprocess.run(
        [*request, *names, "-keyout", tmp_path / "key", "-out", certificate], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, tmp_path / "key")
    with servers.openpi(lambda observation: {"actions": STILL}, ssl=context) as url:
        refused(evaluate(url), "tls=true")
        refused(evaluate(url, tls=True), "CERTIFICATE_VERIFY_FAILED")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        unwrap(evaluate(url, tls=True))


@pytest.mark.parametrize("host", [HOST, "localhost"])
def test_loopback_goes_through_no_proxy(host, monkeypatch):
    with plain_http() as port, serving("openpi", lambda: STILL) as url:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("http_proxy", "https_proxy", "ws_proxy"):
            monkeypatch.setenv(name, f"http://{HOST}:{port}")
        unwrap(evaluate(url.replace(HOST, host)))
