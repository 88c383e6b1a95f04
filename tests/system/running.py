"""A running service, and connections to its control socket."""

import json
import socket
import subprocess
import time

PATIENCE_S = 60


def wait_for(condition, what="a condition"):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Connection:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE_S)
        self.replies = self.socket.makefile("rb")
        try:
            self.socket.connect(str(path))
        except OSError:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.replies.close()
        self.socket.close()

    def send(self, command, **fields):
        self.socket.sendall(json.dumps({"command": command, **fields}).encode() + b"\n")

    def receive(self):
        return json.loads(self.replies.readline())

    def ask(self, command, ok=True, **fields):
        self.send(command, **fields)
        reply = self.receive()
        assert reply["ok"] == ok, reply
        return reply


class Service:
    def __init__(self, command, socket_path, log_path, **options):
        self.socket_path, self.log_path = socket_path, log_path
        with open(log_path, "wb") as log:
            self.process = subprocess.Popen(command, stderr=log, **options)

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_until_ready(self):
        def ready():
            assert self.process.poll() is None, self.log
            return "listening at" in self.log

        wait_for(ready, "the service to start")

    def connect(self):
        return Connection(self.socket_path)

    def ask(self, command, **fields):
        with self.connect() as connection:
            return connection.ask(command, **fields)

    def status(self):
        return self.ask("status")

    def get(self, key):
        return self.ask("get", key=key)["value"]

    def set(self, key, value, ok=True):
        return self.ask("set", key=key, value=str(value), ok=ok)

    def wait_for_frames(self, count):
        """Waits until `count` more frames have been used."""
        goal = self.status()["frames"] + count
        wait_for(lambda: self.status()["frames"] >= goal, f"{count} frames")

    def wait(self):
        return self.process.wait(PATIENCE_S)

    def finish(self):
        """Unless the test has already seen it end, it must end cleanly now."""
        if self.process.returncode is not None:
            return
        self.process.terminate()
        try:
            assert self.wait() == 0, self.log
        finally:
            self.process.kill()
            self.process.wait()
