"""`aortc calibrate` on the simulator, and on played frames whose right answer is known."""

import contextlib
import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from conftest import BUILD
from running import PATIENCE_S, wait_for

ACTUATORS = 21  # for 4 lenslets
SIM = """
[camera]
driver = sim
frame_rate = 2000
lenslets = 4
diameter = 0.8
obscuration = 0
turbulence = off
flux = 50000
stroke = 2500
pixel_scale = 0.5
[sensor]
grid = 4
grid_pitch = 8
threshold = 104
[mirror]
driver = sim
[compute]
engine = cpu
"""
PLAYED = """
[camera]
driver = file
path = frames.npy
frame_rate = 1000
[sensor]
boxes = boxes.npy
[mirror]
actuators = 3
[compute]
engine = cpu
"""
MORE_THAN_A_RING = 9000  # frames
ENDLESS = ("--frames", "1000000")


@pytest.fixture
def calibrate(aortc):
    """Runs a step that must work, and gives its figures."""

    def run(step, *options):
        results = json.loads(aortc("calibrate", step, "--json", *options).stdout)
        return results if step == "all" else results[step]

    return run


@pytest.fixture
def play(service, tmp_path):
    """Starts the service on these 8 x 24 frames, which have three boxes side by side."""

    def start(frames, *overrides):
        np.save(tmp_path / "frames.npy", frames)
        np.save(tmp_path / "boxes.npy", [[x, 0, 8, 8] for x in (0, 8, 16)])
        return service(PLAYED, *overrides)

    return start


def spots(*places):
    frame = np.zeros((8, 24), np.uint16)
    for x, y in places:
        frame[y, x] = 1000
    return frame


def folder_of(running):
    return Path(running.status()["calibration"])


def saved(running):
    return sorted(path.name for path in folder_of(running).glob("*"))


def data(result):
    return fits.getdata(result["file"]).astype(float)


def is_poked(running):
    """With turbulence off, only the mirror disturbs the wavefront."""
    return running.status()["readings"]["residual_nm"] > 0


@contextlib.contextmanager
def poking(running):
    """A client that is in the middle of an interaction matrix."""
    command = [BUILD / "aortc", "calibrate", "interaction", *ENDLESS]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
        try:
            wait_for(lambda: is_poked(running), "a poke")
            yield client
        finally:
            client.kill()


def failure_of(client):
    message = client.communicate(timeout=PATIENCE_S)[1]
    assert client.returncode == 1, message
    return message


@pytest.mark.parametrize("kind, lowest", [("u1", 0), ("u2", 40000), ("i2", -90), ("f4", -0.25)])
def test_dark_is_the_raw_frame_whatever_dark_is_in_use(play, calibrate, kind, lowest):
    frame = (lowest + np.arange(8 * 24).reshape(8, 24)).astype(kind)
    running = play(frame)
    for _ in range(2):
        result = calibrate("dark", "--frames", 5)
        np.testing.assert_array_equal(data(result), frame)
    assert running.get("sensor.dark") == result["file"]
    assert (result["mean"], result["noise"]) == (pytest.approx(frame.mean()), 0)


def test_dark_leaves_out_pixels_that_are_not_finite(play, aortc):
    frames = np.full((2, 8, 24), 7, np.float32)
    frames[0, 1, 2], frames[:, 3, 4] = np.inf, np.nan
    running = play(frames)
    assert "never finite have a dark of 0: 1" in aortc("calibrate", "dark").stderr
    expected = np.nan_to_num(frames[1])
    np.testing.assert_array_equal(fits.getdata(running.get("sensor.dark")), expected)


def test_dark_averages_the_noise_and_keeps_the_file_that_it_replaces(service, calibrate):
    running = service(SIM, "camera.light=off", "camera.read_noise=4", "service.calibration=a/b c")
    first = data(calibrate("dark", "--frames", 1))
    result = calibrate("dark", "--frames", 64)
    assert result["mean"] == pytest.approx(100, abs=0.1)
    assert result["noise"] == pytest.approx(4, rel=0.03)
    assert data(result).std() == pytest.approx(4 / 8, rel=0.1)
    assert saved(running) == ["dark.fits", "dark.previous.fits"]
    np.testing.assert_array_equal(fits.getdata(folder_of(running) / "dark.previous.fits"), first)
    header = fits.getheader(result["file"])
    assert (header["CALVERS"], header["CALSTEP"], header["FRAMES"]) == (1, "dark", 64)
    assert np.datetime64(header["DATE"]) <= np.datetime64("now")


def test_a_slow_camera_only_takes_longer(play, calibrate):
    play(spots((1, 1)), "camera.frame_rate=10")
    np.testing.assert_array_equal(data(calibrate("dark", "--frames", 20)), spots((1, 1)))


def test_reference_counts_only_light_and_adds_the_one_in_use(play, aortc, calibrate, tmp_path):
    np.save(tmp_path / "old.npy", np.full(6, 0.25))
    both = spots((1, 2), (14, 7))
    running = play(np.array([both] * 6 + [spots((1, 2))]), "sensor.reference=old.npy")
    result = calibrate("reference")
    np.testing.assert_allclose(data(result), [-2.5, 2.5, 0.25, -1.5, 3.5, 0.25], atol=1e-5)
    assert (result["boxes"], result["unlit"]) == (3, [2])
    assert running.get("sensor.reference") == result["file"]
    running.set("sensor.reference", "")
    assert "boxes without light (2)" in aortc("calibrate", "reference").stderr


def test_a_second_reference_repeats_the_first(service, calibrate):
    service(SIM)
    first = data(calibrate("reference"))
    second = calibrate("reference")
    np.testing.assert_allclose(data(second), first, atol=0.01)
    assert 0 < second["change_px"] < second["scatter_px"] < 0.05


@pytest.mark.parametrize("threshold", [0, 100, 102, 200])
def test_reference_without_light_fails_at_any_threshold(service, aortc, threshold):
    running = service(SIM, "camera.light=off", f"sensor.threshold={threshold}")
    assert "no light" in aortc("calibrate", "reference", status=1).stderr
    assert saved(running) == []
    assert running.get("sensor.reference") is None


def test_reference_fails_when_the_light_is_too_faint_for_every_box(service, aortc):
    running = service(SIM, "sensor.min_flux=1e9")
    assert "no light" in aortc("calibrate", "reference", status=1).stderr
    assert saved(running) == []


@pytest.mark.parametrize("step", ["reference", "interaction", "control", "all"])
def test_no_boxes(service, aortc, step):
    running = service("[camera]\ndriver = sim\n[mirror]\ndriver = sim\n[compute]\nengine = cpu\n")
    assert "no boxes" in aortc("calibrate", step, status=1).stderr
    assert running.status()["state"] == "idle"


def test_no_frames(play, aortc):
    running = play(spots((1, 1)), "camera.repeat=off")
    assert "no frame has come" in aortc("calibrate", "reference", status=1).stderr
    assert saved(running) == []


def test_interaction_matrix_gives_the_slope_of_a_tilt(service, calibrate):
    running = service(SIM, "camera.lenslets=6", "camera.diameter=1.2", "sensor.grid=6")
    result = calibrate("interaction")
    assert (result["amplitude"], result["unseen"], result["clipped"]) == (0.05, [], [])
    assert running.status()["state"] == "open"
    wait_for(lambda: not is_poked(running), "the poke to be cleared")

    y, x = np.mgrid[-3:4, -3:4]
    tilt = x[np.hypot(x, y) <= 3.5]
    overlap = sum(0.2 ** (k * k) for k in range(-3, 4)) ** 2  # of the Gaussian influences
    expected_px = np.degrees(2500e-9 * overlap / 0.2) * 3600 / 0.5
    along, across = (data(result) @ tilt).reshape(2, -1)
    assert np.median(np.sort(along)[-4:]) == pytest.approx(expected_px, rel=0.1)
    assert abs(across.mean()) < 0.02 * expected_px


def difference(matrix, expected):
    return np.linalg.norm(matrix - expected) / np.linalg.norm(expected)


def test_interaction_waits_for_ramps_and_delays(service, calibrate):
    def measure(overrides, *options):
        running = service(SIM, *overrides)
        result = calibrate("interaction", *options)
        assert result["clipped"] == []
        running.finish()
        return data(result)

    expected = measure(["camera.delay=1"])
    assert difference(measure(["camera.delay=3", "mirror.max_step=0.007"]), expected) < 0.05
    assert difference(measure(["camera.delay=7"], "--settle", 6), expected) < 0.05
    assert difference(measure(["camera.delay=7"], "--settle", 5), expected) > 0.1


def test_a_slave_is_measured_with_its_master(service, calibrate, aortc, tmp_path):
    running = service(SIM)
    expected = data(calibrate("interaction"))
    running.finish()
    expected[:, 10] += 0.5 * expected[:, 11]
    expected[:, [5, 11]] = 0
    np.save(tmp_path / "slaves.npy", [11, 10, 0.5])
    running = service(SIM, "mirror.slaves=slaves.npy", "mirror.disabled=5")
    result = calibrate("interaction")
    assert (result["clipped"], result["unseen"]) == ([], [])
    assert not data(result)[:, [5, 11]].any()
    assert difference(data(result)[:, 10], expected[:, 10]) < 0.1
    np.save(tmp_path / "sequence.npy", 0.01 * np.eye(ACTUATORS))
    running.set("mirror.disturbance", tmp_path / "sequence.npy")
    assert "disturbance" in aortc("calibrate", "reference", status=1).stderr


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
    assert calibrate("interaction", "--frames", 64)["amplitude"] == pytest.approx(0.003)
    assert "-0.06 to 0.06" in aortc("calibrate", "interaction", "--amplitude", 1, status=2).stderr


@pytest.mark.parametrize(
    "overrides",
    [
        ["mirror.driver=null", f"mirror.actuators={ACTUATORS}"],
        ["camera.light=off"],
        ["camera.light=off", "sensor.threshold=101"],
    ],
)
def test_no_response(service, aortc, overrides):
    running = service(SIM, *overrides)
    assert "no response" in aortc("calibrate", "interaction", status=1).stderr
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
    aortc("calibrate", "dark")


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


@pytest.mark.parametrize(
    "options, modes",
    [([], 2), (["--cutoff", 0.01], 3), (["--cutoff", 0.6], 1), (["--modes", 3], 3)],
)
def test_control_is_the_truncated_pseudo_inverse(play, calibrate, options, modes):
    running = play(spots(), "camera.repeat=off")
    u, _, vt = np.linalg.svd(np.random.default_rng(1).normal(size=(6, 3)), full_matrices=False)
    singular = np.array([10, 4, 0.2])
    folder_of(running).mkdir(parents=True, exist_ok=True)
    fits.writeto(folder_of(running) / "interaction.fits", u * singular @ vt)
    result = calibrate("control", *options)
    assert difference(data(result), (vt.T / singular)[:, :modes] @ u.T[:modes]) < 1e-4
    assert (result["modes"], result["modes_possible"]) == (modes, 3)
    assert result["condition"] == pytest.approx(10 / singular[modes - 1], rel=1e-4)
    assert running.get("control.matrix") == result["file"]


@pytest.mark.parametrize(
    "matrix, cause",
    [
        (None, "run `aortc calibrate interaction` first"),
        (np.ones((3, 6)), "is (3, 6), but (slopes, actuators) is (6, 3)"),
        (np.zeros((6, 3)), "all zeros"),
        (np.full((6, 3), np.nan), "finite"),
    ],
)
def test_control_refuses_a_bad_interaction_matrix(play, aortc, matrix, cause):
    running = play(spots())
    if matrix is not None:
        folder_of(running).mkdir(parents=True, exist_ok=True)
        fits.writeto(folder_of(running) / "interaction.fits", matrix)
    message = aortc("calibrate", "control", status=2).stderr
    assert cause in message and "interaction.fits" in message
    assert "control.fits" not in saved(running)


def test_all_closes_the_loop_also_after_a_restart(service, calibrate):
    running = service(SIM)
    assert list(calibrate("all")) == ["reference", "interaction", "control"]
    running.finish()
    running = service(SIM, "camera.turbulence=on", "camera.r0=0.1")
    running.wait_for_frames(100)
    before = running.status()["readings"]["residual_nm"]
    running.ask("close")
    running.wait_for_frames(200)
    assert running.status()["readings"]["residual_nm"] < 0.6 * before


def test_states_that_refuse(service, calibrate, aortc):
    running = service(SIM)
    calibrate("all")
    before = saved(running)
    for request, state, steps in [
        ("close", "closed", ["dark", "reference", "interaction", "all"]),
        ("hold", "hold", ["reference", "interaction", "all"]),
        ("park", "parked", ["interaction", "all"]),
    ]:
        running.ask(request)
        for step in steps:
            assert f"state is {state}" in aortc("calibrate", step, status=1).stderr
        assert (running.status()["state"], saved(running)) == (state, before)


def test_a_folder_that_cannot_be_made_is_known_before_measuring(service, aortc, tmp_path):
    service(SIM, "service.calibration=taken/calibration")
    (tmp_path / "taken").touch()
    assert "cannot save in" in aortc("calibrate", "dark", *ENDLESS, status=1).stderr


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "missing"),
        (["drak"], "unknown step"),
        (["dark", "--frames", 0], "--frames"),
        (["control", "--cutoff", 0.1, "--modes", 5], "not both"),
    ],
)
def test_bad_usage(aortc, arguments, cause):
    assert cause in aortc("calibrate", *arguments, status=2).stderr


def test_progress_on_a_terminal_and_a_client_that_falls_behind(play, aortc):
    running = play(spots((1, 1)), "camera.frame_rate=5000")
    assert aortc("calibrate", "dark").stderr == ""
    command = [BUILD / "aortc", "calibrate", "dark", "--json", "--frames", "5000"]
    screen, terminal = pty.openpty()
    with (
        os.fdopen(screen, "rb", 0) as shown,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as client,
    ):
        os.close(terminal)
        assert b"dark:   0%" in shown.read(1024)
        client.send_signal(signal.SIGSTOP)
        try:
            running.wait_for_frames(MORE_THAN_A_RING)
        finally:
            client.send_signal(signal.SIGCONT)
        result = json.loads(client.communicate(timeout=PATIENCE_S)[0])["dark"]
    np.testing.assert_array_equal(data(result), spots((1, 1)))
