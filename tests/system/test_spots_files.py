"""What `aortc spots` reads and writes."""

import frames as f
import numpy as np
import pytest
import spotting
from astropy.io import fits
from frames import Lenslets
from spotting import distances, points

survey = spotting.survey


def test_a_cube_is_averaged_and_a_dark_subtracted(survey, aortc, tmp_path):
    rng = np.random.default_rng(1)
    light, truth = Lenslets(peak=4, noise=0).expose(0)
    dark = rng.normal(500, 50, light.shape)
    cube = dark + rng.normal(light, 5, (60, *light.shape))
    cube[0] = np.nan
    np.save(tmp_path / "dark.npy", dark)
    found, _ = survey(cube, "--dark", "dark.npy")
    assert len(found["spots"]) == len(truth)
    assert distances(points(found["spots"]), truth).max() < 1
    aortc("spots", "frame.npy", status=1)


def test_the_files_that_it_writes(survey, aortc, tmp_path):
    frame, _ = Lenslets().expose(0)
    found, boxes = survey(frame)
    for name, read in [("b.npy", np.load), ("b.fits", fits.getdata)]:
        aortc("spots", "frame.npy", "--out", name, "--force")
        np.testing.assert_array_equal(read(tmp_path / name), boxes)
    picture = (tmp_path / found["picture"]).read_bytes()
    zoom = 1024 // frame.shape[1]
    pixels, palette = f.read_png(picture)
    assert pixels.shape == (frame.shape[0] * zoom, frame.shape[1] * zoom)
    assert (palette[pixels[boxes[:, 1] * zoom, boxes[:, 0] * zoom]] == [40, 150, 255]).all()
    assert np.ptp(palette[pixels[0]], axis=1).max() == 0


def test_an_edited_table_and_the_frame_are_never_lost(aortc, tmp_path):
    (tmp_path / "boxes.txt").write_text("1 2 3 4\n")
    (tmp_path / "notes.png").write_text("old")
    np.save(tmp_path / "frame.npy", Lenslets().expose(0)[0])
    for out, kept in [("boxes.txt", "boxes.txt"), ("notes.txt", "notes.png")]:
        assert kept in aortc("spots", "frame.npy", "--out", out, status=2).stderr
    assert (tmp_path / "boxes.txt").read_text() == "1 2 3 4\n"
    assert (tmp_path / "notes.png").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3
    piped = aortc("spots", "frame.npy", "--out", "/dev/stdout", "--png", "/dev/null").stdout
    aortc("spots", "frame.npy", "--out", "boxes.txt", "--force")
    assert piped == (tmp_path / "boxes.txt").read_text()
    before = (tmp_path / "frame.npy").read_bytes()
    done = aortc("spots", "frame.npy", "--out", "./frame.npy", "--force", status=2)
    assert "two things" in done.stderr
    assert (tmp_path / "frame.npy").read_bytes() == before


@pytest.mark.parametrize(
    ("frame", "options", "status", "words"),
    [
        (np.zeros((64, 64)), [], 1, "no spots"),
        (np.zeros((1, 1)), [], 1, "no spots"),
        (np.zeros((1, 40)), ["--sensor", "pyramid"], 1, "no pupils"),
        (np.eye(40) * 3e38, [], 1, "no spots"),
        (np.full((9, 9), np.nan), [], 2, "none of its values is finite"),
        (np.zeros(9), [], 2, "(height, width)"),
        (np.zeros((9, 9)), ["--sensor", "curvature"], 2, "shack-hartmann or pyramid"),
        (np.zeros((9, 9)), ["--dark", "dark.npy"], 2, "the dark is 9 x 8"),
    ],
)
def test_unusable_frames(aortc, tmp_path, frame, options, status, words):
    np.save(tmp_path / "frame.npy", frame)
    np.save(tmp_path / "dark.npy", np.zeros((8, 9)))
    done = aortc("spots", "frame.npy", "--json", *options, status=status)
    assert words in done.stderr and done.stdout == ""
