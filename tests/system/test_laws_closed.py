"""The laws in closed loop, in lockstep with a linear bench."""

import os

import numpy as np
import pytest
from allocations import AllocationLog
from astropy.io import fits
from causes import assert_names
from law_reference import Controller
from linear_bench import VARIANTS, LinearBench, Plant

PERIOD = 64  # frames, so 62.5 Hz is the fourth harmonic
HARMONICS = np.array([1, 2, 4, 7, 12, 20, 29])
EVERY_LAW = ["integrator modes", "modal plain", "iir each", "pol predictors"]


def some_slow(names, quick):
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.fixture
def bench(tmp_path, service):
    yield from LinearBench(tmp_path, service).use()


def measure_rejection(bench, basis, periods):
    """(harmonics, modes): each mode gets its own sum of sines."""
    phases = np.random.default_rng(2).random((len(HARMONICS), basis.shape[1]))
    turns = np.arange(PERIOD)[:, None, None] * HARMONICS[:, None] / PERIOD + phases
    modes = 0.02 * np.sin(2 * np.pi * turns).sum(axis=1)
    for _ in range(periods):
        left = np.array([bench.step(basis @ each) for each in modes]) @ np.linalg.pinv(basis).T
    return np.fft.rfft(left, axis=0)[HARMONICS] / np.fft.rfft(modes, axis=0)[HARMONICS]


@pytest.mark.parametrize("name", some_slow(VARIANTS, EVERY_LAW))
def test_the_rejection_is_the_transfer_function(bench, name):
    law = bench.plant.law(name)
    bench.start(law)
    periods = 10 if law.vibrations is not None else 7 if law.notches else 3
    measured = measure_rejection(bench, law.basis, periods)
    expected = law.rejection(HARMONICS * law.frame_rate / PERIOD)
    assert np.abs(measured / expected - 1).max() < 2e-3


def vibration_left(bench, frequency, frames, missed_every=0):
    shape, left = 0.1 * bench.plant.modes.sum(axis=1), []
    for frame in range(frames):
        if missed_every and frame % missed_every == 0:
            bench.miss()
        left.append(bench.step(shape * np.sin(2 * np.pi * frequency * bench.number / 1000)))
    return np.std(left[-150:], axis=0).mean()


@pytest.mark.parametrize(
    ("name", "frequency"),
    [
        ("iir pi", 47),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [("iir lead", 310), ("pol plain", 47), ("pol predictors", 140)]
        ),
    ],
)
def test_a_notch_takes_a_vibration_down_by_20_db(bench, name, frequency):
    bench.start(bench.plant.law(name))
    before = vibration_left(bench, frequency, 200)
    bench.set("notches", frequency if frequency > 100 else f"{frequency} 8")
    assert 20 * np.log10(before / vibration_left(bench, frequency, 450)) > 20


@pytest.mark.slow
def test_a_notch_stays_in_phase_through_missed_frames(bench):
    """Each missed command leaves an error of its own; a slipping phase would leave far more."""
    bench.start(bench.plant.law("iir notches", notches=[]))
    before = vibration_left(bench, 47, 200, missed_every=30)
    bench.set("notches", "47 8")
    assert vibration_left(bench, 47, 600, missed_every=30) < before / 5


@pytest.mark.parametrize("name", some_slow(["pol plain", "pol predictors"], ["pol predictors"]))
def test_pol_counts_its_delay_through_missed_and_refused_frames(bench, name):
    law, random = bench.plant.law(name), np.random.default_rng(4)
    service = bench.start(law, limit=0.3)
    controller = Controller(law, limit=0.3)
    for missed in [0, 0, 0, 1, 0, 0, 3, 1, 0, 0, -1, 0, 0, 0]:
        for _ in range(missed):
            bench.miss()
        if missed < 0:
            last = bench.shapes[-1]
            assert (bench.answer(np.full(12, np.inf)) == last).all()
        slopes = random.uniform(-0.1, 0.1, 12)
        assert bench.answer(slopes) == pytest.approx(controller.step(slopes, abs(missed)), abs=1e-5)
    assert service.status()["commands_refused"] == 1


def test_no_live_change_makes_pol_unstable(bench):
    service = bench.start(bench.plant.law("pol plain", gain=0.5, leak=0))
    bench.set("mode_gains", np.array([1, 3.0, 1, 1]))
    generation = service.status()["generation"]
    for key, value in [("gain", 0.7), ("leak", 0.5), ("mode_gains", np.full(4, 4.0))]:
        assert "unstable" in bench.set(key, value, ok=False)["error"]
    assert service.status()["generation"] == generation
    bench.set("gain", 0.6)


def test_two_clients_cannot_make_pol_unstable_between_them(bench):
    service = bench.start(bench.plant.law("pol plain", leak=0), request=None)
    np.save(bench.folder / "large.npy", np.full(4, 4.0))
    changes = {"control.mode_gains": str(bench.folder / "large.npy"), "control.gain": 0.9}
    with service.connect() as one, service.connect() as other:
        for _ in range(100):
            bench.set("gain", 0.2)
            bench.set("mode_gains", "")
            for client, (key, value) in zip((one, other), changes.items(), strict=True):
                client.send("set", key=key, value=value)
            assert not all([one.receive()["ok"], other.receive()["ok"]])


def test_an_unstable_pol_starts_but_does_not_close(bench):
    service = bench.start(bench.plant.law("pol plain", gain=1.9, leak=0.5), request=None)
    assert "unstable" in service.status()["warnings"][0]
    assert "control.gain (1.9)" in service.ask("close", ok=False)["error"]
    bench.set("gain", 1.6)  # not enough, but lower
    bench.set("leak", 0)
    service.ask("close")


def smooth_changes(plant):
    """For each law, changes that leave a settled loop without a leak where it is."""
    mixed = plant.modes @ (np.eye(4) + np.eye(4, k=1))
    gains = [("mode_gains", np.linspace(0.5, 1, 4)), ("gain", 0.3), ("modes", mixed)]
    common = [*gains, ("matrix", plant.matrix + plant.modes @ np.ones((4, 1)) @ null_row(plant))]
    filters = [("notches", "60, 200"), ("lead", "100, 200"), ("delay", 2.4), ("notches", "")]
    taps = np.array([[1 + x, -x, 1, 0] for x in (0.1, 0.2, 0.3, 0.4)])[:, None]
    return {
        "integrator": [
            *common,
            ("actuator_gains", np.full(6, 0.8)),
            ("actuator_limits", np.ones(6)),
        ],
        "modal": [*common, ("mode_limits", np.ones(4)), ("mode_leaks", np.zeros(4))],
        "iir": [
            *common,
            *filters,
            ("proportional", 0.3),
            ("proportional", 0),
            ("filter", taps - [0, 0, 0, 1]),
            ("filter", np.array([1, 0, 1, -1])),
        ],
        "pol": [
            *common,
            *filters,
            ("filter", taps),
            ("filter", taps[::-1]),
            ("modes", plant.modes),
        ],
    }


def null_row(plant):
    """Sees nothing that the mirror can make."""
    return 0.1 * np.linalg.svd(plant.interaction)[0][:, -1:].T


@pytest.mark.parametrize("law", ["integrator", "modal", "iir", "pol"])
def test_no_change_moves_a_settled_mirror(bench, law):
    settings = bench.plant.law("pol plain", leak=0)
    settings.law = law
    service = bench.start(settings)
    aberration = bench.plant.modes @ [0.1, -0.2, 0.15, 0.05]
    assert np.abs(bench.run(aberration, 60)[-1]).max() < 1e-5
    for key, value in [*smooth_changes(bench.plant)[law], ("filter", ""), ("mode_gains", "")]:
        generation = service.status()["generation"]
        bench.set(key, value)
        assert service.status()["generation"] == generation + 1
        assert np.abs(bench.run(aberration, 6)).max() < 2e-5, key


@pytest.mark.parametrize("name", some_slow(EVERY_LAW, ["pol predictors"]))
def test_a_live_change_gives_the_law_that_a_start_would(bench, name):
    law = bench.plant.law(name)
    plain = bench.plant.law("pol plain", matrix=None, modes=None, interaction=None, delay=None)
    plain.law = law.law
    service = bench.start(plain, request=None)
    law.save(bench.folder)
    for key in ["matrix", "modes", "interaction", "delay", "mode_gains", "mode_leaks", "filter"]:
        if key == "modes" and law.law == "modal" or key == "delay" and law.law == "pol":
            assert f"needs control.{key}" in service.ask("close", ok=False)["error"]
        if getattr(law, key) is not None:
            bench.set(key, getattr(law, key))
    for key in ("gain", "leak"):
        bench.set(key, getattr(law, key))
    bench.set("notches", "62.5 10 20" if law.notches else "")
    assert "needs control.modes" in bench.set("modes", "", ok=False)["error"]
    assert "mode 1" in bench.set("modes", np.ones((6, 4)), ok=False)["error"]
    for _ in range(2):  # `open` empties all that the first round left
        service.ask("close")
        controller = Controller(law)
        for slopes in np.random.default_rng(5).uniform(-0.1, 0.1, (8, 12)):
            assert bench.answer(slopes) == pytest.approx(controller.step(slopes), abs=1e-5)
        service.ask("open")
        assert bench.answer(slopes) == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("name", some_slow(EVERY_LAW, ["iir each"]))
def test_a_law_survives_saturation_a_hold_and_bad_frames(bench, name):
    bench.plant = Plant(modes=6)  # what clipping leaves outside the modes would only leak away
    law = bench.plant.law(name)
    service = bench.start(law, "mirror.max_step=0.05", limit=0.15)
    small = bench.plant.modes @ np.full(6, 0.03)
    settled = bench.run(small, 150)[-1]
    bench.run(10 * small, 150)
    assert np.abs(bench.shapes[-1]).max() == pytest.approx(0.15)
    assert bench.run(small, 90)[-1] == pytest.approx(settled, abs=0.02)  # it was not wound up
    assert bench.run(small, 200)[-1] == pytest.approx(settled, abs=1e-4)

    held = bench.shapes[-1]
    assert (bench.answer(np.full(12, np.inf)) == held).all()
    service.ask("hold")
    bench.run(-small, 20)
    assert bench.shapes[-1] == pytest.approx(held, abs=1e-6)
    bench.run(small, 2)
    service.ask("close")
    assert np.abs(bench.run(small, 10) - settled).max() < 2e-4


@pytest.mark.slow
@pytest.mark.parametrize("name", EVERY_LAW)
def test_a_shape_on_the_mirror_is_rejected_like_turbulence(bench, name):
    law = bench.plant.law(name)
    bench.start(law)
    wave = 0.05 * np.sin(2 * np.pi * np.arange(PERIOD) / PERIOD)
    bench.set("mirror.disturbance", wave[:, None] * law.modes[:, 1])
    bench.run(0, 4 * PERIOD)
    left = np.array(bench.shapes[-PERIOD:]) @ np.linalg.pinv(law.modes)[1]
    expected = law.rejection([law.frame_rate / PERIOD])[0, 1]
    assert np.fft.rfft(left)[1] / np.fft.rfft(wave)[1] == pytest.approx(expected, rel=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", ["integrator plain", "modal plain", "iir notches", "pol plain"])
def test_real_time_threads_never_allocate(bench, plugins, name, engine):
    law, log = bench.plant.law(name), AllocationLog(plugins, bench.folder)
    service = bench.start(law, f"compute.engine={engine}", env=log.environment)
    log.clear()
    for key, value in smooth_changes(bench.plant)[law.law]:
        bench.set(key, value)
        bench.miss()
        bench.run(0.01, 2)
    for request in ("hold", "open", "close"):
        service.ask(request)
        bench.run(0.01, 2)
    assert log.calls() == set()


@pytest.mark.slow
def test_a_large_matrix_is_read_again_only_if_it_is_the_same(service, aortc, tmp_path):
    actuators, grid = 1100, 24  # 5 MB
    np.save(tmp_path / "frame.npy", np.tile(np.array([[1, 3], [1, 3]], "u2"), (grid, grid)))
    np.save(tmp_path / "matrix.npy", np.full((actuators, 2 * grid**2), 1e-3, "f4"))
    np.save(tmp_path / "gains.npy", np.linspace(0, 1, actuators))
    running = service(
        "[camera]\ndriver = file\npath = frame.npy\nframe_rate = 50\ntimeout_ms = 60000\n"
        "[compute]\nengine = cpu\n"
        f"[sensor]\ngrid = {grid}\ngrid_pupil = square\n"
        "[control]\nmatrix = matrix.npy\nleak = 1\ngain = 1\n"
        "[trip]\ndivergence = off\n"  # a file does not answer the mirror
    )

    def commands_become(expected):
        aortc("record", "--frames", 2, "--out", "last.fits", "--force")
        commands = fits.getdata(tmp_path / "last.fits", "COMMANDS", memmap=False)
        (tmp_path / "last.fits").unlink()
        assert commands[-1] == pytest.approx(expected, abs=1e-5)

    running.ask("close")
    running.set("control.actuator_gains", tmp_path / "gains.npy")
    commands_become(-0.144 * np.linspace(0, 1, actuators))
    os.utime(tmp_path / "matrix.npy", (1, 1))  # the service has it now, and minds no change
    running.set("control.actuator_gains", "")
    commands_become(np.full(actuators, -0.144))
    refusal = running.set("control.actuator_gains", tmp_path / "gains.npy", ok=False)["error"]
    assert_names(refusal, "matrix.npy", "changed")
    commands_become(np.full(actuators, -0.144))
