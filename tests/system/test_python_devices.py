"""The Python package: cameras, mirrors and simulators in the loop."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from ports import bound_socket, free_ports
from running import PATIENCE_S, wait_for
from scripting import ELSEWHERE, SIM, STILL
from udp_bench import BOXES, FRAME, PARK, configuration, save_arrays

import aortc

pytestmark = pytest.mark.usefixtures("scripted")


@pytest.fixture
def start(service, tmp_path):
    def start(*overrides):
        service(configuration(*ports), *overrides)
        return aortc.connect()

    save_arrays(tmp_path)
    ports = free_ports(2)
    return start


def part(count, first, values, total=4, magic=b"AODM", version=1):
    header = struct.pack("<4sHHQQII", magic, version, 0, 100 + count, count, first, total)
    return header + np.array(values, "<f4").tobytes()


def test_commands_split_reordered_repeated_and_foreign():
    (port,) = free_ports(1)
    rubbish = [b"", b"AODM", part(9, 3, [1, 2]), part(9, 0, [1], 2**31), part(9, 0, [1], 1) + b"x"]
    rubbish += [part(9, 0, [1], 1, magic=b"AOPX"), part(9, 0, [1], 1, version=2)]
    datagrams = [part(5, 2, [3, 4]), part(5, 2, [3, 4]), part(6, 0, [5, 6, 7]), *rubbish]
    datagrams += [part(5, 0, [1, 2]), part(5, 0, [1, 2, 3, 4]), part(4, 0, [9] * 4)]
    datagrams += [part(7, 0, [9]), part(6, 2, [7, 8])]
    with aortc.Mirror(f"127.0.0.1:{port}") as mirror, bound_socket() as old, bound_socket() as new:
        for datagram in datagrams:
            old.sendto(datagram, ("127.0.0.1", port))
        commands = [mirror.receive(PATIENCE_S) for _ in range(2)]
        assert [(each.values.tolist(), *each[1:]) for each in commands] == [
            ([1, 2, 3, 4], 105, 5),
            ([5, 6, 7, 8], 106, 6),
        ]
        with pytest.raises(aortc.TimedOutError):
            mirror.receive(0.01)
        new.sendto(part(1, 0, [0] * 4), ("127.0.0.1", port))
        assert wait_for(mirror.latest).number == 1
        with pytest.raises(aortc.Error, match="cannot listen"):
            aortc.Mirror(f"127.0.0.1:{port}")
    with pytest.raises(aortc.InputError, match="HOST:PORT"):
        aortc.Camera("50001")


def test_large_frames_of_any_type_and_the_largest_mirror(start):
    bare = ("control.matrix=", "mirror.flat=", "mirror.park=")
    rtc = start("camera.width=300", "camera.height=200", "mirror.actuators=16384", *bare)
    shape, image = np.linspace(-1, 1, 16384, dtype="f4"), np.arange(60000).reshape(300, 200).T
    with (
        aortc.Camera(rtc.get("camera.listen")) as camera,
        aortc.Mirror(rtc.get("mirror.address")) as mirror,
    ):
        rtc.set("offset.ramp", shape)
        rtc.open_loop()
        for record, (given, sent) in enumerate([("u1", "u1"), (">u2", "u2"), ("i8", "f4")]):
            number = camera.send(image.astype(given))
            while (command := mirror.receive(PATIENCE_S)).frame != number:
                pass
            assert_array_equal(command.values, shape)
            pixels = rtc.frames(1, pixels=True, start=record).pixels[0]
            assert_array_equal(pixels, image.astype(given).astype(sent), strict=True)


def test_a_frame_larger_than_the_sockets_buffer_waits_for_room(start, monkeypatch):
    rtc = start("camera.width=300", "camera.height=200")
    image, taken = np.arange(60000, dtype="f4").reshape(200, 300), []
    transmit = aortc.Camera._transmit

    def note(camera, datagrams):
        taken.append(rtc.status()["readings"]["datagrams_used"])
        transmit(camera, datagrams)

    monkeypatch.setattr(aortc.Camera, "_transmit", note)
    monkeypatch.setattr("aortc._bench.DATAGRAM_COST_BYTES", 2**31)  # so there is room for one
    with aortc.Bench(rtc, lambda _: image) as bench:
        bench.step(2)
    assert taken == list(range(8))
    assert_array_equal(rtc.latest().pixels, image)


@pytest.mark.parametrize("delay", [1, 3])
def test_a_command_is_first_seen_after_exactly_the_delay(start, delay):
    rtc, seen = start(), []

    def sense(commands):
        seen.append(commands)
        return FRAME

    with aortc.Bench(rtc, sense, delay=delay) as bench:
        bench.step(4)  # idle, so no command comes
        rtc.close_loop()
        bench.step(10)
        frames = rtc.frames(14, start=0)
        assert not frames.gaps and frames.sent.tolist() == [False] * 4 + [True] * 10
        assert not np.any(seen[: 4 + delay])
        assert_array_equal(seen[4 + delay :], frames.commands[4:-delay])
        rtc.park()
        bench.step(delay + 1)
        assert_array_equal(seen[-1], PARK)
    with aortc.Bench(rtc, sense) as second:
        second.step()
    assert rtc.latest().number == len(seen)
    assert_array_equal(seen[-1], PARK)


def test_a_running_bench_goes_on_through_new_boxes(start):
    rtc = start()
    rtc.open_loop()
    with aortc.Bench(rtc, lambda _: FRAME) as bench, bench.running():
        for count in (1, 2, 1, 2):
            rtc.set("sensor.boxes", BOXES[:count])
            assert rtc.frames(5).slopes.shape == (5, 2 * count)


def test_a_simulators_mistakes_are_raised(start):
    rtc, calls = start(), []
    with (
        aortc.Bench(rtc, lambda _: calls.append(1) or FRAME.T) as bench,
        pytest.raises(aortc.InputError, match=r"\(8, 16\).*\(16, 8\)"),
        bench.running(),
    ):
        wait_for(lambda: calls)
    with pytest.raises(aortc.InputError, match="delay"):
        aortc.Bench(rtc, lambda _: FRAME, delay=0)


def test_a_bench_needs_udp_devices(service):
    service(SIM, *STILL, *ELSEWHERE)
    with pytest.raises(aortc.InputError, match="camera.driver is sim"):
        aortc.Bench(aortc.connect(), lambda _: FRAME)
