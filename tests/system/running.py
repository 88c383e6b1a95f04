"""A running service, and connections to its control socket."""

import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

PATIENCE_S = 60


def wait_for(condition, what="a condition", patience_s=PATIENCE_S):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def settings(*pairs):
    return [word for pair in pairs for word in ("--set", pair)]


def process_state(pid):
    """Its letter as `ps` shows it; "Z" also once it has been reaped."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def suspend(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: process_state(pid) == "T", "a process to stop")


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

    def kill_both(self):
        """Kills the loop's process and its guardian, so that neither sees the other go."""
        loop = self.status()["pid"]
        suspend(self.process.pid)
        os.kill(loop, signal.SIGKILL)
        wait_for(lambda: len(os.listdir(f"/proc/{loop}/task")) == 1, "the loop's threads to end")
        wait_for(lambda: process_state(loop) == "Z", "the loop to end")
        self.process.kill()
        self.wait()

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
