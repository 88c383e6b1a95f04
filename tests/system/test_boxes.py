"""New boxes in the running service: what is rebuilt, what carries over, and what can go wrong."""

import os
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from conftest import BUILD, ENGINES
from failures import PLAN, SPARED, Failures
from guarded import LIMITED, QUICK_TO_FREEZE, check_parked, check_ramp, drive
from numpy.testing import assert_allclose
from running import PATIENCE_S, suspend, wait_for
from udp_bench import BOXES, FLAT, FRAME, GAIN, MATRIX, PARK, SLOPES

SMALL = ("service.records_mb=1", "service.pixels_mb=1")
ONE_BOX = np.array([[9, 3, 4, 4]])
ONE_SLOPES = np.array([-0.5, 0.5])
ONE_MATRIX = np.array([[1, 0], [0, 0.5], [0.25, -0.25]])


@pytest.fixture
def files(tmp_path):
    """Saves an array, and gives its path."""

    def save(name, array):
        np.save(tmp_path / f"{name}.npy", array)
        return tmp_path / f"{name}.npy"

    return save


@pytest.mark.parametrize("engine", ENGINES)
def test_the_loop_closes_on_new_boxes(udp_bench, files, engine):
    reference, dark = files("reference", SLOPES / 2), files("dark", FRAME * 0)
    service = udp_bench.start(
        f"sensor.reference={reference}", f"sensor.dark={dark}", f"compute.engine={engine}", *SMALL
    )
    service.ask("open")
    udp_bench.step()
    before = service.status()
    service.set("sensor.boxes", files("one", ONE_BOX))
    after = service.status()
    assert (after["state"], after["slopes"], after["engine"]) == ("open", 2, engine)
    assert after["geometry"] != before["geometry"]
    assert after["generation"] > before["generation"]
    for kept in ("frames", "commands", "frames_lost", "pid", "rings"):
        assert after[kept] == before[kept]
    assert service.ask("geometry")["sensors"][0]["boxes"] == ONE_BOX.tolist()
    assert service.get("sensor.dark") == str(dark)
    for key in ("sensor.reference", "control.matrix"):
        assert service.get(key) is None
        assert f"{key} was for the old boxes" in service.log
    assert "control.matrix" in service.ask("close", ok=False)["error"]
    service.set("control.matrix", files("small", ONE_MATRIX))
    service.ask("close")
    assert_allclose(udp_bench.step(), FLAT - GAIN * ONE_MATRIX @ ONE_SLOPES, atol=1e-6)


def test_a_service_starts_with_no_boxes(udp_bench, files, aortc):
    service = udp_bench.start("sensor.boxes=", "control.matrix=", *SMALL)
    udp_bench.show()
    assert "no boxes" in aortc("ctl", "status").stdout
    aortc("ctl", "set", "sensor.boxes", "boxes.npy")
    udp_bench.show()
    assert (service.status()["state"], udp_bench.drain()) == ("idle", [])
    aortc("ctl", "set", "control.matrix", "matrix.npy")
    service.ask("close")
    assert_allclose(udp_bench.step(), FLAT - GAIN * MATRIX @ SLOPES, atol=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_pyramid_starts_with_no_pupils(udp_bench, files, engine):
    keys = ("sensor.type=pyramid", "sensor.boxes=", "control.matrix=", f"compute.engine={engine}")
    service = udp_bench.start(*keys, *SMALL)
    service.ask("open")
    udp_bench.step()
    lit_only_at_first = [[x, y, 1, 1] for x, y in [(4, 2), (12, 2), (4, 6), (12, 6)]]
    service.set("sensor.boxes", files("pupils", np.array(lit_only_at_first)))
    service.set("control.matrix", files("small", ONE_MATRIX))
    service.ask("close")
    assert_allclose(udp_bench.step(), FLAT - GAIN * ONE_MATRIX @ [-1, -1], atol=1e-6)


def test_boxes_stay_while_the_loop_is_closed_or_the_file_is_bad(udp_bench, files):
    service = udp_bench.start(*SMALL)
    geometry = service.status()["geometry"]
    for request, words in [("close", "is closed"), ("hold", "is on hold")]:
        service.ask(request)
        reply = service.set("sensor.boxes", files("one", ONE_BOX), ok=False)
        assert reply["status"] == 1 and words in reply["error"]
    service.ask("open")
    reply = service.set("sensor.boxes", files("outside", ONE_BOX * 2), ok=False)
    assert reply["status"] == 2 and "reaches outside" in reply["error"]
    service.set("sensor.boxes", files("same", BOXES))
    assert service.status()["geometry"] == geometry
    service.ask("close")
    assert_allclose(udp_bench.step(), FLAT - GAIN * MATRIX @ SLOPES, atol=1e-6)


def test_a_ramp_goes_on_to_the_same_offsets_and_poke(udp_bench, files):
    service = udp_bench.start(LIMITED, *SMALL)
    offset, poke = np.array([0.25, 0, -0.125]), [0, 0.125, 0.5]
    service.set("offset.ncpa", files("ncpa", offset))
    with service.connect() as poker:
        poker.ask("poke", values=poke)
        service.ask("open")
        for index in range(16):
            udp_bench.show()
            if index % 4 == 1:
                service.set("sensor.boxes", files("next", np.array([[index // 4, 0, 8, 8]])))
        commands = udp_bench.drain()
    check_ramp([command.values for command in commands], PARK, FLAT + offset + poke)
    assert (np.diff([command.count for command in commands]) == 1).all()
    service.ask("stop")
    check_parked(udp_bench, commands[-1])


def test_a_frame_that_was_begun_is_finished(udp_bench, files):
    service = udp_bench.start(*SMALL)
    pixels, half = FRAME.tobytes(), FRAME.nbytes // 2

    def send(offset):
        header = struct.pack("<4sHHQII", b"AOPX", 1, 2, 1, offset, len(pixels))
        udp_bench.mirror.sendto(header + pixels[offset : offset + half], udp_bench.camera_address)

    send(0)
    wait_for(lambda: service.status()["readings"]["datagrams_used"] == 1, "the first half")
    service.set("sensor.boxes", files("swapped", BOXES[::-1]))
    service.set("control.matrix", files("matrix", MATRIX))
    service.ask("close")
    send(half)
    while (command := udp_bench.receive()).frame != 1:
        pass
    assert_allclose(command.values, FLAT - GAIN * MATRIX @ SLOPES[[1, 0, 3, 2]], atol=1e-6)


def test_a_fault_stays_latched_and_each_trip_is_saved_once(udp_bench, files, tmp_path):
    service = udp_bench.start("camera.timeout_ms=50", *SMALL)

    def trip():
        udp_bench.show()
        service.ask("close")
        wait_for(lambda: service.status()["fault"], "the silent camera to trip")
        service.ask("park")

    trip()
    fault = service.status()["fault"]
    service.set("sensor.boxes", files("one", ONE_BOX))
    assert [service.status()[name] for name in ("state", "fault", "trips")] == ["fault", fault, 1]
    service.ask("open", ok=False)
    service.ask("reset")
    service.set("control.matrix", files("small", ONE_MATRIX))
    trip()
    service.ask("stop")
    assert service.wait() == 0
    slopes = [fits.getdata(path, "SLOPES").shape[1] for path in (tmp_path / "trips").iterdir()]
    assert sorted(slopes) == [2, 4]


def test_a_recording_ends_with_the_old_boxes(udp_bench, files, tmp_path):
    service = udp_bench.start(*SMALL)
    command = [BUILD / "aortc", "record", "--frames", "1000000", "--out", "run.fits"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as recorder:
        tasks = Path(f"/proc/{recorder.pid}/task")  # it starts its writer just before it reads
        wait_for(lambda: any("aortc-" in name.read_text() for name in tasks.glob("*/comm")))
        for _ in range(20):
            udp_bench.show()
        service.set("sensor.boxes", files("one", ONE_BOX))
        log = recorder.communicate(timeout=PATIENCE_S)[1]
    assert recorder.returncode == 1 and "boxes" in log
    if "nothing was recorded" not in log:
        assert (fits.getdata(tmp_path / "run.fits", "SLOPES") == SLOPES).all()


def test_other_clients_go_on(udp_bench, files):
    service = udp_bench.start(*SMALL)
    service.ask("open")
    tables = [files("one", ONE_BOX), files("two", BOXES)]
    changes = [("control.gain", 0.25), ("sensor.dark", files("dark", FRAME * 0))]
    changes += [("offset.a", files("a", FLAT)), ("sensor.reference", files("reference", SLOPES))]

    def swap():
        for index in range(6):
            service.set("sensor.boxes", tables[index % 2])

    def meddle(key, value):
        with service.connect() as client:
            while not swapping.done():
                udp_bench.send_frame()
                client.send("set", key=key, value=str(value))
                reply = client.receive()
                assert reply["ok"] or key == "sensor.reference", reply
                status = client.ask("status")
                assert status["slopes"] == 2 * status["sensors"][0]["boxes"]
                time.sleep(0.005)

    with ThreadPoolExecutor(5) as pool:
        swapping = pool.submit(swap)
        for each in [swapping, *(pool.submit(meddle, *change) for change in changes)]:
            each.result()
    service.set("control.gain", 0.25)
    assert (service.status()["slopes"], service.get("control.gain")) == (4, 0.25)


def stall(udp_bench, files, plugins, tmp_path, *overrides):
    """Gives a service that is stuck in a change of boxes, its client, and the last command."""
    environment = os.environ | {"LD_PRELOAD": str(plugins / "stalled_rings.so")}
    service, _ = drive(udp_bench, QUICK_TO_FREEZE, *SMALL, *overrides, env=environment)
    service.ask("open")
    udp_bench.show()
    (tmp_path / "stall").touch()
    client = service.connect()
    client.send("set", key="sensor.boxes", value=str(files("one", ONE_BOX)))
    wait_for(lambda: "stalled in" in service.log, "the stall")
    return service, client, udp_bench.drain()[-1]


@pytest.mark.slow
def test_a_long_pause_is_no_freeze_and_the_guardian_then_watches_again(
    udp_bench, files, plugins, tmp_path
):
    service, client, last = stall(udp_bench, files, plugins, tmp_path)
    with client:
        time.sleep(2.5)  # beyond service.freeze_ms
        (tmp_path / "stall").unlink()
        assert client.receive()["ok"]
    suspend(service.status()["pid"])
    assert service.wait() == 1 and "service.freeze_ms" in service.log
    check_parked(udp_bench, last)


@pytest.mark.slow
def test_the_guardian_parks_when_the_pause_never_ends(udp_bench, files, plugins, tmp_path):
    service, client, last = stall(udp_bench, files, plugins, tmp_path, "service.start_s=4")
    with client:
        assert service.wait() == 1 and "service.start_s" in service.log
    check_parked(udp_bench, last)


def arm(failures, first, last):
    """In place, since the running service has the plan mapped."""
    with open(failures.plan, "r+b") as plan:
        plan.write(PLAN.pack(0, first, last, 0, 0, SPARED, b""))


def try_one_box(service, failures, path, first, last):
    with service.connect() as client:
        client.ask("open")
        arm(failures, first, last)
        client.send("set", key="sensor.boxes", value=str(path))
        reply = client.replies.readline()
    call = failures.call
    arm(failures, 0, 0)
    return call, reply.decode()


def sweep(service, failures, folder):
    """Fails each allocation of a change in turn, and yields those that undo a rebuild."""
    for number in range(1, 2000):
        call, reply = try_one_box(service, failures, folder / "one.npy", number, number)
        if not call:
            return
        if "the old boxes stay in use" in reply:
            yield number
        elif service.status()["slopes"] == 2:
            service.set("sensor.boxes", folder / "boxes.npy")
            service.set("control.matrix", folder / "matrix.npy")


@pytest.mark.slow
def test_any_failed_allocation_leaves_the_old_boxes_or_the_new(udp_bench, files, plugins, tmp_path):
    failures, went_back = Failures(tmp_path, plugins), 0
    files("one", ONE_BOX)
    service = udp_bench.start(*SMALL, env=failures.options["env"])
    for _ in sweep(service, failures, tmp_path):
        went_back += 1
        service.ask("close")
        assert_allclose(udp_bench.step(), FLAT - GAIN * MATRIX @ SLOPES, atol=1e-6)
    assert went_back > 10


@pytest.mark.slow
def test_the_guardian_parks_when_no_engine_can_be_made(udp_bench, files, plugins, tmp_path):
    failures, one = Failures(tmp_path, plugins), files("one", ONE_BOX)
    service, last = drive(udp_bench, *SMALL, env=failures.options["env"])
    number = next(sweep(service, failures, tmp_path))
    try_one_box(service, failures, one, number + 5, 2**31 - 1)
    assert service.wait() == 1 and "the old boxes failed too" in service.log
    check_parked(udp_bench, last)


@pytest.mark.slow
def test_a_large_matrix_is_read_again_for_the_old_boxes(service, files, plugins, tmp_path):
    failures, one = Failures(tmp_path, plugins), files("one", ONE_BOX)
    boxes = files("boxes", [[3 * x, 3 * y, 3, 3] for x in range(24) for y in range(24)])
    matrix = files("matrix", np.zeros((1000, 1152), "f4"))
    running = service(
        "[camera]\ndriver=sim\nframe_rate=20\ntimeout_ms=600000\n[mirror]\nactuators=1000\n"
        "[compute]\nengine=cpu\n[supervisor]\ntasks=none",
        f"sensor.boxes={boxes}",
        f"control.matrix={matrix}",
        *SMALL,
        env=failures.options["env"],
    )
    number = next(sweep(running, failures, tmp_path)) + 5
    assert running.get("control.matrix") == str(matrix)
    running.ask("close")
    matrix.unlink()
    assert "the old boxes stay in use" in try_one_box(running, failures, one, number, number)[1]
    assert running.get("control.matrix") is None
    assert f"going on without control.matrix: {matrix}" in running.log
