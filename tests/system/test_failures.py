"""Fails the Nth allocation, open or send, for every N: once, and then from there on.

Calls count once main() has begun. Those of libraries count too, except iniparser's and those of
hwloc's discovery, which crash when one of their own allocations fails.
"""

import gzip
import itertools
import select
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from astropy.io import fits
from conftest import BUILD, FREEZE_MS
from failures import KINDS, Failures
from running import PATIENCE_S, Service, wait_for
from udp_bench import FLAT, FRAME, GAIN, LEAK, MATRIX, PARK, SLOPES, UdpBench, pixel_datagram

pytestmark = pytest.mark.slow

BENCHES = 4  # at once, since a run spends most of its time waiting
MAX_STEP = 0.0625
REFERENCE = np.array([0.25, 0, -0.5, 1])
CAUSES = ["memory", "open files", "input/output", "unavailable", "no space", "busy", "cannot send"]
CAUSES += ["ended with status 0"]  # all that a guardian knows when its ward can send it nothing


def check_message(text):
    """It names the real cause, rather than blaming a sound file or request."""
    assert any(cause in text.lower() for cause in CAUSES), text


class Bench(Failures):
    """A subclass's attempt() gives its result, or None."""

    def __init__(self, folder, plugins, socket_path):
        folder.mkdir()
        super().__init__(folder, plugins)
        self.folder, self.socket_path, self.udp = folder, socket_path, UdpBench(folder, None)
        (folder / "bench.ini").write_text(
            self.udp.config.replace("[mirror]", f"[mirror]\nmax_step = {MAX_STEP}\nramp_ms = 0.01")
            + f"[service]\nsocket = {socket_path}\nfreeze_ms = {FREEZE_MS}\n"
            + "records_mb = 1\npixels_mb = 1\n"
        )
        np.save(folder / "weak.npy", MATRIX / 8)
        np.save(folder / "reference.npy", REFERENCE)
        np.save(folder / "cube.npy", [FRAME] * 3)

    def sweep(self, kind, lasting, numbers):
        """Yields what is wrong after each failure, or ""."""
        self.kind, self.lasting = kind, lasting
        expected = self.attempt()
        for first in numbers:
            self.arm(kind, first, 2**31 - 1 if lasting else first)
            try:
                result, fault = self.attempt(), ""
                assert result in (None, expected)
            except AssertionError as wrong:
                fault = f"{kind} {first} ({self.call}): {str(wrong)!r:.600}"
            if self.call or fault:
                yield fault
            if not self.call:
                return

    def check_ending(self, status, log):
        assert status in ((0, 1, 2) if self.call else (0,)), f"status {status}: {log}"
        if status:
            check_message(log)


class Check(Bench):
    """It has an array in each format; the other stories would only repeat their readers."""

    def __init__(self, folder, *others):
        super().__init__(folder, *others)
        (folder / "flat.txt.gz").write_bytes(gzip.compress(" ".join(map(str, FLAT)).encode()))
        fits.CompImageHDU(FRAME * 0).writeto(folder / "dark.fits")
        np.savetxt(folder / "reference.txt", REFERENCE, encoding="utf-16")
        config = (folder / "bench.ini").read_text().replace("flat.npy", "flat.txt.gz")
        (folder / "bench.ini").write_text(
            config.replace("[sensor]", "[sensor]\ndark = dark.fits\nreference = reference.txt")
        )

    def attempt(self):
        done = self.run("check", "bench.ini")
        self.check_ending(done.returncode, done.stderr)
        # Without the audit, which passes over what it cannot read.
        return None if done.returncode else done.stdout.split("\n\n")[0].strip()


class Replay(Bench):
    def attempt(self):
        out = self.folder / "out.fits"
        out.write_text("last night")
        files = set(self.folder.iterdir())
        done = self.run("replay", "bench.ini", "cube.npy", "--out", out, "--force")
        self.check_ending(done.returncode, done.stderr)
        assert set(self.folder.iterdir()) == files
        if done.returncode:
            assert out.read_bytes() == b"last night"
            return None
        with fits.open(out, memmap=False) as run:
            arrays = [run[name].data.tolist() for name in ("SLOPES", "COMMANDS")]
            return arrays, run["FRAMES"].data["FRAME"].tolist(), run[0].header["CONFIG"]


class Life(Bench):
    """A service from start to end, whose client tries each request twice."""

    def attempt(self):
        command, self.commands = [BUILD / "aortc", "run", "bench.ini"], []
        self.service = Service(command, self.socket_path, self.folder / "log", **self.options)
        try:
            if self.live():
                self.service.wait()
            else:
                assert self.call, self.service.log
        finally:
            self.service.process.terminate()
            status = self.service.wait()
        self.check_commands()
        self.check_ending(status, self.service.log)
        assert not self.socket_path.exists()
        if self.kind == "send":  # the rings are then readable until the loop removes them
            assert "cannot read /dev/shm" not in self.service.log

    def ask(self, command, **fields):
        for _ in range(2):
            try:
                with self.service.connect() as connection:
                    connection.send(command, **fields)
                    if not self.wait_until_readable(connection.socket):
                        return False
                    reply = connection.receive()
            except (OSError, ValueError):
                assert self.call, "no reply"
                continue
            if reply["ok"]:
                return True
            if "stopping" not in reply["error"]:
                check_message(reply["error"])
        return False

    def wait_until_readable(self, source):
        """Gives up on a service that can no longer take a connection or send."""

        def outcome():
            if select.select([source], [], [], 0.01)[0]:
                return "readable"
            return self.lasting and self.call

        return wait_for(outcome, "an answer") == "readable"

    def follows_frames(self):
        """A failed send ends the correction, which must be right until then."""
        correction = np.zeros(len(FLAT))
        for number in range(1, 4):
            self.udp.mirror.sendto(pixel_datagram(number, FRAME), self.udp.camera_address)
            if not self.wait_until_readable(self.udp.mirror):
                return False
            self.commands += self.udp.drain()
            if self.call.startswith("sendmsg"):
                return False
            correction = (1 - LEAK) * correction - GAIN / 8 * MATRIX @ (SLOPES - REFERENCE)
            np.testing.assert_allclose(self.commands[-1].values, PARK + correction, atol=1e-6)
        return True

    def live(self):
        process = self.service.process
        wait_for(
            lambda: process.poll() is not None or "listening at" in self.service.log, "a start"
        )
        return (
            process.poll() is None
            and self.ask("set", key="control.matrix", value=f"{self.folder}/weak.npy")
            and self.ask("set", key="sensor.reference", value=f"{self.folder}/reference.npy")
            and self.ask("set", key="mirror.flat", value=f"{self.folder}/park.npy")
            and self.ask("close")
            and self.follows_frames()
            and self.ask("stop")
        )

    def check_commands(self):
        if self.lasting and self.kind == "send" and "NOT parked" in self.service.log:
            park = [BUILD / "aortc", "park", "bench.ini"]
            subprocess.run(park, cwd=self.folder, check=True, timeout=PATIENCE_S)
        values = np.array([PARK] + [each.values for each in self.commands + self.udp.drain()])
        assert np.abs(values).max() <= 2
        assert np.abs(np.diff(values, axis=0)).max(initial=0) <= MAX_STEP, values
        assert np.array_equal(values[-1], PARK), f"not parked: {self.service.log}"


@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize(
    ("story", "kind"),
    [(Check, "allocation"), (Check, "open"), *itertools.product([Replay, Life], KINDS)],
)
def test_every_call(tmp_path, plugins, socket_path, story, kind, lasting):
    def share(index):
        with benches[index].udp.mirror:
            return list(benches[index].sweep(kind, lasting, itertools.count(1 + index, BENCHES)))

    names = [str(index) for index in range(BENCHES)]
    benches = [story(tmp_path / name, plugins, socket_path.with_name(name)) for name in names]
    with ThreadPoolExecutor(BENCHES) as pool:
        faults = list(itertools.chain(*pool.map(share, range(BENCHES))))
    print(len(faults), "calls")
    assert faults and not any(faults), "\n".join(filter(None, faults))
