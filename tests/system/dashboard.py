"""A running `aortc web`, and requests to it."""

import contextlib
import http.client
import json
import struct
import subprocess

import numpy as np
import udp_bench
from conftest import BUILD
from running import PATIENCE_S, wait_for

NAMED_CAMERA = f"driver = {BUILD}/tests/plugins/named_camera.so"
TYPES = {"u8": "u1", "u16": "u2", "i16": "i2", "f32": "f4"}


class Dashboard:
    def __init__(self, *options, port=0, program=BUILD / "aortc", **popen):
        command = [program, "web", "--port", str(port), "--json", *map(str, options)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen)
        announced = json.loads(self.process.stdout.readline())
        self.url, self.port, self.token = (announced[name] for name in ("url", "port", "token"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.process.terminate()
        try:
            self.process.communicate(timeout=PATIENCE_S)
        finally:
            self.process.kill()
        assert self.process.returncode == 0

    def request(self, path, body=None, status=200, method=None, **headers):
        """With the token, unless `Authorization` is given. A header of None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        with contextlib.closing(link):
            link.request(
                method or ("GET" if body is None else "POST"),
                path,
                body if body is None or isinstance(body, bytes) else json.dumps(body).encode(),
                {name: value for name, value in headers.items() if value is not None},
            )
            reply = link.getresponse()
            reply.body = reply.read()
        assert reply.status == status, reply.body
        return reply

    def ask(self, name, body=None, status=200, **headers):
        return json.loads(self.request(f"/api/{name}", body, status, **headers).body)

    def update(self, **headers):
        """Its object, with each array under its name in `arrays`."""
        data = self.request("/api/update", **headers).body
        (length,) = struct.unpack_from("<I", data)
        update = json.loads(data[4 : 4 + length])
        update["arrays"] = {
            name: np.frombuffer(
                data, TYPES[part["type"]], part["count"], 4 + length + part["offset"]
            )
            for name, part in update["parts"].items()
        }
        return update

    def wait_for_update(self, condition=lambda update: "pixels" in update["arrays"]):
        return wait_for(lambda: condition(update := self.update()) and update, "an update")

    def wait_for_job(self, group):
        def ended():
            job = self.ask("jobs")[group]
            return job["state"] not in ("running", "cancelling") and job

        return wait_for(ended, f"the job of {group}")

    def run(self, task, group="calibrate", **options):
        self.ask("start", {"task": task, "options": options})
        return self.wait_for_job(group)


def still_bench(folder, camera="driver = file\npath = frame.npy\nframe_rate = 200"):
    """The INI text of a camera that shows udp_bench's frame over and over."""
    udp_bench.save_arrays(folder)
    (folder / "calibration").mkdir()
    return f"""\
[camera]
{camera}
timeout_ms = 600000
[sensor]
boxes = boxes.npy
[control]
matrix = matrix.npy
[mirror]
actuators = 3
min = -2
max = 2
flat = flat.npy
[compute]
engine = cpu
"""
