"""Two cameras and two mirrors on UDP, one frame at a time."""

import os
import shutil
import signal
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from guarded import QUICK_TO_FREEZE
from numpy.testing import assert_allclose, assert_array_equal
from running import PATIENCE_S, wait_for
from udp_bench import BOXES, FLAT, FRAME, PARK, SLOPES, bound_socket, save_arrays

SMALL = np.zeros((4, 6), "u1")
SMALL[3, 2] = 255
ALL_SLOPES = np.r_[SLOPES, -0.5, 1.5]
MATRIX = np.random.default_rng(1).uniform(-0.01, 0.01, (5, 6))
STAGE_PARK = np.array([3.0, 7.0])
STAGE_FLAT = np.array([5.0, 5.0])
STEPS = {"dm": 0.0625, "stage": 0.5}

CONFIG = """\
[camera.big]
{big}
width = 16
height = 8
timeout_ms = 600000
[camera.small]
driver = udp
listen = 127.0.0.1:{small}
width = 6
height = 4
timeout_ms = 600000
[sensor.big]
boxes = boxes.npy
[sensor.small]
boxes = small.npy
[control]
matrix = joined.npy
gain = 0.5
leak = 0
[mirror.dm]
{dm}
actuators = 3
min = -2
max = 2
max_step = 0.0625
flat = flat.npy
park = park.npy
[mirror.stage]
driver = udp
address = 127.0.0.1:{stage}
actuators = 2
min = 2
max = 8
max_step = 0.5
flat = stage_flat.npy
park = stage_park.npy
[compute]
engine = cpu
"""


def free_port():
    with bound_socket() as free:
        return free.getsockname()[1]


class Bench:
    def __init__(self, start_service):
        self.start_service, self.service = start_service, None
        self.mirrors = {"dm": bound_socket(), "stage": bound_socket()}
        self.ports = {"big": free_port(), "small": free_port()}
        self.ports |= {name: link.getsockname()[1] for name, link in self.mirrors.items()}
        self.number = self.read = 0
        self.write()

    def write(self, **drivers):
        big = f"driver = udp\nlisten = 127.0.0.1:{self.ports['big']}"
        dm = f"driver = udp\naddress = 127.0.0.1:{self.ports['dm']}"
        Path("bench.ini").write_text(CONFIG.format(**self.ports | {"big": big, "dm": dm} | drivers))

    def start(self, *overrides):
        self.service = self.start_service("bench.ini", *overrides)
        return self.service

    def send(self, camera, number):
        pixels = FRAME if camera == "big" else SMALL
        header = struct.pack("<4sHHQII", b"AOPX", 1, pixels.itemsize, number, 0, pixels.nbytes)
        self.mirrors["dm"].sendto(header + pixels.tobytes(), ("127.0.0.1", self.ports[camera]))

    def show(self):
        used = self.service.status()["frames"]
        self.number += 1
        self.send("small", self.number)
        self.send("big", self.number)
        wait_for(lambda: self.service.status()["frames"] > used, "the frame to be used")

    def received(self, mirror):
        """The commands that have arrived."""
        if mirror == "dm" and Path("commands").exists():
            shapes = np.fromfile("commands", "<f4").reshape(-1, 3)[self.read :]
            self.read += len(shapes)
            return list(shapes)
        link, shapes = self.mirrors[mirror], []
        link.setblocking(False)
        try:
            while True:
                shapes.append(np.frombuffer(link.recv(65536), "<f4", offset=32))
        except BlockingIOError:
            return shapes

    def flatten(self):
        """With frames, or by the clock where a camera has none."""
        self.service.ask("open")
        ramps = {"dm": [PARK], "stage": [STAGE_PARK]}

        def arrived():
            for name, ramp in ramps.items():
                ramp += self.received(name)
            return np.array_equal(np.r_[ramps["dm"][-1], ramps["stage"][-1]], [*FLAT, *STAGE_FLAT])

        wait_for(arrived, "the flats")
        for name, ramp in ramps.items():
            assert np.abs(np.diff(ramp, axis=0)).max() == STEPS[name]

    def check_parked(self, mirror):
        flat, park = (FLAT, PARK) if mirror == "dm" else (STAGE_FLAT, STAGE_PARK)
        ramp = [flat, *self.received(mirror)]
        assert np.abs(np.diff(ramp, axis=0)).max() <= STEPS[mirror]
        assert_array_equal(ramp[-1], park)

    def camera(self, name):
        return next(each for each in self.service.status()["cameras"] if each["name"] == name)


@pytest.fixture
def bench(tmp_path, service, plugins, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_arrays(tmp_path)
    arrays = {"small": [[0, 0, 6, 4]], "joined": MATRIX}
    for name, array in (arrays | {"stage_flat": STAGE_FLAT, "stage_park": STAGE_PARK}).items():
        np.save(f"{name}.npy", array)
    shutil.copy(plugins / "moody_devices.so", tmp_path)
    made = Bench(service)
    with made.mirrors["dm"], made.mirrors["stage"]:
        yield made
        if made.service:
            made.service.finish()


@pytest.fixture
def moody(bench):
    """The same with a first mirror that can be made to fail."""
    bench.write(dm="driver = ./moody_devices.so")
    Path("commands").touch()
    return bench


def test_slopes_and_commands_are_joined_in_the_order_of_the_sections(bench):
    service = bench.start()
    bench.flatten()
    service.ask("close")
    for _ in range(3):
        bench.show()
    commands = np.hstack([bench.received("dm"), bench.received("stage")])
    expected = np.r_[FLAT, STAGE_FLAT] - np.outer([1, 2, 3], 0.5 * MATRIX @ ALL_SLOPES)
    assert_allclose(commands, expected, atol=1e-5)
    assert [bench.camera(name)["pixels_saturated"] for name in ("big", "small")] == [0, 3]
    assert service.status()["pixels_saturated"] == 3


@pytest.mark.parametrize("law", ["integrator", "modal", "iir", "pol"])
def test_one_sensor_takes_new_boxes_while_offloading_under_each_law(bench, law):
    arrays = {"modes": np.eye(5), "seen": np.linalg.pinv(MATRIX), "zero": SLOPES / 2}
    for name, array in (arrays | {"other": [[1, 2, 2, 2]]}).items():
        np.save(f"{name}.npy", array)
    keys = ["control.modes=modes.npy", "control.interaction=seen.npy", "control.delay=1"]
    keys += ["sensor.big.reference=zero.npy", "mirror.dm.offload_to=stage"]
    service = bench.start(f"control.law={law}", *keys)
    bench.flatten()
    bench.show()
    bench.send("big", 2)  # it waits for its partner through the change
    service.set("sensor.small.boxes", Path("other.npy").resolve())
    assert "nothing is offloaded" in service.status()["warnings"][0]
    assert "no control matrix" in service.ask("close", ok=False)["error"]
    service.set("control.matrix", Path("joined.npy").resolve())
    service.set("control.interaction", Path("seen.npy").resolve())
    service.ask("close")
    bench.send("small", 2)
    wait_for(lambda: service.status()["frames"] == 2, "the frame that waited")
    command = np.r_[bench.received("dm")[-1], bench.received("stage")[-1]]
    expected = np.r_[FLAT, STAGE_FLAT] - 0.5 * MATRIX @ np.r_[SLOPES / 2, 0.5, 0.5]
    assert_allclose(command, expected, atol=1e-5)
    service.ask("park")
    assert_array_equal(bench.received("dm")[-1], PARK)
    assert stage_parked(bench)


def test_a_frame_waits_for_a_late_camera_and_is_dropped_for_a_lost_one(bench):
    service = bench.start()
    bench.show()
    for number in (2, 3, 4):
        bench.send("big", number)
    wait_for(lambda: bench.camera("big")["frames"] == 4, "the first camera's frames")
    assert service.status()["frames"] == 1
    bench.send("small", 2)
    wait_for(lambda: service.status()["frames"] == 2, "the late frame")
    bench.send("small", 4)
    wait_for(lambda: service.status()["frames"] == 3, "the frame after the lost one")
    assert service.status()["frames_lost"] == 1
    counts = [
        (each["frames_lost"], each["frames_unmatched"]) for each in service.status()["cameras"]
    ]
    assert counts == [(0, 1), (1, 0)]


def test_cameras_need_not_count_alike(bench):
    service = bench.start()
    for number in (1, 2, 3):
        bench.send("big", number)
        bench.send("small", 5000 + number)
        wait_for(lambda number=number: service.status()["frames"] == number, "a frame")
    assert bench.camera("small")["number_offset"] == 5000


def test_a_silent_camera_is_named_and_both_mirrors_are_parked(bench, aortc):
    service = bench.start()
    bench.show()
    bench.flatten()
    bench.send("big", 2)
    wait_for(lambda: bench.camera("big")["frames"] == 2, "a frame")
    service.set("camera.small.timeout_ms", 50)
    service.ask("close")
    fault = wait_for(lambda: service.status()["fault"], "a fault")
    assert fault.startswith("[camera.small]: the camera sent no whole frame for 50 ms")
    assert "2 frames, 0 lost, 0 unmatched" in aortc("ctl", "status").stdout
    service.ask("park")
    bench.check_parked("dm")
    bench.check_parked("stage")


def test_a_frozen_reader_is_seen_by_the_guardian(bench):
    bench.write(big="driver = ./moody_devices.so")
    service = bench.start(QUICK_TO_FREEZE)
    bench.flatten()
    Path("hang-read").touch()
    assert service.wait() == 1
    assert "the thread that reads [camera.big] stood still" in service.log
    bench.check_parked("dm")
    bench.check_parked("stage")


def test_one_failing_mirror_trips_the_other_parks_and_reset_reopens(moody):
    service = moody.start()
    moody.flatten()
    Path("break-handle").touch()
    moody.show()
    assert service.status()["fault"].startswith("[mirror.dm]: the mirror driver could not send")
    Path("refuse-open").touch()
    assert "[mirror.dm] stays closed" in service.ask("reset", ok=False)["error"]
    assert service.status()["state"] == "fault"
    Path("refuse-open").unlink()
    assert moody.received("dm") == []
    wait_for(lambda: stage_parked(moody), "the stage to park")
    assert service.ask("reset")["state"] == "parked"
    moody.check_parked("dm")
    assert moody.received("stage") == []
    moody.flatten()


def stage_parked(bench):
    shapes = bench.received("stage")
    return bool(shapes) and np.array_equal(shapes[-1], STAGE_PARK)


def test_the_guardian_parks_one_mirror_while_the_other_hangs(moody):
    service = moody.start()
    moody.show()
    moody.flatten()
    Path("hang-open").touch()
    os.kill(service.status()["pid"], signal.SIGKILL)
    wait_for(lambda: stage_parked(moody), "the stage to park")
    assert moody.received("dm") == []
    Path("hang-open").unlink()
    assert service.wait() == 1
    assert "[mirror.dm]: the mirror is parked; [mirror.stage]: the mirror is parked" in service.log
    moody.check_parked("dm")
    (trip,) = Path("trips").glob("*.fits")
    assert fits.getheader(trip)["MIR2FRST"] == 3


def test_park_covers_every_mirror_that_was_left_driven(bench, aortc):
    service = bench.start()
    bench.flatten()
    service.kill_both()
    aortc("park", "bench.ini")
    bench.check_parked("dm")
    bench.check_parked("stage")


def test_each_mirror_has_its_own_lock(bench, aortc, socket_path):
    bench.start()
    bench.ports |= {"big": free_port(), "small": free_port()}
    bench.write(dm="driver = null")
    done = aortc("run", "bench.ini", "--set", f"service.socket={socket_path}2", status=1)
    assert "mirror.stage.driver: another service owns this mirror" in done.stderr


def test_a_recording_says_what_is_whose_and_replays(bench, aortc):
    bench.start()
    with ThreadPoolExecutor() as pool:
        recorder = pool.submit(aortc, "record", "--frames", 3, "--pixels", "--out", "r.fits")
        wait_for(lambda: bench.show() or recorder.done(), "the recording")
        recorder.result(PATIENCE_S)
    aortc("replay", "bench.ini", "r.fits", "--out", "again.fits")
    cards = {"NCAMERAS": 2, "CAM2NAME": "small", "CAM2X": 16, "CAM2W": 6, "CAM2H": 4}
    cards |= {"SEN2CAM": "small", "SEN2FRST": 2 * len(BOXES), "MIR2NAME": "stage", "MIR2NUM": 2}
    for name in ("r.fits", "again.fits"):
        assert {card: fits.getheader(name)[card] for card in cards} == cards
        assert_allclose(fits.getdata(name, "SLOPES"), [ALL_SLOPES] * 3, atol=1e-6)
    joined = np.hstack([FRAME, np.vstack([SMALL, 0 * SMALL])])
    assert_array_equal(fits.getdata("r.fits", "PIXELS")[0], joined)
    first = np.r_[FLAT, STAGE_FLAT] - 0.5 * MATRIX @ ALL_SLOPES
    assert_allclose(fits.getdata("again.fits", "COMMANDS")[0], first, atol=1e-5)
    done = aortc("replay", "bench.ini", "frame.npy", "--out", "no.fits", status=2)
    assert "the frames are 16 x 8, but the cameras of bench.ini make 22 x 8" in done.stderr


@pytest.mark.parametrize("law", ["integrator", "iir"])
def test_offloading_by_a_matrix_follows_its_formula_and_never_winds_up(bench, aortc, law):
    transfer = np.array([[2.0, 0, 1], [0, -1, 1]])
    np.save("transfer.npy", transfer)
    np.save("dm_only.npy", MATRIX * [[1], [1], [1], [0], [0]])
    np.save("frames.npy", [np.hstack([FRAME, np.vstack([SMALL, 0 * SMALL])])] * 60)
    keys = [f"control.law={law}", "control.matrix=dm_only.npy", "mirror.dm.offload_to=stage"]
    keys += ["mirror.dm.offload_matrix=transfer.npy", "mirror.dm.offload_rate=0.25"]

    def replay(*more):
        sets = [word for key in (*keys, *more) for word in ("--set", key)]
        aortc("replay", "bench.ini", "frames.npy", "--out", "r.fits", *sets)
        return fits.getdata("r.fits", "COMMANDS") - np.r_[FLAT, STAGE_FLAT]

    correction, expected = np.zeros(5), []
    for _ in range(60):
        correction[:3] -= 0.5 * MATRIX[:3] @ ALL_SLOPES
        expected.append(correction.copy())
        moved = 0.25 * transfer @ correction[:3]
        correction += np.r_[-np.linalg.pinv(transfer) @ moved, moved]
    assert_allclose(replay(), expected, atol=1e-3)

    # What the receiver cannot take stays with the giver, but for one frame's step.
    limited = replay(
        "mirror.stage.min=4.99", "mirror.stage.max=5.01", "mirror.stage.park=stage_flat.npy"
    )
    whole = transfer @ (-0.5 * 60 * MATRIX[:3] @ ALL_SLOPES)
    assert np.all(np.abs(limited[-1, 3:]) > 0.0099)
    assert np.all(transfer @ limited[-1, :3] / whole > 0.7)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (["mirror.stage.max=6"], "mirror.stage.park: "),
        (["mirror.stage.disabled=2"], "mirror.stage.disabled: there is no actuator 2"),
        (["mirror.stage.max_difference=1"], "needs mirror.stage.map"),
        (["camera.small.width=4090"], "side by side the cameras are 4106 pixels wide"),
        (["mirror.dm.offload_to=woofer"], "there is no such mirror"),
        (["mirror.dm.offload_to=stage", "mirror.stage.offload_to=dm"], "comes back"),
        (["mirror.dm.offload_rate=0.1"], "no effect without offload_to"),
        (["mirror.dm.offload_to=stage", "mirror.dm.offload_matrix=flat.npy"], "has 1 rows"),
    ],
)
def test_check_names_the_section_at_fault(bench, aortc, keys, words):
    sets = [word for key in keys for word in ("--set", key)]
    assert words in aortc("check", "bench.ini", *sets, status=2).stderr
