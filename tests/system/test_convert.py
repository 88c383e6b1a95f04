"""`aortc convert` against the same rearrangements in numpy."""

import json

import numpy as np
import pytest
from astropy.io import fits
from causes import assert_names

RNG = np.random.default_rng(1)
MASK = np.array([[0, 1, 1, 0, 0], [1, 1, 0, 1, 1], [0, 1, 1, 1, 0]], bool)
X, Y = RNG.normal(size=(2, 7, *MASK.shape)).astype("f4") * MASK
INTERACTION = np.r_[X[:, MASK].T, Y[:, MASK].T]
PAIRS = np.stack([X, Y], -1)
BY_COLUMNS = np.where(MASK, np.cumsum(MASK.T).reshape(MASK.T.shape).T, 0)
DOWN = np.r_[X.swapaxes(1, 2)[:, MASK.T].T, Y.swapaxes(1, 2)[:, MASK.T].T]


@pytest.fixture
def convert(aortc, tmp_path):
    """Arrays among the arguments become files. Gives the result, or with status 2 the message."""

    def run(kind, source, *options, status=0):
        words = [source, *options]
        for k, word in enumerate(words):
            if isinstance(word, np.ndarray):
                words[k] = f"in{k}.npy"
                np.save(tmp_path / words[k], word)
        (tmp_path / "out.npy").unlink(missing_ok=True)
        run.done = aortc("convert", kind, words[0], "out.npy", *words[1:], status=status)
        assert (tmp_path / "out.npy").exists() == (status == 0)
        return run.done.stderr if status else np.load(tmp_path / "out.npy")

    return run


def same(result, expected):
    np.testing.assert_array_equal(result, np.asarray(expected, "f4"), strict=True)


CONVENTIONS = {
    "transposed": (INTERACTION.T, "blocks"),
    "interleaved": (PAIRS[:, MASK].reshape(7, -1).T, "interleaved"),
    "pairs": (PAIRS[:, MASK], "interleaved"),
    "y first": (np.roll(INTERACTION, 9, 0), "blocks", "--swap-xy"),
    "every cell": (np.c_[X.reshape(7, -1), Y.reshape(7, -1)], "blocks", "--subapertures", MASK),
    "pictures of pairs": (PAIRS, "interleaved", "--subapertures", MASK),
    "side by side": (np.dstack([X, Y]), "side-by-side", "--subapertures", MASK),
    "planes last": (np.dstack([X, Y]).transpose(1, 2, 0), "side-by-side", "--subapertures", MASK),
    "stacked": (np.hstack([X, Y]), "stacked", "--subapertures", MASK),
    "two planes": (np.stack([X, Y], 1), "stacked", "--subapertures", MASK),
    "down the columns": (DOWN, "blocks", "--subapertures", MASK, "--by-columns"),
    "every cell, down the columns": (
        np.r_[X.T.reshape(-1, 7), Y.T.reshape(-1, 7)],
        *("blocks", "--subapertures", MASK, "--by-columns"),
    ),
    "numbered from 1": (DOWN, "blocks", "--subapertures", BY_COLUMNS),
    "numbered from 0": (DOWN, "blocks", "--subapertures", BY_COLUMNS - 1),
}


@pytest.mark.parametrize("name", CONVENTIONS)
def test_each_convention_of_slopes(convert, name):
    source, *options = CONVENTIONS[name]
    same(convert("interaction", source, "--slopes", *options), INTERACTION)
    assert convert.done.stderr == ""
    same(convert("control", source, "--slopes", *options), INTERACTION.T)
    first = source[0] if len(source) == 7 else source[..., 0]
    same(convert("slopes", first, "--slopes", *options), INTERACTION[:, 0])


def test_shapes_and_modes_take_the_mirrors_numbering(convert):
    pictures = np.where(MASK, X, np.nan)
    same(convert("shape", pictures[0], "--actuators", MASK, "--scale", -2), -2 * X[0][MASK])
    same(convert("modes", pictures, "--actuators", BY_COLUMNS), DOWN[:9])
    same(convert("array", X[0], "--transpose"), X[0].T)
    for whole in (X[0], X[0].ravel("F")):
        same(convert("shape", whole, "--actuators", MASK, "--by-columns"), DOWN[:9, 0])
    same(convert("modes", DOWN[:, 0], "--first", "actuators"), DOWN[:, :1])


def test_boxes_and_slopes_keep_step(convert):
    place = ["--pitch", 6.4, "--x", 2, "--y", 1]
    boxes = [[round(2 + 6.4 * x), round(1 + 6.4 * y), 6, 6] for y, x in np.argwhere(MASK)]
    same(convert("boxes", BY_COLUMNS, *place), boxes)
    same(convert("boxes", BY_COLUMNS, *place, "--keep-numbering"), sorted(boxes))
    options = ["--slopes", "stacked", "--subapertures", BY_COLUMNS, "--keep-numbering"]
    same(convert("interaction", np.hstack([X, Y]), *options), DOWN)


SQUARE, NUMBERS = np.ones((6, 4)), np.arange(6).reshape(2, 3)
REFUSED = {
    "no layout": ("slopes", X[0], [], "--slopes blocks"),
    "either way round": ("interaction", SQUARE, ["--slopes", "blocks"], "--first slopes or"),
    "neither way": ("interaction", np.ones((3, 5)), ["--slopes", "blocks"], "not (2 N,)"),
    "wrong word": ("modes", SQUARE, ["--first", "slopes"], "actuators or modes"),
    "another map": (
        "slopes",
        np.ones(8),
        ["--slopes", "blocks", "--subapertures", MASK],
        "9 in use",
    ),
    "map turned": ("shape", X[0], ["--actuators", MASK.T], "which is (5, 3)"),
    "no map": ("shape", X[0], [], "--actuators MAP"),
    "one zero": ("shape", np.ones((2, 3)), ["--actuators", NUMBERS], "--numbered-from"),
    "a number twice": ("shape", X[0], ["--actuators", MASK * 2], "2 twice"),
    "a number missing": ("shape", X[0], ["--actuators", BY_COLUMNS * 2], "lacks the number 1"),
    "not a map": ("shape", X[0], ["--actuators", MASK / 2], "holds 0.5"),
    "an empty map": ("shape", X[0], ["--actuators", MASK * 0], "no number above 0"),
    "not finite": ("shape", np.where(MASK, np.nan, 0), ["--actuators", MASK], "(0, 1)"),
    "overflow": ("array", SQUARE * 1e20, ["--scale", 1e30], "after --scale"),
    "nowhere": ("boxes", MASK, ["--pitch", 8], "--x"),
    "an option of another kind": ("shape", np.ones(4), ["--transpose"], "unknown option"),
    "no kind": ("matrix", SQUARE, [], "interaction, control"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_in_doubt_is_refused(convert, name):
    kind, source, options, words = REFUSED[name]
    assert words in convert(kind, source, *options, status=2)


def test_a_map_with_one_zero_either_way(convert):
    same(convert("shape", NUMBERS + 5, "--actuators", NUMBERS, "--numbered-from", 0), range(5, 11))
    same(convert("shape", NUMBERS + 5, "--actuators", NUMBERS, "--numbered-from", 1), range(6, 11))


@pytest.mark.parametrize("ending", ["fits", "txt", "csv"])
@pytest.mark.parametrize("array", [INTERACTION * 1e-7, NUMBERS, NUMBERS[:, :2], X[0, 1]])
def test_each_format_holds_the_same_values(convert, aortc, tmp_path, ending, array):
    convert("array", array)
    path = tmp_path / f"again.{ending}"
    aortc("convert", "array", "out.npy", path)
    separator = "," if ending == "csv" else None
    outside = fits.getdata(path) if ending == "fits" else np.loadtxt(path, delimiter=separator)
    same(outside.astype("f4"), array)
    same(convert("array", path), array)


def test_nothing_is_replaced_unasked(aortc, tmp_path):
    (tmp_path / "a.txt").write_text("1 2\n")
    (tmp_path / "b.txt").write_text("mine")
    assert "--force" in aortc("convert", "array", "a.txt", "b.txt", status=2).stderr
    aortc("convert", "array", "absent.txt", "b.txt", "--force", status=2)
    assert (tmp_path / "b.txt").read_text() == "mine"
    assert ".npy" in aortc("convert", "array", "a.txt", "b.mat", status=2).stderr
    aortc("convert", "array", "a.txt", "b.txt", "--force")
    assert np.loadtxt(tmp_path / "b.txt").tolist() == [1, 2]


def test_a_real_response_cube(shared, convert):
    path = shared / "samples/kalao_respm.fits"
    cube = fits.getdata(path)
    x, y, valid, driven = cube[..., :11], cube[..., 11:], cube.any(0)[:, :11], cube.any((1, 2))
    whole = convert("interaction", path, "--slopes", "side-by-side")
    same(whole, np.c_[x.reshape(144, -1), y.reshape(144, -1)].T)
    maps = ["--subapertures", valid, "--actuators", driven.reshape(12, 12)]
    result = convert("interaction", path, "--slopes", "side-by-side", *maps)
    same(result, np.c_[x[:, valid], y[:, valid]][driven].T)
    assert result.shape == (184, 127) and convert.done.stderr == ""


def test_a_real_matrix_with_its_doubled_mask(shared, convert):
    matrix, mask = shared / "samples/irtf_imat.npy", shared / "samples/irtf_valid.npy"
    assert "--first" in convert("interaction", matrix, "--slopes", "blocks", status=2)
    result = convert("interaction", matrix, "--slopes", "blocks", "--subapertures", mask, "--json")
    same(result, np.load(matrix))
    said = json.loads(convert.done.stdout)
    assert (said["first"], said["subapertures"]["used"]) == ("slopes", 116)
    boxes = convert("boxes", mask, "--pitch", 28, "--x", 0, "--y", 0)
    same(boxes[:, 1::-1], 28 * np.argwhere(np.load(mask)[:12]))


def test_a_real_index_map(shared, convert):
    path = shared / "samples/eris_subap_map.fits"
    numbers = fits.getdata(path)[fits.getdata(path) >= 0]
    result = convert("slopes", np.arange(2480), "--slopes", "interleaved", "--subapertures", path)
    same(result, np.r_[2 * numbers, 2 * numbers + 1])


def test_a_real_flat_as_a_picture(shared, convert):
    flat, numbers = shared / "samples/alpao97_flat.fits", shared / "samples/alpao97_map.fits"
    result = convert("shape", flat, "--actuators", numbers)
    same(result, [fits.getdata(flat)[fits.getdata(numbers) == k][0] for k in range(1, 98)])
    assert_names(convert.done.stderr, 24)


def test_real_modes_and_a_flat_in_text(shared, convert):
    modes, flat = shared / "samples/papyrus_m2c.npy", shared / "samples/papyrus_flat.txt"
    assert "--first" in convert("modes", modes, status=2)
    same(convert("modes", modes, "--first", "actuators"), np.load(modes))
    same(convert("shape", flat), np.loadtxt(flat))


@pytest.mark.parametrize("dead", [[3], [0, 8], [2, 3, 5]])
@pytest.mark.parametrize("form", ["from 1", "from 0", "mask"])
def test_dead_actuators_keep_their_channels_and_get_zero(convert, form, dead):
    numbers = np.where(MASK, np.cumsum(MASK).reshape(MASK.shape), 0)
    marked = np.isin(numbers - 1, dead)
    marks = {"from 1": (-1, numbers), "from 0": (-2, numbers - 1), "mask": (-1, MASK)}[form]
    options = ["--actuators", np.where(marked, *marks)]
    options += ["--numbered-from", 0] if form == "from 0" and 0 in dead else []
    expected = np.where(marked, 0, X[0])[MASK]
    for source in (np.where(marked, np.nan, X[0]), X[0][MASK], X[0][MASK & ~marked]):
        same(convert("shape", source, *options), expected)
        assert "dead" in convert.done.stdout


def test_a_pyramids_response_in_whole_frames(convert):
    frames = RNG.normal(size=(5, 9, 12))
    y, x = np.divmod(RNG.permutation(9 * 12)[:40], 12)
    boxes = np.c_[x, y, np.ones((40, 2))]
    for source in (frames, np.moveaxis(frames, 0, 2)):
        first = ["--first", "actuators" if source is frames else "slopes"]
        result = convert("interaction", source, "--slopes", "frames", "--boxes", boxes, *first)
        same(result, frames[:, y, x].T)
    same(convert("slopes", frames[0], "--slopes", "frames", "--boxes", boxes), frames[0, y, x])
    for source, wrong, cause in [
        (frames[0, :5], boxes, "all the boxes"),
        (frames[0], 2 * boxes, "single pixel"),
    ]:
        assert cause in convert("slopes", source, "--slopes", "frames", "--boxes", wrong, status=2)


def test_any_array_keeps_its_nan(convert):
    values = np.where(MASK, X[0], np.nan)
    same(convert("array", values), values)
    same(convert("array", values, "--transpose", "--scale", 2), 2 * values.T)
