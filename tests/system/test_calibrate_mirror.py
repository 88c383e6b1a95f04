"""The steps that move the mirror in open loop, and `aortc poke`."""

import signal
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from calibrating import ACTUATORS, SIM, data, difference, failure_of, is_poked, poking, saved
from causes import assert_names
from running import PATIENCE_S, wait_for

Y, X = np.mgrid[-2:3, -2:3]
MASK = np.hypot(X, Y) <= 2.5


@pytest.fixture
def measure(service, calibrate):
    """An interaction matrix and its figures, from a service and a folder of sets of their own."""
    folders = (f"service.calibration=sets{number}" for number in range(100))

    def run(overrides=(), *options):
        running = service(SIM, next(folders), *overrides)
        result = calibrate("interaction", *options)
        running.finish()
        return data(result), result

    return run


def largest_stable_gain(delay, leak=0.01):
    whole, part = int(delay), delay % 1
    for gain in np.arange(0.01, 3, 0.002):
        polynomial = np.r_[1, leak - 1, np.zeros(whole)]
        polynomial[whole : whole + 2] += gain * np.array([1 - part, part])
        if abs(np.roots(polynomial)).max() > 1:
            return gain


@pytest.mark.parametrize(
    "delay, lags, overrides",
    [
        (2.3, (2, 3), []),
        (3.8, (3, 4), ["mirror.max_step=0.001"]),
    ],
)
@pytest.mark.slow
def test_latency_gives_the_delay_and_a_stable_gain(service, calibrate, delay, lags, overrides):
    running = service(SIM, f"camera.delay={delay}", *overrides)
    result = calibrate("latency")
    assert result["delay"] == pytest.approx(delay, abs=0.05)
    assert 0 < result["error"] < 0.02
    assert result["first_lag"] <= lags[0] and lags[1] <= result["last_lag"] <= lags[1] + 1
    assert result["max_gain"] == pytest.approx(largest_stable_gain(delay), rel=0.03)
    assert result["gain"] == pytest.approx(min(0.4, 0.55 * result["max_gain"]), abs=0.01)
    for _ in range(2):
        assert running.get("control.delay") == pytest.approx(result["delay"], abs=0.006)
        assert running.get("control.gain") == result["gain"]
        running.finish()
        running = service(SIM)


@pytest.mark.slow
def test_latency_on_a_faint_star_in_moving_air(service, calibrate):
    service(SIM, "camera.delay=2.5", "camera.flux=300", "camera.turbulence=on", "camera.r0=0.3")
    assert calibrate("latency")["delay"] == pytest.approx(2.5, abs=0.2)


@pytest.mark.slow
def test_latency_of_a_mirror_that_may_hardly_move(service, calibrate):
    service(SIM, "camera.delay=3.8", "mirror.max_step=0.0005")
    result = calibrate("latency")
    assert result["delay"] == pytest.approx(3.8, abs=0.2)
    assert 0 < result["error"] < 0.05


def test_latency_leaves_the_users_gain_but_warns(service, aortc):
    running = service(SIM, "camera.delay=6", "control.gain=0.4")
    assert "--max-delay" in aortc("calibrate", "latency", "--max-delay", 3, status=1).stderr
    assert "unstable" in aortc("calibrate", "latency").stderr
    assert (running.get("control.gain"), saved(running)) == (0.4, ["latency"])


def test_interaction_matrix_gives_the_slope_of_a_tilt(service, calibrate):
    running = service(SIM, "camera.lenslets=6", "camera.diameter=1.2", "sensor.grid=6")
    result = calibrate("interaction")
    assert (result["dead"], result["clipped"]) == ([], [])
    assert result["linearity"] == pytest.approx(1, abs=0.05)
    assert running.status()["state"] == "open"
    wait_for(lambda: not is_poked(running), "the poke to be cleared")

    y, x = np.mgrid[-3:4, -3:4]
    tilt = x[np.hypot(x, y) <= 3.5]
    overlap = sum(0.2 ** (k * k) for k in range(-3, 4)) ** 2  # of the Gaussian influences
    expected_px = np.degrees(2500e-9 * overlap / 0.2) * 3600 / 0.5
    along, across = (data(result) @ tilt).reshape(2, -1)
    assert np.median(np.sort(along)[-4:]) == pytest.approx(expected_px, rel=0.1)
    assert abs(across.mean()) < 0.02 * expected_px


@pytest.mark.slow
def test_interaction_waits_for_ramps_and_delays(measure):
    expected, _ = measure(["camera.delay=1"])
    for overrides, options in [
        (["camera.delay=3", "mirror.max_step=0.007"], []),
        (["camera.delay=6.5"], []),
        (["camera.delay=3", "control.delay=2"], []),
        (["camera.delay=7"], ["--settle", 6]),
    ]:
        matrix, result = measure(overrides, *options)
        assert difference(matrix, expected) < 0.05 and result["clipped"] == []
    too_soon, _ = measure(
        ["camera.delay=7"], "--settle", 5, "--amplitude", 0.05, "--frames", 4, "--force"
    )
    assert difference(too_soon, expected) > 0.1


@pytest.mark.slow
def test_every_kind_of_pattern_gives_the_same_matrix(measure, tmp_path):
    np.save(tmp_path / "map.npy", MASK.astype(int))
    np.save(tmp_path / "modes.npy", np.random.default_rng(1).normal(size=(ACTUATORS, 6)))
    expected, _ = measure()
    assert difference(measure([], "--patterns", "zonal")[0], expected) < 0.05
    less_piston = np.eye(ACTUATORS) - 1 / ACTUATORS
    assert (
        difference(measure(["mirror.map=map.npy"], "--patterns", "kl")[0], expected @ less_piston)
        < 0.05
    )
    tilts, result = measure(["mirror.map=map.npy"], "--patterns", "zernike", "--pattern-count", 2)
    assert result["pattern_count"] == 2
    assert difference(tilts @ X[MASK], expected @ X[MASK]) < 0.05
    modes = np.load(tmp_path / "modes.npy")
    own, _ = measure([], "--patterns", "modes.npy")
    assert difference(own, expected @ modes @ np.linalg.pinv(modes)) < 0.05


@pytest.mark.slow
def test_the_amplitude_suits_the_sensors_range_and_the_snr_is_true(measure):
    usual, first = measure()
    strong, second = measure(["camera.stroke=250000"])
    assert second["amplitude"] < first["amplitude"] / 30
    assert difference(strong / 100, usual) < 0.1
    _, bent = measure(["camera.stroke=250000"], "--amplitude", 0.005, "--force")
    assert bent["linearity"] < 0.8
    noisy, faint = measure(["camera.flux=1000"], "--amplitude", 0.04)
    assert faint["frames"] > first["frames"]
    assert faint["snr"] == pytest.approx(1 / difference(noisy, usual), rel=0.25)


@pytest.mark.parametrize(
    "limits",
    [
        ["mirror.min=-0.01", "mirror.max=0.02"],
        ["mirror.map=map.npy", "mirror.max_difference=0.03"],
        ["mirror.max_sum=0.3"],
    ],
)
@pytest.mark.slow
def test_the_amplitude_keeps_within_the_limits(measure, tmp_path, limits):
    np.save(tmp_path / "map.npy", MASK.astype(int))
    matrix, result = measure(limits)
    assert result["clipped"] == [] and result["amplitude"] <= 0.015
    assert difference(matrix, measure()[0]) < 0.15


@pytest.mark.slow
def test_a_slave_is_measured_with_its_master(service, calibrate, aortc, tmp_path):
    running = service(SIM)
    expected = data(calibrate("interaction"))
    running.finish()
    expected[:, 10] += 0.5 * expected[:, 11]
    expected[:, [5, 11]] = 0
    np.save(tmp_path / "slaves.npy", [11, 10, 0.5])
    running = service(SIM, "mirror.slaves=slaves.npy", "mirror.disabled=5")
    result = calibrate("interaction")
    assert (result["clipped"], result["dead"]) == ([], [])
    assert not data(result)[:, [5, 11]].any()
    assert difference(data(result)[:, 10], expected[:, 10]) < 0.1
    np.save(tmp_path / "sequence.npy", 0.01 * np.eye(ACTUATORS))
    running.set("mirror.disturbance", tmp_path / "sequence.npy")
    assert "disturbance" in aortc("calibrate", "reference", status=1).stderr


@pytest.mark.slow
def test_a_clipped_poke_is_named_and_still_measured(service, calibrate, aortc, tmp_path):
    running = service(SIM, "mirror.min=-0.06", "mirror.max=0.06")
    free = calibrate("interaction", "--amplitude", 0.05, "--frames", 16)
    np.save(tmp_path / "flat.npy", 0.05 * (np.arange(ACTUATORS) == 10))
    running.set("mirror.flat", tmp_path / "flat.npy")
    expected = data(free)[:, 10]
    clipped = calibrate("interaction", "--amplitude", 0.05, "--frames", 16)
    assert (free["clipped"], clipped["clipped"]) == ([], [10])
    assert difference(data(clipped)[:, 10], expected) < 0.1
    assert "clipped (10)" in aortc("calibrate", "interaction", "--amplitude", 0.05).stderr
    assert_names(aortc("calibrate", "interaction", "--amplitude", 1, status=2).stderr, -0.06, 0.06)


@pytest.mark.parametrize(
    "overrides",
    [
        ["mirror.driver=null", f"mirror.actuators={ACTUATORS}"],
        ["camera.light=off"],
        ["camera.light=off", "sensor.threshold=101"],
    ],
)
@pytest.mark.slow
def test_no_response(service, aortc, overrides):
    running = service(SIM, "camera.frame_rate=10000", *overrides)
    for step in (["latency"], ["interaction", "--settle", 1]):
        assert "no response" in aortc("calibrate", *step, status=1).stderr
    assert saved(running) == []


def test_leaving_the_open_state_aborts(service):
    running = service(SIM)
    with poking(running) as client:
        running.ask("park")
        assert "state changed to parked" in failure_of(client)
    assert (running.status()["state"], saved(running)) == ("parked", [])


def test_a_killed_client_leaves_no_poke_and_no_lock(service, aortc):
    running = service(SIM)
    with poking(running):
        assert "another calibration" in aortc("calibrate", "dark", status=1).stderr
    wait_for(lambda: not is_poked(running), "the poke to be cleared")
    aortc("calibrate", "reference")


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_the_service_goes(service, ending):
    running = service(SIM)
    rings = running.status()["rings"].values()
    with poking(running) as client:
        getattr(running.process, ending)()
        running.wait()
        for name in rings:
            Path("/dev/shm" + name).unlink(missing_ok=True)
        message = failure_of(client)
    assert "service" in message or "state changed to parked" in message


def test_an_interrupted_client_says_so_and_leaves_the_flat(service):
    running = service(SIM)
    with poking(running) as client:
        client.send_signal(signal.SIGINT)
        assert "interrupted" in failure_of(client)
    wait_for(lambda: not is_poked(running), "the poke to be cleared")
    assert (running.status()["state"], saved(running)) == ("open", [])


def test_one_client_plays_at_a_time_and_not_over_a_disturbance(service, tmp_path):
    running = service(SIM)
    running.ask("open")
    steps = str(tmp_path / "steps.npy")
    np.save(steps, 0.01 * np.eye(ACTUATORS))
    with running.connect() as first, running.connect() as second:
        assert "absolute" in first.ask("play", file="steps.npy", ok=False)["error"]
        first.ask("play", file=steps)
        assert "another client" in second.ask("play", file=steps, ok=False)["error"]
        running.set("mirror.disturbance", steps)
        assert "disturbance" in first.ask("play", file=steps, ok=False)["error"]
    running.wait_for_frames(300)
    assert is_poked(running)


def commands(aortc, tmp_path, frames):
    aortc("record", "--frames", frames, "--force", "--out", "poked.fits")
    values = fits.getdata(tmp_path / "poked.fits", "COMMANDS").copy()
    (tmp_path / "poked.fits").unlink()
    return values


def test_poke_holds_a_pattern_until_it_ends(service, aortc, tmp_path):
    running = service(SIM)
    with poking(running, "poke", "--actuator", 7, "--amplitude", -0.125) as client:
        assert (commands(aortc, tmp_path, 3) == -0.125 * (np.arange(ACTUATORS) == 7)).all()
        client.send_signal(signal.SIGINT)
        assert client.wait(PATIENCE_S) == 0
    wait_for(lambda: not is_poked(running), "the poke to be cleared")
    with poking(running, "poke", "--actuator", 7, "--amplitude", 0.125, "--blink", 4):
        blinking = commands(aortc, tmp_path, 16)[:, 7]
        np.testing.assert_array_equal(blinking[4:], -blinking[:-4])
        assert (abs(blinking) == 0.125).all()
    wait_for(lambda: not is_poked(running), "the poke to be cleared")
    assert_names(aortc("poke", "--actuator", 21, status=2).stderr, 0, 20)
    assert "mirror.map" in aortc("poke", "--pattern", "F", status=2).stderr
    assert_names(aortc("poke", status=2).stderr, "--actuator")
    running.ask("park")
    assert_names(aortc("poke", "--actuator", 7, status=1).stderr, "parked")
    aortc("poke", "--actuator", 7, "--out", "saved.npy")
    assert np.load(tmp_path / "saved.npy").argmax() == 7 and running.status()["state"] == "parked"


def test_the_test_patterns(service, aortc, tmp_path):
    y, x = np.mgrid[-5:6, -5:6]
    mask = np.hypot(x, y) <= 5.5
    np.save(tmp_path / "map.npy", mask.astype(int))
    running = service(SIM, "camera.lenslets=10", "camera.frame_rate=10", "mirror.map=map.npy")

    def drawn(*options):
        aortc("poke", *options, "--amplitude", 1, "--out", "pattern.npy", "--force")
        picture = np.zeros(mask.shape)
        picture[mask] = np.load(tmp_path / "pattern.npy")
        return picture

    letter = drawn("--pattern", "F")
    rows = ["".join(".#"[int(value)] for value in row) for row in letter[2:9, 3:8]]
    assert rows == ["#####", "#....", "#....", "####.", "#....", "#....", "#...."]
    assert letter.sum() == 14
    assert abs((drawn("--pattern", "waffle") * (-1) ** abs(x + y)).sum()) == 97
    np.testing.assert_allclose(drawn("--zernike", 2), mask * x / 5, atol=1e-6)
    assert running.status()["state"] == "idle"
