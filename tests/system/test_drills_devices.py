"""Drills in which the camera, the mirror's driver, the light or a file lets the service down."""

import signal

import numpy as np
from drill import MOMENTS, NEVER_MS, drills
from drill_limits import FAR_STEPS
from running import wait_for


def expect_fault(drill, word):
    """The mirror parks while the service lives, and stays so though the trouble ends."""
    service = drill.service
    fault = drill.wait_until(lambda: service.status()["fault"], "the fault")
    assert word in fault
    drill.wait_until(lambda: drill.distance() == 0, "the mirror is parked")
    drill.wait_until(lambda: fault in service.log, "the fault is logged")
    drill.trouble("none")
    service.wait_for_frames(30)
    service.ask("close", ok=False)
    status = service.status()
    assert (status["state"], status["fault"]) == ("fault", fault)
    drill.check_parked()


def expect_recovery(drill):
    drill.service.ask("reset")
    drill.service.ask("close")
    drill.wait_until_far()
    drill.stop()


def expect_to_run_on(drill):
    """Nothing is left in the loop's state that would keep it from correcting."""
    before, shape = drill.service.status(), drill.look()["shape"]
    drill.wait_until(lambda: drill.look()["shape"] != shape, "the mirror moves")
    drill.wait_for_commands(20)
    after = drill.service.status()
    assert (after["state"], after["commands_refused"]) == ("closed", before["commands_refused"])
    drill.stop()


@drills(3, trouble=["silent", "unplugged"])
def test_a_camera_that_goes_silent(drill, trouble):
    drill.start()
    drill.drive()
    drill.trouble(trouble)
    assert drill.distance() >= FAR_STEPS / 2
    drill.service.set("camera.timeout_ms", drill.rng.integers(1, 50))
    drill.wait_until(lambda: drill.service.status()["fault"], "the fault")
    drill.service.set("camera.timeout_ms", NEVER_MS)
    expect_fault(drill, "camera")
    expect_recovery(drill)


@drills(2, state=["open", "close"], quick="close-0")
def test_a_read_that_never_returns(drill, state):
    drill.start(freezes=True)
    drill.drive(state)
    drill.trouble("hung")
    drill.expect_end(1)
    assert "ingest" in drill.service.log


@drills(3, moment=MOMENTS)
def test_a_send_that_never_returns(drill, moment):
    drill.start(scripted=True, freezes=True)
    drill.drive()
    drill.arm("hang", drill.rng.integers(1, 20), moment)
    assert drill.wait_for_blow() >= FAR_STEPS / 2
    drill.expect_end(1)
    assert "output" in drill.service.log


def failures(drill, lasting):
    return 1 if lasting == "once" else drill.rng.integers(2, 60)


@drills(2, lasting=["once", "a_while"], moment=MOMENTS, quick="a_while-after_transmitting-0")
def test_a_send_that_fails(drill, lasting, moment):
    """A driver that reports failure may or may not have moved the mirror."""
    drill.start(scripted=True)
    drill.drive()
    drill.arm("fail", drill.rng.integers(1, 20), moment, failures=failures(drill, lasting))
    assert drill.wait_for_blow() >= FAR_STEPS / 2
    drill.wait_until(lambda: drill.script.failures == 0, "the driver recovers")
    expect_fault(drill, "send")
    expect_recovery(drill)


@drills(2, lasting=["once", "a_while"], moment=MOMENTS)
def test_a_send_that_fails_mid_park(drill, lasting, moment):
    drill.start(scripted=True)
    held = drill.drive_and_pause()
    drill.arm("fail", drill.rng.integers(2, held - 1), moment, failures=failures(drill, lasting))
    with drill.service.connect() as client:
        client.send("park")
        assert 1 < drill.wait_for_blow() < held
    expect_fault(drill, "send")
    expect_recovery(drill)


@drills(4, moment=MOMENTS)
def test_a_kill_while_sends_fail(drill, moment):
    """The guardian inherits a mirror whose shape is in doubt, and a driver that fails it too."""
    drill.start(scripted=True)
    drill.drive()
    drill.arm("fail", drill.rng.integers(1, 20), moment, failures=10**9)
    assert drill.wait_for_blow() >= FAR_STEPS / 2
    drill.wait_until(lambda: drill.script.failures < 10**9 - 5, "several sends have failed")
    drill.send_signal("loop", signal.SIGKILL)
    drill.wait_for_loop_to_end()
    drill.script.failures = drill.rng.integers(3)
    drill.expect_end(1)


@drills(5, quick="0")
def test_lost_light(drill):
    drill.start()
    drill.service.set("trip.light_ms", drill.rng.integers(1, 60))
    drill.drive()
    drill.trouble("dark")
    expect_fault(drill, "light")
    expect_recovery(drill)


@drills(3)
def test_noise_does_not_move_the_mirror_while_the_light_is_lost(drill):
    drill.keys["trip.light_ms"] = NEVER_MS
    drill.start()
    drill.service.ask("close")
    drill.wait_until_far()
    drill.trouble("dark")
    drill.wait_until(lambda: drill.service.status()["state"] == "hold", "the loop holds")
    drill.wait_for_commands(2)
    held = drill.look()["shape"]
    drill.wait_for_commands(50)
    assert np.abs(np.subtract(drill.look()["shape"], held)).max() < drill.limits.step / 1000
    drill.stop()


@drills(3, trouble=["damaged", "all_wild"])
def test_a_run_of_damaged_frames(drill, trouble):
    drill.keys["trip.damaged_frames"] = drill.rng.integers(1, 60)
    drill.start()
    drill.drive()
    drill.trouble(trouble)
    expect_fault(drill, "damaged")
    expect_recovery(drill)


@drills(3)
def test_a_mirror_that_stays_saturated(drill):
    drill.keys["trip.saturation_ms"] = drill.rng.integers(1, 60)
    drill.start()
    drill.drive()
    drill.service.set("trip.saturation_fraction", 0.01)
    expect_fault(drill, "saturat")
    drill.stop()


@drills(3, trouble=["some_wild", "all_wild"], quick="some_wild-0")
def test_nan_and_infinity_in_pixels(drill, trouble):
    """With the trips off, so that the loop has to run on through them."""
    drill.keys |= {"trip.light_fraction": 0, "trip.damaged_frames": 0}
    drill.start()
    drill.drive()
    drill.trouble(trouble)
    drill.wait_for_commands(100)
    drill.trouble("none")
    drill.wait_for_commands(20)
    expect_to_run_on(drill)


def live_arrays(drill):
    limits = drill.limits
    return {
        "control.matrix": limits.matrix(),
        "sensor.dark": np.zeros((16, 32)),
        "sensor.flat_field": np.ones((16, 32)),
        "sensor.reference": np.zeros(16),
        "mirror.flat": limits.flat.copy(),
        "mirror.park": limits.park.copy(),
        "offset.drill": limits.shape(-1, 1),
    }


@drills(1, value=["nan", "inf", "-inf", "1e39"])
def test_nan_and_infinity_in_files(drill, value):
    drill.start()
    drill.drive()
    generation = drill.service.status()["generation"]
    for key, array in live_arrays(drill).items():
        array.flat[drill.rng.integers(array.size)] = float(value)
        assert "bad.npy" in drill.service.set(key, drill.save("bad", array), ok=False)["error"]
    assert drill.service.status()["generation"] == generation
    expect_to_run_on(drill)


@drills(4, quick="0")
def test_a_finite_matrix_whose_product_is_not(drill):
    drill.keys["trip.damaged_frames"] = 0
    drill.start()
    drill.drive()
    usual = drill.keys["control.matrix"]
    drill.service.set("control.matrix", drill.save("huge", np.sign(usual) * 3e38))
    drill.wait_until(lambda: drill.service.status()["commands_refused"] > 20, "refusals")
    drill.service.set("control.matrix", drill.save("usual", usual))
    expect_to_run_on(drill)


@drills(2)
def test_a_second_service_cannot_have_the_mirror(drill):
    drill.start()
    drill.drive()
    drill.launch(drill.mirror_keys(False) | {"service.socket": f"{drill.socket_path}2"})
    second = drill.services.pop()
    wait_for(lambda: second.process.poll() or "listening" in second.log, "its verdict")
    assert second.process.poll() and "mirror" in second.log
    expect_to_run_on(drill)
