"""The request `solve`, by which a client uses the service's solver."""

import json
import socket
import socketserver
import threading

import numpy as np
import pytest
from astropy.io import fits
from causes import assert_names
from fried import BOX, Fried
from test_control import near

BENCH = Fried(26)  # large enough to be worth the trip
SERVICE = f"""
[camera]
driver = file
path = frame.npy
frame_rate = 20
[sensor]
boxes = boxes.npy
[mirror]
actuators = {BENCH.actuators}
[control]
interaction = interaction.npy
[compute]
engine = cpu
"""


@pytest.fixture
def running(service, tmp_path):
    np.save(tmp_path / "frame.npy", np.ones((BOX * BENCH.across,) * 2, "u2"))
    np.save(tmp_path / "boxes.npy", BENCH.boxes)
    np.save(tmp_path / "interaction.npy", BENCH.noisy(1e-3))
    return service(SERVICE)


def solve(running, operation, sides, data, **fields):
    """The last reply, and the doubles that follow it."""
    fields |= dict(zip(("rows", "inner", "columns"), sides, strict=True), operation=operation)
    with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as replies:
        link.connect(str(running.socket_path))
        link.sendall(json.dumps(fields | {"command": "solve"}).encode() + b"\n")
        if not (reply := json.loads(replies.readline()))["ok"]:
            return reply, None
        link.sendall(b"".join(np.asarray(each, float).tobytes() for each in data))
        link.shutdown(socket.SHUT_WR)
        return json.loads(replies.readline()), np.frombuffer(replies.read())


class Relay(socketserver.StreamRequestHandler):
    """Stands before the service, says that its solver is a GPU's, and notes the operations."""

    def handle(self):
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as replies:
            link.connect(str(self.server.service))
            for line in self.rfile:
                operation = json.loads(line).get("operation")
                if operation and self.server.refuses:
                    line = line.replace(b'"rows"', b'"lines"')
                link.sendall(line)
                self.wfile.write(replies.readline().replace(b'"lapack"', b'"cuda"'))
                if operation:
                    self.server.operations.append(operation)
                    threading.Thread(target=self.pass_on, args=(link,), daemon=True).start()
                    return self.server.refuses or self.wfile.write(replies.read())
        return None

    def pass_on(self, link):
        while not self.server.refuses and (block := self.request.recv(1 << 20)):
            link.sendall(block)


def invert(running, aortc, *options):
    done = aortc("calibrate", "control", *options)
    arrays = [fits.getdata(running.get(f"control.{key}")) for key in ("matrix", "modes")]
    return np.c_[arrays[0], arrays[1]], done.stderr


@pytest.mark.gpu
def test_the_gpu_solves_for_a_client_beside_its_loop(running, service, aortc):
    alone, _ = invert(running, aortc)
    running.finish()
    running = service(SERVICE, "compute.engine=cuda", "compute.solver=cuda")
    running.ask("open")
    lent, warnings = invert(running, aortc)
    status = running.status()
    assert (status["solver"], status["state"]) == ("cuda", "open")
    matrix = np.s_[:, : status["slopes"]]  # modes of one variance may mix
    assert near(lent[matrix], alone[matrix]) and "CPU" not in warnings


@pytest.mark.slow
def test_calibrate_control_uses_the_solver_of_a_service_that_has_a_gpu(running, aortc):
    alone, _ = invert(running, aortc)
    path = str(running.socket_path.with_name("relay"))
    with socketserver.ThreadingUnixStreamServer(path, Relay) as relay:
        relay.service, relay.operations, relay.refuses = running.socket_path, [], False
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        lent, warnings = invert(running, aortc, "--socket", path)
        assert near(lent, alone) and "CPU" not in warnings
        assert set(relay.operations) == {"gram", "cholesky", "eigen", "product"}
        relay.refuses = True
        refused, warnings = invert(running, aortc, "--socket", path)
        assert near(refused, alone) and "solving on the CPU" in warnings
        relay.shutdown()


def test_operations_and_refusals(running):
    a, b, c = (np.random.default_rng(1).normal(size=shape) for shape in [(3, 2), (4, 3), (2, 4)])
    views = dict(transpose_a=True, transpose_b=True)
    _, result = solve(running, "product", (2, 3, 4), [c, a, b], keep=2, scale=-1, **views)
    assert result == pytest.approx((2 * c - a.T @ b.T).ravel())
    factor = np.triu(b[:3])
    _, result = solve(running, "substitute", (3, 3, 2), [a, factor])
    assert factor.T @ factor @ result.reshape(3, 2) == pytest.approx(a)
    assert solve(running, "cholesky", (2, 2, 2), [np.diag([1, -1])])[0]["finished"] == 1

    for cause, *request in [
        ("operation", "qr", (2, 2, 2), []),
        ("inner", "gram", (2, 0.5, 2), []),
        ("GB", "product", (131072,) * 3, []),
        ("bytes", "gram", (3, 3, 3), [a]),
        ("eigenvalue", "eigen", (2, 2, 2), [np.full(4, np.nan)]),
    ]:
        assert_names(solve(running, *request)[0]["error"], cause)
    assert running.status()["state"] != "fault"
