"""The steps that need no mirror, on the simulator and on frames whose right answer is known."""

import json
import os
import pty
import signal
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from calibrating import BARE, ENDLESS, SIM, current, data, saved
from causes import assert_names
from conftest import BUILD
from running import PATIENCE_S

PLAYED = """
[camera]
driver = file
path = frames.npy
frame_rate = 1000
timeout_ms = 60000
[sensor]
boxes = boxes.npy
[mirror]
actuators = 3
[compute]
engine = cpu
"""
MORE_THAN_A_RING = 9000  # frames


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
    assert_names(aortc("calibrate", "dark").stderr, "finite", 1)
    expected = np.nan_to_num(frames[1])
    np.testing.assert_array_equal(fits.getdata(running.get("sensor.dark")), expected)


def test_dark_averages_the_noise_and_remembers_the_camera(service, calibrate, aortc):
    running = service(BARE, "camera.light=off", "camera.read_noise=4", "service.calibration=a/b c")
    result = calibrate("dark", "--frames", 64)
    assert result["mean"] == pytest.approx(100, abs=0.1)
    assert result["noise"] == pytest.approx(4, rel=0.03)
    assert data(result).std() == pytest.approx(4 / 8, rel=0.1)
    assert saved(running) == ["dark", "noise", "threshold"]
    header = fits.getheader(result["file"])
    assert (header["CALVERS"], header["CALSTEP"], header["FRAMES"]) == (1, "dark", 64)
    assert np.datetime64(header["DATE"]) <= np.datetime64("now")
    assert running.status()["warnings"] == []
    running.finish()
    service(BARE, "camera.read_noise=4", "camera.bias=200", "service.calibration=a/b c")
    assert_names(aortc("calibrate", "spots").stderr, "camera.bias", 100, 200)


def test_the_threshold_follows_the_noise_unless_the_user_gave_one(service, calibrate):
    def threshold_after_dark(*overrides, live=None):
        running = service(BARE, "camera.light=off", *overrides)
        before = running.get("sensor.threshold")
        if live:
            running.set("sensor.threshold", live)
        assert calibrate("dark", "--frames", 20)["threshold"] == running.get("sensor.threshold")
        after = running.get("sensor.threshold")
        running.finish()
        return before, after

    _, first = threshold_after_dark("camera.read_noise=4")
    assert first == pytest.approx(12, rel=0.05)
    assert threshold_after_dark("camera.read_noise=8") == (first, pytest.approx(24, rel=0.05))
    assert threshold_after_dark("sensor.threshold=0") == (0, 0)
    assert threshold_after_dark(live=7)[1] == 7


def test_dark_finds_hot_and_noisy_pixels_but_no_slope_or_column(play, calibrate):
    random = np.random.default_rng(1)
    frames = random.normal(100 + 3 * np.arange(24), 2, (50, 8, 24))
    frames[:, :, 20] += 80
    frames[:, [2, 2, 0], [5, 6, 0]] += 200
    frames[:, 6, 12] += random.normal(0, 30, 50) - 30
    running = play(frames.astype("f4"))
    result = calibrate("dark")
    assert (result["hot"], result["noisy"]) == (3, 1)
    assert result["noise"] == pytest.approx(2, rel=0.05)
    bad = fits.getdata(running.get("sensor.bad_pixels"))
    assert np.argwhere(bad).tolist() == [[0, 0], [2, 5], [2, 6], [6, 12]]
    running.finish()
    running = play(random.normal(100, 2, (50, 8, 24)).astype("f4"))
    calibrate("dark")
    assert running.get("sensor.bad_pixels") is None and "bad_pixels" not in saved(running)


def test_flat_field_evens_out_the_gains(play, calibrate, aortc, tmp_path):
    random = np.random.default_rng(1)
    gains = random.uniform(0.8, 1.2, (8, 24))
    gains[3, 3] = 0.01
    np.save(tmp_path / "dark.npy", np.full((8, 24), 100))
    running = play(random.normal(100 + 2000 * gains, 2, (20, 8, 24)).astype("f4"))
    assert "no dark" in aortc("calibrate", "flat-field", "--frames", 2, status=1).stderr
    running.set("sensor.dark", tmp_path / "dark.npy")
    result = calibrate("flat-field", "--frames", 40)
    expected = np.where(gains > 0.3, np.median(gains) / gains, 0)
    np.testing.assert_allclose(data(result), expected, rtol=0.003)
    assert (result["dead"], running.get("sensor.flat_field")) == (1, result["file"])


def test_flat_field_refuses_saturation(play, aortc, tmp_path):
    np.save(tmp_path / "dark.npy", np.zeros((8, 24)))
    running = play(np.full((8, 24), 4095, "u2"), "sensor.dark=dark.npy")
    assert "saturated" in aortc("calibrate", "flat-field", "--frames", 2, status=1).stderr
    assert saved(running) == []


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
    assert_names(aortc("calibrate", "reference").stderr, "light", 2)


def test_reference_of_a_camera_without_noise_leaves_the_slope_offsets_out(
    play, calibrate, tmp_path
):
    np.save(tmp_path / "offsets.npy", np.full(6, 0.5))
    running = play(spots((1, 2), (14, 7), (19, 3)), "sensor.slope_offsets=offsets.npy")
    for _ in range(2):
        result = calibrate("reference", "--frames", 4)
        np.testing.assert_allclose(data(result), [-2.5, 2.5, -0.5, -1.5, 3.5, -0.5], atol=1e-5)
        assert result["unlit"] == []
        running.set("sensor.slope_offsets", "")


@pytest.mark.parametrize("top, overrides", [(3000, []), (np.inf, ["camera.saturation=4900"])])
def test_reference_refuses_saturation(play, aortc, top, overrides):
    frames = np.random.default_rng(1).normal(100 + 5 * spots((1, 2), (14, 7)), 3, (16, 8, 24))
    running = play(np.minimum(frames, top).astype("u2"), *overrides)
    assert_names(aortc("calibrate", "reference", status=1).stderr, "saturated", 2, 3)
    assert saved(running) == []


@pytest.mark.parametrize("method", ["centroid", "correlation"])
def test_only_a_correlation_sensor_gets_its_image(service, calibrate, method):
    running = service(SIM, f"sensor.method={method}", "sensor.threshold=50")
    result = calibrate("reference")
    assert ("correlation_image" in saved(running)) == (method == "correlation")
    assert abs(data(result)).max() < 0.5
    if method == "correlation":
        image = fits.getdata(running.get("sensor.correlation_image"))
        assert (image.shape, np.median(image)) == ((48, 48), pytest.approx(50, abs=1))
        assert abs(data(result)).max() < 0.01


def test_a_second_reference_repeats_the_first(service, calibrate):
    service(SIM)
    first = data(calibrate("reference"))
    second = calibrate("reference")
    np.testing.assert_allclose(data(second), first, atol=0.01)
    assert 0 < second["change"] < second["scatter"] < 0.05


def test_reference_of_bias_and_noise_fails(service, aortc):
    running = service(SIM, "camera.light=off", "sensor.threshold=102")
    assert "no light" in aortc("calibrate", "reference", status=1).stderr
    assert saved(running) == []
    assert running.get("sensor.reference") is None


def test_a_darks_own_noise_is_no_scene_to_correlate(play, aortc, tmp_path):
    frames = np.random.default_rng(1).normal(100, 3, (264, 8, 24)).astype("f4")
    np.save(tmp_path / "dark.npy", frames[200:].mean(axis=0))
    running = play(frames[:200], "sensor.dark=dark.npy", "sensor.method=correlation")
    assert "no light" in aortc("calibrate", "reference", "--frames", 400, status=1).stderr
    assert saved(running) == []


def test_reference_fails_when_the_light_is_too_faint_for_every_box(service, aortc):
    running = service(SIM, "sensor.min_flux=1e9")
    assert "no light" in aortc("calibrate", "reference", status=1).stderr
    assert saved(running) == []


@pytest.mark.parametrize("step", ["reference", "latency", "interaction", "control"])
def test_no_boxes(service, aortc, step):
    running = service("[camera]\ndriver = sim\n[mirror]\ndriver = sim\n[compute]\nengine = cpu\n")
    assert "no boxes" in aortc("calibrate", step, status=1).stderr
    assert running.status()["state"] == "idle"


def test_no_frames(play, aortc):
    running = play(spots((1, 1)), "camera.repeat=off", "camera.timeout_ms=2000")
    assert_names(aortc("calibrate", "reference", status=1).stderr, "camera.timeout_ms")
    assert saved(running) == []


def test_states_that_refuse(service, calibrate, aortc):
    running = service(SIM)
    calibrate("all")
    before = current(running).resolve()
    for request, state, steps in [
        ("close", "closed", ["dark", "reference", "interaction", "all"]),
        ("hold", "hold", ["reference", "interaction", "all"]),
        ("park", "parked", ["latency", "all", "flatten", "rejection"]),
    ]:
        running.ask(request)
        for step in steps:
            assert_names(aortc("calibrate", step, status=1).stderr, state)
        assert (running.status()["state"], current(running).resolve()) == (state, before)


def test_a_folder_that_cannot_be_made_is_known_before_measuring(service, aortc, tmp_path):
    service(SIM, "service.calibration=taken/calibration")
    (tmp_path / "taken").touch()
    assert_names(aortc("calibrate", "dark", *ENDLESS, status=1).stderr, "service.calibration")


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "missing"),
        (["drak"], "unknown step"),
        (["dark", "--frames", 0], "--frames"),
        (["dark", "--amplitude", 1], "unknown option"),
        (["dark", "--name", "../up"], "a set's name"),
        (["dark", "--name", "caf\udce9"], "UTF-8"),
        (["dark", "--progress", "xml"], "takes json"),
        (["all", "--patterns", "hadamar"], "--patterns takes"),
        (["interaction", "--pattern-count", 5], "is for modes"),
        (["rejection", "--out", "nowhere/plot.svg"], "cannot be written"),
        (["use"], "missing"),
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


def test_progress_as_json(service, aortc):
    service(SIM)
    lines = aortc("calibrate", "--progress", "json", "all").stderr.splitlines()
    fractions = {}
    for line in (json.loads(line) for line in lines if line.startswith("{")):
        fractions.setdefault(line["step"], []).append(line["fraction"])
    assert list(fractions) == ["spots", "reference", "latency", "interaction", "control"]
    assert all(each == sorted(each) and each[-1] == 1 for each in fractions.values())
    assert len(fractions["interaction"]) > 20


def test_every_step_has_help_with_an_example(aortc):
    listed = aortc("calibrate", "--help").stdout.partition("Example")[0].splitlines()
    names = [line.split()[0] for line in listed if line.startswith("  ")]
    assert {"dark", "flat-field", "all", "rejection", "rollback"} <= set(names)
    for name in names:
        assert f"Example:\n  aortc calibrate {name}" in aortc("calibrate", name, "--help").stdout
