"""A client of the socket, the rings and UDP, from the manual alone. It stops the service."""

import fcntl
import json
import mmap
import os
import socket
import struct
import time

link = socket.socket(socket.AF_UNIX)
link.connect(os.environ["AORTC_SOCKET"])
replies = link.makefile("rb")


def ask(command, ok=True, **fields):
    link.sendall(json.dumps({"command": command, **fields}).encode() + b"\n")
    reply = json.loads(replies.readline())
    assert reply["ok"] is ok, reply
    return reply


def address(key):
    host, port = ask("get", key=key)["value"].split(":")
    return host, int(port)


class Ring:
    def __init__(self, name):
        self.file = os.open("/dev/shm" + name, os.O_RDONLY)
        self.map = mmap.mmap(self.file, 0, prot=mmap.PROT_READ)
        assert self.take("8sII", 0) == (b"AORTCRNG", 1, 0)
        self.entry_bytes, self.slot_bytes, self.capacity = self.take("3Q", 16)
        assert self.take("4I", 40) == (8, 8, 2, 3)

    def take(self, layout, offset):
        return struct.unpack_from(layout, self.map, offset)

    def read(self, index):
        while self.take("Q", 64)[0] <= index:
            time.sleep(0.001)
        slot = 128 + index % self.capacity * self.slot_bytes
        entry = self.map[slot + 64 : slot + 64 + self.entry_bytes]
        assert self.take("Q", slot) == (index + 1,)
        return entry

    def abandoned(self):
        try:
            fcntl.flock(self.file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


status = ask("status")
assert (status["protocol"], status["state"], status["fault"]) == (1, "idle", None)
records, pixels = Ring(status["rings"]["records"]), Ring(status["rings"]["pixels"])
assert not records.abandoned()
assert ask("set", ok=False, key="control.gain", value=-1)["status"] == 2
assert ask("hold", ok=False)["status"] == 1
ask("set", key="control.gain", value=0.125)
seen = ask("snapshot", keys=["control.gain", "control.leak"])
assert seen["values"] == {"control.gain": 0.125, "control.leak": 0}
assert ask("update", ok=False, values={"control.leak": 0.5, "control.gain": -1})["status"] == 2
values = {"control.gain": 0.25, "control.matrix": [[0.25, 0], [0, 0.5], [0.125, 0.125]]}
change = ask("update", values=values, since=seen["revision"], read=["control.leak"])
ask("update", ok=False, values={"control.gain": 1}, since=seen["revision"])

last = ask("events")["events"][-1]["number"]
ask("note", text="HD 1234")
(note,) = [each for each in ask("events", after=last)["events"] if each["kind"] == "note"]
assert (note["level"], note["text"]) == ("info", "HD 1234") and note["number"] > last

devices = socket.socket(type=socket.SOCK_DGRAM)
devices.bind(address("mirror.address"))
assert ask("close")["state"] == "closed"

for index, (code, letter) in enumerate([(1, "B"), (2, "H"), (3, "f")]):
    number, began_ns = 100 + index, time.monotonic_ns()
    frame = struct.pack(f"<64{letter}", *(200 * (i == 2 * 8 + 5) for i in range(64)))
    half = len(frame) // 2
    for offset in (half, 0):
        heading = struct.pack("<4sHHQII", b"AOPX", 1, code, number, offset, len(frame))
        devices.sendto(heading + frame[offset : offset + half], address("camera.listen"))

    command = tuple(-0.25 * (index + 1) * each for each in (0.375, -0.75, 0))
    datagram = struct.unpack("<4sHHQQII3f", devices.recv(65536))
    assert datagram == (b"AODM", 1, 0, number, index + 1, 0, 3, *command), datagram

    record = struct.unpack_from("QQdq3f3IfI5ff", records.read(change["record"] + index))
    assert record[:2] == (number, change["generation"]), record
    assert abs(record[2] - time.time()) < 3600 and began_ns - 10**9 < record[3], record
    assert record[4] >= record[6], record
    assert record[7:] == (2, 1, 0, 200, 0, 1.5, -1.5, *command, 0), record

    entry = pixels.read(change["record"] + index)
    assert struct.unpack_from("QI", entry) == (number, code)
    assert entry[64 : 64 + len(frame)] == frame

ask("stop")
assert records.take("I", 12) == (1,)
