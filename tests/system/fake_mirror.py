"""A mirror in a process of its own, which checks every command that reaches it over UDP.

Its arithmetic is Python's 64-bit floats, and it shares no code with aortc. The process reads its
rules as one line of JSON, prints its port, and then answers each further line with a report.
"""

import json
import math
import select
import socket
import struct
import subprocess
import sys

HEADER = struct.Struct("<4sHHQQII")
SO_MEMINFO, MEMINFO = 55, struct.Struct("9I")  # the last field counts the datagrams dropped
LEAST_DATAGRAM_BYTES = 256  # as the kernel counts them
SLAVE_TOLERANCE = 2.0**-21  # of the largest limit: the rounding of a sum; no other rule has any


def broken_rules(rules, before, command):
    """Names what is wrong with `command` for a mirror that holds `before`."""
    if not all(map(math.isfinite, command)):
        return ["finite"]
    park, flat = rules["park"], rules["flat"]
    tolerance = SLAVE_TOLERANCE * max(map(abs, rules["low"] + rules["high"]))

    def follows(slave, masters):
        pull = math.fsum(weight * (command[master] - flat[master]) for master, weight in masters)
        return abs(command[slave] - flat[slave] - pull) <= tolerance

    each = list(enumerate(command))
    kept = {
        "range": all(rules["low"][i] <= value <= rules["high"][i] for i, value in each),
        "step": all(abs(value - before[i]) <= rules["step"] for i, value in each),
        "difference": all(
            abs(command[i] - command[j]) <= rules["difference"] for i, j in rules["neighbours"]
        ),
        "sum": math.fsum(map(abs, command)) <= rules["sum"],
        "disabled": all(command[i] == park[i] for i in rules["disabled"]),
        "slave": all(follows(*slave) for slave in rules["slaves"]),
    }
    return [name for name, holds in kept.items() if not holds]


class Surface:
    """The mirror's side. Until the first command it is taken to have its park shape."""

    def __init__(self, rules):
        self.rules, self.shape = rules, rules["park"]
        self.commands = self.count = self.gaps = 0
        self.breaches, self.last = [], None
        self.link = socket.socket(type=socket.SOCK_DGRAM)
        self.link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, rules.get("buffer", 1 << 22))
        self.link.bind(("127.0.0.1", 0))

    def take(self, datagram):
        size = len(self.shape)
        magic, version, flags, _, count, first, total = HEADER.unpack_from(datagram)
        assert (magic, version, flags, first, total) == (b"AODM", 1, 0, 0, size)
        command = struct.unpack(f"<{size}f", datagram[HEADER.size :])
        # A count comes again after a failed send, and begins again with each service.
        self.gaps += count > self.count + 1
        self.commands += 1
        if (broken := broken_rules(self.rules, self.shape, command)) and len(self.breaches) < 3:
            self.breaches.append({"rules": broken, "count": count, "of": [self.shape, command]})
        self.shape, self.count = command, count

    def drain(self):
        """No more than can be waiting: on a busy machine they come faster than they are checked."""
        for _ in range(self.meminfo()[0] // LEAST_DATAGRAM_BYTES + 1):
            if not select.select([self.link], [], [], 0)[0]:
                return
            arrived = self.link.recvfrom(65536)
            if arrived != self.last:  # which would be a repeat, and no command
                self.take(arrived[0])
            self.last = arrived

    def meminfo(self):
        """The bytes that are waiting come first, and the count of drops last."""
        return MEMINFO.unpack(self.link.getsockopt(socket.SOL_SOCKET, SO_MEMINFO, MEMINFO.size))

    def report(self):
        """Covers all that was sent before it was asked for, as loopback delivers at once."""
        self.drain()
        names = ("commands", "shape", "breaches", "gaps")
        return {name: getattr(self, name) for name in names} | {"dropped": self.meminfo()[-1]}


def serve():
    surface = Surface(json.loads(input()))
    print(surface.link.getsockname()[1], flush=True)
    while True:
        if sys.stdin not in select.select([sys.stdin, surface.link], [], [])[0]:
            surface.drain()
        elif sys.stdin.readline():
            print(json.dumps(surface.report()), flush=True)
        else:
            return


class FakeMirror:
    """The test's side."""

    def __init__(self, rules):
        command = [sys.executable, "-I", "-S", __file__]
        pipe = subprocess.PIPE
        # Linux shares the cores by session, and this must keep up with a service that has its own.
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, start_new_session=True
        )
        self.port = self.ask(rules)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def ask(self, line):
        print(json.dumps(line), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def report(self):
        return self.ask("report")


if __name__ == "__main__":
    serve()
