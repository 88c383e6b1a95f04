"""The `shm` camera and mirror, with examples/shm/rings.py as the other program."""

import fcntl
import os
import runpy
import struct
import uuid
from pathlib import Path

import numpy as np
import pytest
from conftest import ENGINES, ROOT
from gige import readings, wait_for_problem
from mirror_bench import (
    FLAT,
    PARK,
    assert_keeps_contract,
    assert_ramped_to_park,
    crash,
    feeding,
    write_bench,
)
from running import wait_for
from udp_bench import BOXES, FRAME, GAIN, MATRIX, SLOPES

EXAMPLE = runpy.run_path(str(ROOT / "examples/shm/rings.py"))
LOOP = ("sensor.boxes=boxes.npy", "control.matrix=matrix.npy", f"control.gain={GAIN}")


class Rings:
    def __init__(self, folder):
        self.frames, self.commands = (Path("/dev/shm", f"test-{uuid.uuid4()}") for _ in range(2))
        camera = f"driver = shm\nring = {self.frames}\nwidth = 16\nheight = 8\ntimeout_ms = 600000"
        write_bench(folder, f"driver = shm\nring = {self.commands.name}\ncapacity = 4096", camera)
        np.save(folder / "boxes.npy", BOXES)
        np.save(folder / "matrix.npy", MATRIX / 16)

    def writer(self, width=16):
        return EXAMPLE["FrameWriter"](self.frames.name, width, 8)

    def reader(self):
        return EXAMPLE["CommandReader"](self.commands.name)


@pytest.fixture
def rings(tmp_path):
    made = Rings(tmp_path)
    yield made
    made.frames.unlink(missing_ok=True)
    made.commands.unlink(missing_ok=True)


def show(service, writer, frame=FRAME):
    used = service.status()["frames"]
    writer.write(frame, writer.count + 1)
    wait_for(lambda: service.status()["frames"] > used, "the frame to be used")


def newest(reader):
    return reader.read(reader.count() - 1)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4"])
def test_a_late_writer_closes_the_loop(rings, service, dtype):
    running = service("bench.ini", *LOOP, "control.leak=0", "mirror.max_step=1")
    wait_for_problem(running, "No such file")
    writer, reader = rings.writer(), rings.reader()
    running.ask("open")
    show(running, writer)
    assert newest(reader)[1].tolist() == FLAT.tolist()
    running.ask("close")
    show(running, writer, FRAME.astype(dtype))
    number, command = newest(reader)
    assert number == 2
    np.testing.assert_allclose(command, FLAT - GAIN * MATRIX / 16 @ SLOPES, atol=1e-6)


def test_an_old_ring_gives_its_size_but_not_its_frames(rings, service, tmp_path):
    writer = rings.writer()
    writer.write(FRAME, 0)
    config = (tmp_path / "bench.ini").read_text().replace("width = 16\nheight = 8\n", "")
    running = service(config)
    show(running, writer)
    assert (running.status()["frames"], running.get("camera.width")) == (1, 16)
    assert running.status()["frames_lost"] == 0


@pytest.mark.parametrize("how", ["anew", "in place", "cut short"])
def test_a_restarted_writer_is_followed_with_the_loop_not_closed(rings, service, how):
    writer = rings.writer()
    running = service("bench.ini", *LOOP)
    for _ in range(3):
        show(running, writer)
    running.ask("close")
    if how == "anew":
        writer = rings.writer()
    else:
        fresh = writer.memory[:64] + bytes(len(writer.memory) - 64)
        if how == "cut short":
            os.truncate(rings.frames, 0)
            wait_for_problem(running, "too short")
        with rings.frames.open("r+b") as file:
            file.write(fresh)
        writer.count = 0
    wait_for(lambda: readings(running)["reconnections"] > 0, "the new ring")
    show(running, writer)
    assert "camera was lost" in running.status()["fault"]


def test_no_header_is_trusted(rings, service):
    writer = rings.writer()
    running = service("bench.ini")
    for offset, code, value, words in [
        (32, "Q", 0, "does not fit"),
        (8, "I", 2, "version is 2"),
        (32, "Q", 2**63, "does not fit"),
        (40, "I", 2**32 - 1, "4294967295 x 8, not 16 x 8"),
        (24, "Q", 2**64 - 64, "does not fit"),
        (0, "Q", 1, "not a telemetry ring"),
        (16, "Q", 2**64 - 1, "does not fit"),
    ]:
        (before,) = struct.unpack_from(code, writer.memory, offset)
        struct.pack_into(code, writer.memory, offset, value)
        wait_for_problem(running, words)
        struct.pack_into(code, writer.memory, offset, before)
        wait_for(
            lambda: "problem" not in running.status()["notes"] and readings(running)["connected"]
        )
    show(running, writer)


def test_a_torn_or_malformed_entry_is_never_used(rings, service):
    writer = rings.writer()
    running = service("bench.ini")
    writer.words[8] = writer.count = 1  # counted, but never stamped
    wait_for(lambda: readings(running)["lost_overwritten"] == 1, "the torn entry")
    writer.words[(128 + writer.slot_bytes) // 8] = 2  # stamped, but of format 0
    writer.words[8] = writer.count = 2
    wait_for(lambda: readings(running)["ignored_malformed"] == 1, "the malformed entry")
    show(running, writer)
    assert running.status()["frames"] == 1


def test_one_reader_sees_the_guardian_and_the_next_service(rings, service):
    writer = rings.writer()
    running = service("bench.ini")
    reader = rings.reader()
    running.ask("open")
    while reader.count() == 0 or newest(reader)[1].tolist() != FLAT.tolist():
        show(running, writer)
    crash(running)
    assert_ramped_to_park([reader.read(index)[1] for index in range(reader.count())])
    with rings.commands.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)  # a reader has looked for the writer
        before = reader.count()
        running = service("bench.ini")
        running.ask("park")
    assert reader.count() > before
    running.finish()
    service("bench.ini", "mirror.capacity=8")
    assert struct.unpack_from("I", reader.memory, 12) == (2,) and rings.reader().capacity == 8


def test_the_mirror_replaces_no_other_file(rings, aortc):
    for data in (b"somebody's data", bytes(97 * 4)):
        rings.commands.write_bytes(data)
        assert rings.commands.name in aortc("run", "bench.ini", status=1).stderr
        assert rings.commands.read_bytes() == data
    rings.writer()
    same = aortc("run", "bench.ini", "--set", f"mirror.ring={rings.frames}", status=1)
    assert "another kind" in same.stderr
    assert "/dev/shm" in aortc("check", "bench.ini", "--set", "mirror.ring=a/b", status=2).stderr


def test_a_group_may_read_the_commands(rings, aortc):
    def share_with(group):
        return "bench.ini", "--set", f"mirror.group={group}"

    assert "no group" in aortc("run", *share_with("no such"), status=1).stderr
    aortc("check-driver", *share_with(os.getgid()), "--only", "mirror")
    assert (rings.commands.stat().st_mode & 0o777, rings.commands.stat().st_gid) == (
        0o640,
        os.getgid(),
    )


def test_both_keep_the_contract(rings, aortc):
    writer = rings.writer()
    with feeding(lambda: writer.write(FRAME, writer.count + 1)):
        assert_keeps_contract(aortc, "bench.ini")


def test_a_second_writer_in_the_ring_trips_but_numbers_that_wrap_or_skip_do_not(rings, service):
    writer = rings.writer()
    running = service("bench.ini", *LOOP)
    running.ask("close")

    def state_after(*numbers):
        for number in numbers:
            used = running.status()["frames"]
            writer.write(FRAME, number)
            wait_for(lambda used=used: running.status()["frames"] > used, "the frame to be used")
        return running.status()["state"]

    assert state_after(254, 255, 0, 1, 1, 5, 255, 0, 3) == "closed"
    assert state_after(9000, 4) == "fault"
    assert readings(running)["other_writer"] == 1


def slopes_shown(running, rings, writer, frame):
    """As the command gives them away, with no memory of the frames before."""
    show(running, writer, frame)
    wait_for(lambda: newest(rings.reader())[0] == writer.count, "its command")
    return np.linalg.pinv(-GAIN * MATRIX / 16) @ (newest(rings.reader())[1] - FLAT)


def assert_follows(running, rings, writer):
    """Once round the ring and more, with each slot's spots elsewhere than before."""
    for turn in range(writer.count, writer.count + 12):
        found = slopes_shown(running, rings, writer, np.roll(FRAME, turn % 3, axis=1))
        np.testing.assert_allclose(found[0], SLOPES[0] + turn % 3, atol=1e-3)


@pytest.mark.parametrize("engine", ENGINES)
def test_no_page_of_a_ring_of_the_past_is_read(rings, service, engine):
    writer = rings.writer()
    forgetful = ("control.leak=1", "mirror.min=-1", "mirror.max_step=2", "trip.divergence=off")
    running = service("bench.ini", *LOOP, *forgetful, f"compute.engine={engine}")
    for restarts, how in enumerate(["first", "cut and grown", "anew"]):
        if how == "anew":
            writer = rings.writer()
        if how == "cut and grown":  # the header and the count stay as they are
            whole = writer.memory[:]
            os.truncate(rings.frames, 128)
            with rings.frames.open("r+b") as file:
                file.write(whole)
        if restarts:
            wait_for(lambda n=restarts: readings(running)["reconnections"] >= n, "the new ring")
        running.ask("open")
        show(running, writer)  # which tells the loop of the outage
        if engine == "cuda":
            wait_for(lambda n=restarts: running.log.count("where they lie") > n, "the GPU")
        running.ask("close")
        assert_follows(running, rings, writer)
        running.ask("open")
    maps = Path(f"/proc/{running.status()['pid']}/maps")
    wait_for(lambda: f"{rings.frames} (deleted)" not in maps.read_text(), "the old ring to go")


def test_reported_rows_are_taken_before_the_rest_and_a_fresh_start_withdraws_them(rings, service):
    writer = rings.writer()
    running = service("bench.ini", *LOOP, "mirror.max_step=1")
    running.ask("close")
    pixels = writer.begin(1, FRAME.dtype)

    def withdrawn():
        """Only rows that were taken can be."""
        writer.report(0 if writer.words[writer.slot // 8 + 1] else 4)
        return running.status()["frames_lost"] > 0

    pixels[:] = 999
    wait_for(withdrawn, "rows to be taken and withdrawn")
    pixels = writer.begin(2, FRAME.dtype)
    for row in range(len(FRAME)):
        pixels[row] = FRAME[row]
        writer.report(row + 1)
        assert running.status()["frames"] == 0
    writer.commit()
    wait_for(lambda: rings.reader().count() > 0, "the command")
    number, command = newest(rings.reader())
    assert number == 2
    np.testing.assert_allclose(command, FLAT - GAIN * MATRIX / 16 @ SLOPES, atol=1e-6)


def test_the_mirrors_ring_returns_when_its_name_is_removed(rings, service):
    writer = rings.writer()
    for end in (lambda running: running.finish(), crash):
        running = service("bench.ini")
        attached = rings.reader()
        rings.commands.unlink()
        wait_for(rings.commands.exists, "the name")
        running.ask("open")
        show(running, writer)
        wait_for(lambda old=attached: rings.reader().count() == old.count() > 0, "a command")
        end(running)
        assert not rings.commands.is_symlink()
    assert newest(rings.reader())[1].tolist() == PARK.tolist()
