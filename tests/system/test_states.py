"""The service's states, as a mirror on UDP sees them."""

import signal
import socket
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from running import wait_for
from udp_bench import FLAT, GAIN, LEAK, MATRIX, PARK, SLOPES


def test_it_starts_idle_and_leaves_the_mirror_alone(udp_bench, aortc):
    service = udp_bench.start()
    udp_bench.show()
    status = service.status()
    assert (status["state"], status["fault"], status["engine"]) == ("idle", None, "cpu")
    assert (status["frames"], status["frames_lost"], status["frames_skipped"]) == (1, 0, 0)
    assert 0 < status["latency_us"]["p50"] <= status["latency_us"]["max"]
    assert service.ask("reset")["state"] == "idle"
    aortc("ctl", "stop")
    assert service.wait() == 0
    assert udp_bench.drain() == []


def test_close_integrates_hold_keeps_and_open_empties(udp_bench, aortc):
    udp_bench.start()
    assert aortc("ctl", "close").stdout == "closed\n"
    correction = 0
    for _ in range(3):
        correction = (1 - LEAK) * correction - GAIN * MATRIX @ SLOPES
        assert_allclose(udp_bench.step(), FLAT + correction, atol=1e-6)
    assert aortc("ctl", "hold").stdout == "hold\n"
    assert_allclose(udp_bench.step(), FLAT + correction, atol=1e-6)
    assert aortc("ctl", "open").stdout == "open\n"
    assert_array_equal(udp_bench.step(), FLAT)
    aortc("ctl", "close")
    assert_allclose(udp_bench.step(), FLAT - GAIN * MATRIX @ SLOPES, atol=1e-6)


@pytest.mark.parametrize("requests", [["open"], ["close"], ["close", "hold"]])
def test_each_frame_gives_one_command(udp_bench, requests):
    service = udp_bench.start()
    for request in requests:
        service.ask(request)
    udp_bench.step()
    for _ in range(20):
        udp_bench.show()
    assert [command.frame for command in udp_bench.drain()] == list(range(2, 22))


def test_every_command_is_within_the_limits(udp_bench):
    limits = "mirror.min=-0.6", "mirror.max=0.7", "mirror.max_step=0.1"
    service = udp_bench.start(*limits, "trip.saturation_fraction=0")
    service.ask("close")
    closed = [udp_bench.step() for _ in range(30)]
    assert_allclose(closed[-1][:2], -0.6, atol=1e-6)
    service.ask("park")
    commands = np.array([PARK, *closed, *(command.values for command in udp_bench.drain())])
    assert commands.min() >= -0.6 and commands.max() <= 0.7
    assert 0.099 < np.abs(np.diff(commands, axis=0)).max() <= 0.1
    assert_array_equal(commands[-1], PARK)
    assert service.status()["commands_clipped"] > 0


def test_parking_needs_no_frames_and_ignores_them(udp_bench):
    service = udp_bench.start("mirror.max_step=0.1")
    service.ask("close")
    for _ in range(8):
        udp_bench.step()
    assert service.ask("park")["state"] == "parked"
    ramp = udp_bench.drain()
    assert len(ramp) > 3
    assert_array_equal(ramp[-1].values, PARK)
    udp_bench.show()
    assert udp_bench.drain() == []
    assert service.ask("close")["state"] == "closed"


@pytest.mark.parametrize("how", ["stop", "SIGTERM", "SIGINT", "SIGHUP"])
def test_it_parks_before_it_ends(udp_bench, aortc, how):
    service = udp_bench.start("mirror.max_step=0.1")
    service.ask("close")
    for _ in range(8):
        udp_bench.step()
    if how == "stop":
        aortc("ctl", "stop")
    else:
        service.process.send_signal(getattr(signal, how))
        service.wait()
    assert_array_equal(udp_bench.drain()[-1].values, PARK)
    assert list(service.socket_path.parent.iterdir()) == []
    assert service.wait() == 0


def test_status_answers_while_stop_ramps_the_mirror(udp_bench):
    service = udp_bench.start("mirror.max_step=0.01")
    service.ask("open")
    for _ in range(40):
        udp_bench.show()
    service.set("mirror.ramp_ms", 1000)
    with service.connect() as stopper:
        stopper.send("stop")
        wait_for(lambda: service.status()["state"] == "parked", "the ramp to begin")
        assert "stopping" in service.ask("close", ok=False)["error"]
        udp_bench.drain()  # each slow step has been repeated, and the socket's room is limited
        service.ask("set", key="mirror.ramp_ms", value=20)
        assert stopper.receive()["state"] == "parked"
    assert_array_equal(udp_bench.drain()[-1].values, PARK)
    assert service.wait() == 0


def test_a_silent_camera_latches_a_fault_until_reset(udp_bench, aortc):
    service = udp_bench.start()
    service.ask("close")
    udp_bench.step()
    service.set("camera.timeout_ms", 1)
    assert_array_equal(udp_bench.receive().values, PARK)
    status = service.status()
    assert status["state"] == "fault" and "camera" in status["fault"]
    assert status["fault"] in aortc("ctl", "status").stdout
    wait_for(lambda: f"fault: {status['fault']}" in service.log, "the fault in the log")
    for request in ("open", "close", "hold"):
        assert "reset" in aortc("ctl", request, status=1).stderr
    assert service.ask("reset")["state"] == "parked"
    assert service.status()["fault"] is None
    assert service.ask("open")["state"] == "open"


def test_close_fails_if_the_loop_has_tripped_before_its_first_look(socket_path, aortc):
    """A real service would have to win a race for that."""

    def answer():
        with listener.accept()[0] as link, link.makefile("rb") as requests:
            for _ in requests:
                link.sendall(
                    b'{"ok": true, "protocol": 1, "state": "fault", "fault": "no light"}\n'
                )

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(socket_path))
        listener.listen()
        threading.Thread(target=answer, daemon=True).start()
        assert "fault: no light" in aortc("ctl", "close", status=1).stderr


def test_a_camera_is_enough_for_first_light(service, aortc, tmp_path):
    np.save(tmp_path / "frame.npy", np.ones((6, 10), "u1"))
    running = service("[camera]\ndriver = file\npath = frame.npy\n")
    running.wait_for_frames(2)
    status = running.status()
    assert [status[name] for name in ("width", "height", "slopes", "actuators")] == [10, 6, 0, 0]
    assert status["choice"] in running.log
    assert "control matrix" in aortc("ctl", "close", status=1).stderr


def test_a_poke_lasts_as_long_as_its_connection(udp_bench):
    service = udp_bench.start()
    service.ask("open")
    poke = [0.5, 0, -0.25]
    with service.connect() as connection:
        connection.ask("poke", values=poke)
        assert_array_equal(udp_bench.step(), FLAT + poke)
        for bad in ([1, 2], [0, 0, "1"], [0, 0, 1e39], 3):
            assert connection.ask("poke", values=bad, ok=False)["status"] == 2
        connection.ask("poke", values=None)
        assert_array_equal(udp_bench.step(), FLAT)
        generation = connection.ask("poke", values=poke)["generation"]
    wait_for(lambda: service.status()["generation"] > generation, "the poke to end")
    assert_array_equal(udp_bench.step(), FLAT)
