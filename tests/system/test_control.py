"""`aortc calibrate control`, from files alone, against numpy."""

import json
import os
import subprocess
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from conftest import BUILD
from fried import BOX, Fried

BENCH = Fried()
Result = namedtuple("Result", "matrix modes figures")
PLAIN = ("--method", "least-squares", "--piston", "keep", "--waffle", "keep", "--slave", 0)


def near(value, expected, tolerance=1e-4):
    return np.linalg.norm(value - expected) <= tolerance * np.linalg.norm(expected)


def cosine(one, other):
    return abs(one @ other) / np.linalg.norm(one) / np.linalg.norm(other)


def with_singular_values(rows, columns, singular):
    random = np.random.default_rng(1)
    u, v = (np.linalg.qr(random.normal(size=(n, len(singular))))[0] for n in (rows, columns))
    return (u * singular @ v.T).astype("f4").astype(float)


@pytest.fixture
def invert(aortc, tmp_path):
    """Runs the step on files. An array among the options is saved first."""

    def run(interaction, *options, status=0):
        words = ["--interaction", interaction, *options]
        for i, word in enumerate(words):
            if isinstance(word, np.ndarray):
                words[i] = f"{words[i - 1][2:]}.npy"
                np.save(tmp_path / words[i], word)
        files = "--out", "out.fits", "--modes-out", "modes.fits"
        for name in files[1::2]:
            (tmp_path / name).unlink(missing_ok=True)
        done = aortc("calibrate", "control", *files, "--json", *words, status=status)
        if status:
            assert not (tmp_path / "out.fits").exists()
            return done.stderr
        arrays = (fits.getdata(tmp_path / name).astype(float) for name in files[1::2])
        return Result(*arrays, json.loads(done.stdout)["control"])

    return run


@pytest.mark.parametrize("shape, unit", [((23, 7), 1e-9), ((7, 23), 1), ((11, 11), 1e9)])
def test_truncation_and_tikhonov_are_numpys(invert, shape, unit):
    singular = unit * np.array([8, 4, 1, 0.5, 0.1, 0.002])
    interaction = with_singular_values(*shape, singular)
    u, s, vt = np.linalg.svd(interaction, full_matrices=False)
    for options, kept in [
        ((), 4),
        (("--cutoff", 0.1), 3),
        (("--cutoff", 1), 1),
        (("--modes", 6), 6),
    ]:
        result = invert(interaction, *options)
        assert near(result.matrix, (vt.T / s)[:, :kept] @ u.T[:kept], 1e-5)
        assert near(np.abs(vt[:kept] @ result.modes), np.eye(kept) * shape[1] ** 0.5)
        assert (result.figures["modes"], result.figures["modes_possible"]) == (kept, min(shape))
        assert result.figures["condition"] == pytest.approx(8 * unit / singular[kept - 1], rel=1e-3)
    assert result.figures["singular_values"][:6] == pytest.approx(s[:6], rel=1e-6)
    damped = vt.T * s / (s**2 + (0.1 * s[0]) ** 2) @ u.T
    assert near(invert(interaction, "--tikhonov", 0.1).matrix, damped, 1e-5)


def test_the_singular_values_are_drawn(aortc, tmp_path):
    np.save(tmp_path / "d.npy", with_singular_values(9, 5, [10, 6, 3, 0.7, 0.15]))
    text = aortc("calibrate", "control", "--interaction", "d.npy", "--out", "r.fits").stdout
    bars = [line.partition("|")[2] for line in text.splitlines() if "|" in line]
    assert bars == ["##", "###", "###", "####", "####", "####.", "####."]


@pytest.mark.parametrize("source", ["map", "boxes", "pyramid slopes", "pyramid pixels"])
def test_shuffled_actuators_are_placed(invert, source):
    order = np.random.default_rng(2).permutation(BENCH.actuators)
    interaction = BENCH.noisy(0.005)[:, order]
    numbers = np.full(BENCH.map.shape, -1)
    numbers[BENCH.map] = np.argsort(order)
    pixels = np.c_[BENCH.boxes[:, :2] // BOX, np.ones((len(BENCH.boxes), 2))]
    pupils = np.vstack([pixels + [x, y, 0, 0] for y in (0, 11) for x in (0, 12)])
    if source == "pyramid pixels":
        x, y = np.split(interaction, 2)
        interaction = np.r_[-x - y, x - y, y - x, x + y]
    given = {"map": ("--map", numbers), "boxes": ("--boxes", BENCH.boxes)}
    options = given.get(source, ("--boxes", pupils))
    modes = invert(interaction, *options, "--basis", "zernike", "--modes", 7, *PLAIN).modes
    x, y = BENCH.places[order].T / np.hypot(*BENCH.places.T).max()
    r2 = x**2 + y**2
    coma = 8**0.5 * (3 * r2 - 2)
    noll = [2 * x, 2 * y, 3**0.5 * (2 * r2 - 1), 24**0.5 * x * y, 6**0.5 * (x**2 - y**2)]
    assert near(modes.T, np.array([*noll, coma * y, coma * x]), 1e-6 if source == "map" else 0.15)


@pytest.mark.parametrize("noise", [0, 0.03])
def test_piston_and_waffle_go_even_where_noise_lifts_them(invert, noise):
    interaction = BENCH.noisy(noise)
    result = invert(interaction, "--boxes", BENCH.boxes)
    plain = invert(interaction, "--boxes", BENCH.boxes, *PLAIN).matrix
    assert result.figures["removed"] == ["piston", "waffle"]
    assert near(plain, np.linalg.pinv(interaction, 0.05))
    for shape in (np.ones(BENCH.actuators), BENCH.waffle):
        assert np.linalg.norm(shape @ result.matrix) < 1e-5 * np.linalg.norm(shape @ plain)
    assert near(result.matrix @ interaction @ result.modes, result.modes)


def test_a_large_mirror_may_shift_by_a_tenth_of_a_pitch(invert):
    """Without the shapes near waffle. The loop has the default gain and leak, and a delay of 2."""
    bench = Fried(across=32)
    result = invert(bench.interaction, "--map", bench.map)
    gains = 0.4 * np.linalg.eigvals(result.matrix @ bench.response(bench.places + [0.1, -0.05]))
    assert np.abs(0.99 + np.sqrt(0.99**2 - 4 * gains + 0j)).max() / 2 < 1
    assert result.figures["modes"] > 0.99 * bench.actuators
    assert near(result.matrix @ bench.interaction @ bench.places, bench.places, 0.02)  # tilts


def test_masked_actuators_do_not_make_a_mirror_large(invert):
    small = Fried(10)
    y, x = np.mgrid[:27, :27] - 13
    places = np.c_[x.ravel(), y.ravel()]
    outside = ",".join(map(str, np.flatnonzero(np.hypot(x, y) > 5.5)))
    result = invert(small.response(places), "--map", np.ones((27, 27)), "--mask", outside)
    assert result.figures["modes"] >= small.actuators - 2  # piston and waffle


def test_a_piston_that_the_sensor_sees_stays_unless_asked(invert):
    bench = Fried(margin=-1)  # the beam reaches beyond the last actuators
    assert "piston" not in invert(bench.interaction, "--map", bench.map).figures["removed"]
    matrix = invert(bench.interaction, "--piston", "remove").matrix
    assert np.abs(matrix.sum(axis=0)).max() < 1e-5


def test_the_default_modes_are_karhunen_loeves(invert):
    modes = invert(BENCH.interaction, "--map", BENCH.map).modes
    distances = np.linalg.norm(BENCH.places[:, None] - BENCH.places, axis=2)
    covariance = modes.T @ -(distances ** (5 / 3)) @ modes
    variances = np.diag(covariance)
    assert near(covariance, np.diag(variances)) and np.all(np.diff(variances) < 1e-6 * variances[0])
    assert near(modes.T @ modes, BENCH.actuators * np.eye(len(variances)))
    few = invert(BENCH.interaction, "--map", BENCH.map, "--basis", "kl", "--modes", 14)
    assert (
        cosine(few.modes[:, :2] @ few.modes[:, :2].T @ BENCH.places[:, 0], BENCH.places[:, 0])
        > 0.99
    )
    assert near(few.matrix, few.modes @ np.linalg.pinv(BENCH.interaction @ few.modes))


def test_edge_actuators_follow_their_neighbours(invert):
    bench = Fried(margin=1.2)
    strengths = np.linalg.norm(bench.interaction, axis=0)
    result = invert(bench.interaction, "--map", bench.map, "--slave", 0.3)
    slaved = result.figures["slaved"]
    assert slaved == list(np.flatnonzero(strengths < 0.3 * np.median(strengths))) != []
    for slave in slaved:
        distances = np.linalg.norm(bench.places - bench.places[slave], axis=1)
        distances[slaved] = np.inf
        weights = (distances <= 1.5 * distances.min()) / distances**2
        assert near(result.matrix[slave], weights @ result.matrix / weights.sum())
    assert near(result.matrix @ bench.interaction @ result.modes, result.modes)


def test_masked_and_dead_actuators_are_left_alone(invert):
    interaction = BENCH.noisy(0.01)
    interaction[:, 30] -= BENCH.interaction[:, 30]
    result = invert(interaction, "--boxes", BENCH.boxes, "--mask", "3,17-18")
    assert result.figures["masked"] == [3, 17, 18, 30]
    assert not result.matrix[[3, 17, 18, 30]].any() and not result.modes[[3, 17, 18, 30]].any()
    free = np.delete(np.arange(BENCH.actuators), [3, 17, 18])
    matrix = invert(interaction, "--mask", "3,17-18").matrix
    assert near(matrix[free], np.linalg.pinv(interaction[:, free], 0.05))


def test_own_modes_are_kept_as_they_are(invert):
    modes = np.random.default_rng(3).normal(size=(BENCH.actuators, 9)) * np.logspace(-3, 3, 9)
    result = invert(BENCH.interaction, "--basis", np.c_[modes, modes[:, 1] + modes[:, 2]])
    assert near(result.modes / modes, np.ones_like(modes), 1e-6)
    assert near(result.matrix, modes @ np.linalg.pinv(BENCH.interaction @ modes))
    assert invert(BENCH.interaction, "--basis", modes, "--modes", 4).modes.shape[1] == 4


@pytest.mark.slow
def test_a_large_mirror_keeps_its_tilt(invert):
    bench = Fried(40, margin=0.75)
    interaction = bench.noisy(0.0005)
    result = invert(interaction, "--boxes", bench.boxes)
    assert result.figures["removed"] == ["piston", "waffle"]
    assert result.figures["cutoff"] == pytest.approx(0.5 / np.sqrt(bench.actuators))
    assert invert(interaction, "--boxes", bench.boxes, "--waffle", "keep").figures["condition"] > 20
    tilts = interaction @ bench.places
    assert near(interaction @ (result.matrix @ tilts), tilts, 0.02)
    assert near(result.matrix @ (interaction @ result.modes[:, ::50]), result.modes[:, ::50])


def test_other_labs_files(invert, aortc, shared, tmp_path):
    samples = shared / "samples"
    irtf = invert(samples / "irtf_imat.npy")
    assert near(irtf.matrix, np.linalg.pinv(np.load(samples / "irtf_imat.npy"), 0.05))
    (tmp_path / "out.fits").unlink()

    assert "aortc convert" in invert(samples / "kalao_respm.fits", status=2)
    cube = fits.getdata(samples / "kalao_respm.fits").astype(float)
    kalao = np.r_[cube[..., :11].reshape(144, -1).T, cube[..., 11:].reshape(144, -1).T]
    boxes = np.c_[np.argwhere(np.ones((11, 11)))[:, ::-1], np.ones((121, 2))]
    tilts = invert(kalao, "--boxes", boxes, "--basis", "zernike", "--modes", 2, *PLAIN).modes
    seen = tilts.any(axis=1)
    grid = np.argwhere(np.ones((12, 12)))[seen]
    places = np.c_[tilts[seen], np.ones(seen.sum())]
    misses = np.linalg.norm(places @ np.linalg.lstsq(places, grid, rcond=None)[0] - grid, axis=1)
    assert seen.sum() > 115 and np.median(misses) < 0.2
    result = invert(kalao, "--map", np.ones((12, 12)))
    assert set(np.flatnonzero(~kalao.any(axis=0))) < set(result.figures["slaved"])
    assert near(result.matrix @ kalao @ result.modes, result.modes)

    papyrus, interaction = np.load(samples / "papyrus_m2c.npy"), Fried(16, 0.7).interaction
    result = invert(interaction, "--basis", samples / "papyrus_m2c.npy", "--cutoff", 0.001)
    assert near(result.matrix, papyrus @ np.linalg.pinv(interaction @ papyrus))


@pytest.mark.parametrize(
    "interaction, options, cause",
    [
        (np.zeros((6, 3)), [], "all zeros"),
        (np.full((6, 3), np.nan), [], "finite"),
        (np.ones((6, 3)), ["--mask", "0-2"], "all zeros, but for what is masked"),
        (np.ones((6, 3)), ["--mask", "3"], "no actuator 3"),
        (np.ones((6, 3)), ["--mask", "one"], "not a list of actuators"),
        (np.ones((6, 3)), ["--modes", 2], "only 1 independent modes"),
        (np.ones((6, 3)), ["--basis", "kl"], "give --map or --boxes"),
        (np.ones((6, 3)), ["--waffle", "remove"], "give --map or --boxes"),
        (np.ones((6, 3)), ["--basis", "zernicke"], 'no file "zernicke"'),
        (np.ones((6, 3)), ["--basis", np.ones((2, 3))], "transposes it"),
        (np.ones((6, 3)), ["--boxes", np.ones((5, 4))], "5 boxes make 10 slopes"),
        (np.ones((6, 3)), ["--map", np.ones((2, 2))], "the mask has 4 actuators"),
        (np.ones((6, 3)), ["--weights", "1,2"], "one for each sensor"),
        (np.ones((6, 3)), ["--method", "magic"], "least-squares"),
        (np.ones((6, 3)), ["--predict"], "minimum-variance"),
        (np.ones((6, 3)), ["--method", "minimum-variance"], "--out"),
        (np.ones((6, 3)), ["--piston", "yes"], "remove, keep or auto"),
        (np.ones((6, 3)), ["--modes-out", "./interaction.npy"], "would be overwritten"),
        (np.full((6, 3), 1e-42), [], "too large for 32 bits"),
        (np.ones((1, 16385)), [], "at most"),
    ],
)
def test_bad_input_is_refused(invert, interaction, options, cause):
    assert cause in invert(interaction, *options, status=2)


def test_slow_kernels_are_replaced(plugins, tmp_path):
    if "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no better kernels")
    settings = {"LD_PRELOAD": plugins / "old_openblas.so", "OPENBLAS_VERBOSE": "2"}
    settings["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    environment = {k: v for k, v in os.environ.items() if k != "OPENBLAS_CORETYPE"} | settings
    done = subprocess.run([BUILD / "aortc", "tune", "--help"], env=environment, capture_output=True)
    cores = [line.split()[1] for line in done.stderr.splitlines() if line.startswith(b"Core:")]
    assert done.returncode == 0 and len(cores) == 2 and cores[1] in (b"Haswell", b"SkylakeX")


def test_the_names_ending_chooses_the_format(aortc, tmp_path):
    interaction = np.random.default_rng(1).normal(size=(40, 12))
    np.save(tmp_path / "d.npy", interaction)
    files = "--out", "r.npy", "--modes-out", "m.txt"
    aortc("calibrate", "control", "--interaction", "d.npy", *files)
    assert np.allclose(np.load(tmp_path / "r.npy"), np.linalg.pinv(interaction), atol=1e-5)
    assert np.loadtxt(tmp_path / "m.txt").shape == (12, 12)
