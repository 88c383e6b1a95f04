"""A network with nothing but its own loopback. Aravis broadcasts, and its port is fixed."""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, SIOCSIFADDR, SIOCSIFMTU = 0x8914, 0x8916, 0x8922
SECOND_ADDRESS = "127.0.0.2"
LIBC = ctypes.CDLL(None, use_errno=True)


def check(status):
    if status != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def configure(request, interface, value):
    with socket.socket(type=socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, request, struct.pack("16s24s", interface, value))


def add_address(label, address):
    configure(SIOCSIFADDR, label, struct.pack("HH4s", socket.AF_INET, 0, socket.inet_aton(address)))


def isolate():
    """Without the privilege for a network, a user namespace gives it."""
    user, group = os.getuid(), os.getgid()
    if LIBC.unshare(CLONE_NEWNET) != 0:
        check(LIBC.unshare(CLONE_NEWUSER | CLONE_NEWNET))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    configure(SIOCSIFFLAGS, b"lo", struct.pack("H", 1))
    add_address(b"lo:1", SECOND_ADDRESS)


class Network:
    """Raises subprocess.SubprocessError where none can be made."""

    def __init__(self):
        self.holder = subprocess.Popen(["cat"], stdin=subprocess.PIPE, preexec_fn=isolate)

    def close(self):
        self.holder.communicate()

    def enter(self):
        """As a child's `preexec_fn`."""
        for kind in ("user", "net"):
            path = f"/proc/{self.holder.pid}/ns/{kind}"
            if not os.path.samefile(path, f"/proc/self/ns/{kind}"):
                check(LIBC.setns(os.open(path, os.O_RDONLY), 0))

    def inside(self, work):
        subprocess.run(["true"], preexec_fn=lambda: (self.enter(), work()), check=True)

    def plug_in(self, address):
        """Gives the loopback one more address, which has no route without it."""
        self.inside(lambda: add_address(b"lo:2", address))

    def unplug(self):
        self.inside(lambda: configure(SIOCSIFFLAGS, b"lo:2", struct.pack("H", 0)))

    def set_mtu(self, mtu):
        self.inside(lambda: configure(SIOCSIFMTU, b"lo", struct.pack("i", mtu)))

    def socket(self, address="127.0.0.1", port=0):
        """A UDP socket of that network, for use by this process."""

        def hand_over():
            with socket.socket(type=socket.SOCK_DGRAM) as made:
                made.bind((address, port))
                socket.send_fds(theirs, [b"."], [made.fileno()])

        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.inside(hand_over)
            return socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
