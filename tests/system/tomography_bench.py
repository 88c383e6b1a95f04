"""The service on the outside bench `tomography`: layers, several stars, lasers and mirrors.

    with TomographyBench(folder, outside("tomography").scenario("stars")) as bench:
        bench.calibrate()
        bench.begin()
        bench.aortc("calibrate", "control", "--method", "minimum-variance")
        bench.close()
        print(bench.measure(2000, settle=300))

As on the bench of night_bench.py, frames are made only within its methods.
"""

import collections
import contextlib
import os
import tempfile
from pathlib import Path

import numpy as np
from conftest import BUILD, FREEZE_MS
from night_bench import DELAY, NightBench, outside
from ports import free_ports
from running import Service, settings
from threadpoolctl import threadpool_limits


class TomographyBench(NightBench):
    """`sky` is tomography.py's bench. The INI file holds only what a user would have to say."""

    def __init__(self, folder, sky, *overrides, directions=((0, 0),)):
        super().__init__(folder, None, *overrides, facts=())
        self.sky, self.directions, self.log = sky, directions, []

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(threadpool_limits(1))
            ports = free_ports(len(self.sky.stars)), free_ports(len(self.sky.mirrors))
            self._link = outside("tomography").Link(self.sky, *ports)
            for each in self._link._sockets:
                stack.enter_context(each)
            self.sky.turbulence = False
            self._in_flight = collections.deque([np.zeros(self.sky.actuators)] * DELAY)
            sockets = stack.enter_context(tempfile.TemporaryDirectory(prefix="aortc-", dir="/tmp"))
            self._start(Path(sockets) / "aortc.sock")
            stack.callback(self.service.finish)
            self.service.wait_until_ready()
            self._endings = stack.pop_all()
        return self

    def _describe(self):
        text = self._link.ini().replace("timeout_ms = 10000", "timeout_ms = 600000")
        for k, star in enumerate(self.sky.stars):
            keys = f"pixel_arcsec = {star.scale}\n"
            keys += f"x_arcsec = {star.angle[0]}\ny_arcsec = {star.angle[1]}\n"
            keys += f"height_m = {star.height}\n" if np.isfinite(star.height) else ""
            text = text.replace(f"[sensor.s{k}]\n", f"[sensor.s{k}]\n{keys}")
        for k, mirror in enumerate(self.sky.mirrors):
            text = text.replace(f"[mirror.m{k}]\n", f"[mirror.m{k}]\nheight_m = {mirror.height}\n")
        if len(self.directions) > 1:
            np.savetxt(self.folder / "field.txt", self.directions)
            text += "[target]\ndirections = field.txt\n"
        text += f"[telescope]\ndiameter_m = 8\n[control]\nframe_rate = {self.sky.rate}\n"
        return text + f"[service]\nfreeze_ms = {FREEZE_MS}\n[compute]\nengine = cpu\n"

    def _start(self, socket):
        (self.folder / "bench.ini").write_text(self._describe())
        environment = dict(os.environ, AORTC_SOCKET=str(socket), OPENBLAS_NUM_THREADS="1")
        self._place = dict(cwd=self.folder, env=environment)
        command = [BUILD / "aortc", "run", "bench.ini", *settings(*self.overrides)]
        self.service = Service(command, socket, self.folder / "service.log", **self._place)

    def calibrate(self, *options):
        self.sky.shutter = True
        self.aortc("calibrate", "dark", "--frames", 50)
        self.sky.shutter = False
        self.run(2)
        done = self.aortc("calibrate", "all", *options)
        self.aortc("ctl", "open")
        return done

    def begin(self):
        """The night starts at time 0, in open loop."""
        self.aortc("ctl", "open")
        self.sky.rewind()
        self.sky.turbulence = True
        self.run(100)

    def close(self):
        self.service.ask("close")
        self._driven = True

    def give_layers(self, winds=False):
        rows = [(each.height, each.fraction, *each.wind) for each in self.sky.layers]
        np.savetxt(self.folder / "layers.txt", np.array(rows)[:, : 4 if winds else 2])
        self.service.set("atmosphere.layers", self.folder / "layers.txt")

    def measure(self, frames, settle=0):
        """The residual's variance in nm^2, as the mean over the directions."""
        self.run(settle)
        total = 0
        for _ in range(frames):
            self.run(1)
            total += np.mean([self.sky.residual(each).var() for each in self.directions])
        return total / frames

    def _frame(self):
        link = self._link
        self.number += 1
        self.sky.step()
        images = self.sky.frames(self._in_flight.popleft())
        for port, image in zip(link.camera_ports, images, strict=True):
            outside("link").send_frame(link._sockets[0], port, self.number, image, chunk=8192)
        while not self._answered(link) and self._is_driven():
            pass
        self._in_flight.append(np.concatenate(link.commands))

    def _answered(self, link):
        link._driven = self._driven
        answered = all([link._receive(k, self.number) for k in range(len(link.commands))])
        self._driven |= answered
        return answered
