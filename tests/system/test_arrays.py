"""The array readers against what numpy and astropy make of the same files."""

import gzip
import io
import json
import os
import re
import subprocess
import sys
from urllib.parse import unquote

import numpy as np
import pytest
from astropy.io import fits
from conftest import BUILD

import aortc as package

PROGRAM = BUILD / "tests/programs/array_copy"
U8, U16, F32, I16 = 1, 2, 3, 4
FORMATS = {"b1": U8, "u1": U8, "u2": U16, "i1": I16, "i2": I16}
INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")


@pytest.fixture
def copy(tmp_path):
    """Gives what the reader saw in a file, or with status 2 its message."""

    def run(name, *text, status=0):
        out = "copy.fits"
        done = subprocess.run(
            [PROGRAM, name, out, *text], cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stderr
        return done.stderr if status else fits.getdata(tmp_path / out, header=True, memmap=False)

    return run


def assert_same(values, expected):
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(values, np.asarray(expected).astype("f4"))
    assert values.shape == np.shape(expected)


def extremes(kind, shape=(3, 4, 5)):
    values = np.random.default_rng(1).uniform(0, 100, shape).astype(kind)
    if kind[0] == "f":
        limits = np.finfo(kind)
        special = [np.nan, np.inf, -np.inf, limits.min, limits.tiny, limits.smallest_subnormal]
        values.flat[:6] = special
    elif kind[0] == "b":
        values.flat[::3] = False
    else:
        values.flat[:2] = np.iinfo(kind).min, np.iinfo(kind).max
    return values


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def as_npy(values):
    return saved(lambda file: np.save(file, values))


def as_fits(*hdus, **options):
    return saved(lambda file: fits.HDUList(list(hdus)).writeto(file, **options))


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 2]) + content[at + 1 :]


def test_every_sample(shared, copy):
    readers = {".fits": fits.getdata, ".npy": np.load, ".txt": np.loadtxt}
    paths = [path for path in (shared / "samples").iterdir() if path.suffix in readers]
    assert len(paths) >= 17
    for path in paths:
        assert_same(copy(path)[0], readers[path.suffix](path))


@pytest.mark.parametrize("kind", ["b1", *INTEGERS, "f2", "f4", "f8"])
def test_npy_of_any_type_order_and_version(tmp_path, copy, kind):
    for endian, order, version in [("<", "C", 1), (">", "C", 2), ("<", "F", 3), (">", "F", 1)]:
        expected = extremes(kind, (2, 3, 4, 5)).astype(endian + kind, order=order)
        with open(tmp_path / "in", "wb") as file:
            np.lib.format.write_array(file, expected, version=(version, 0))
        values, header = copy("in")
        assert_same(values, expected)
        assert header["PIXELS"] == FORMATS.get(kind, F32)


@pytest.mark.parametrize("kind", [*INTEGERS, "f4", "f8"])
def test_fits_of_any_type(tmp_path, copy, kind):
    fits.writeto(tmp_path / "in", extremes(kind))
    values, header = copy("in")
    assert_same(values, extremes(kind))
    assert header["PIXELS"] == FORMATS.get(kind, F32)


@pytest.mark.parametrize(
    "cards, expected",
    [
        ({"BSCALE": 0.5, "BZERO": 10}, [[10.5, 11], [6.5, 12]]),
        ({"BLANK": -7}, [[1, 2], [np.nan, 4]]),
        ({"BLANK": -7, "BZERO": 32768}, [[32769, 32770], [np.nan, 32772]]),
    ],
)
def test_fits_scaling_and_blanks(tmp_path, copy, cards, expected):
    hdu = fits.PrimaryHDU(np.array([[1, 2], [-7, 4]], "i2"))
    hdu.header.update(cards)
    hdu.writeto(tmp_path / "in")
    values, header = copy("in")
    assert_same(values, expected)
    assert header["PIXELS"] == F32


@pytest.mark.parametrize(
    "kind, options",
    [
        ("u2", {}),
        ("i2", {"compression_type": "HCOMPRESS_1"}),
        ("f4", {}),
        ("f4", {"compression_type": "GZIP_2", "quantize_level": 0}),
    ],
)
def test_tile_compressed_fits(tmp_path, copy, kind, options):
    data = np.random.default_rng(2).uniform(0, 4000, (7, 201, 199)).astype(kind)
    if kind == "f4":
        data[3, 4, 5] = np.nan
    fits.CompImageHDU(data, **options).writeto(tmp_path / "in")
    assert_same(copy("in")[0], fits.getdata(tmp_path / "in"))


IMAGE = np.arange(1.0, 3001).reshape(50, 60)
TABLE = fits.BinTableHDU.from_columns([fits.Column("A", "E", array=[1, 2])])
NPY = as_npy(IMAGE)
FITS = as_fits(fits.PrimaryHDU(IMAGE, fits.Header({"OBSERVER": "nobody"})))
TILED = as_fits(fits.PrimaryHDU(), fits.CompImageHDU(IMAGE.astype("i2")))
PLACEHOLDER = as_fits(fits.PrimaryHDU(np.zeros(2)), fits.ImageHDU(IMAGE))
SUMMED = as_fits(fits.PrimaryHDU(IMAGE, fits.Header({"BSCALE": 1, "A": "nobody"})), checksum=True)
SUMMED_EXTENSION = as_fits(fits.PrimaryHDU(), fits.ImageHDU(IMAGE), checksum=True)
SEVERAL = as_fits(
    fits.PrimaryHDU(IMAGE),
    TABLE,
    *(fits.ImageHDU(n * IMAGE, name=name) for n, name in [(2, "DARK 1"), (3, "SCI"), (4, "SCI")]),
)
READABLE = {
    "extension": as_fits(fits.PrimaryHDU(), TABLE, fits.ImageHDU(), fits.ImageHDU(IMAGE)),
    "placeholder": PLACEHOLDER,
    "placeholder before tiles": as_fits(
        fits.PrimaryHDU(np.zeros(1, "u1")), fits.CompImageHDU(IMAGE.astype("i2"))
    ),
    "a table behind": as_fits(fits.PrimaryHDU(IMAGE), TABLE),
    "rubbish behind": FITS + b"rubbish" * 999,
    "checksums": SUMMED,
    "checksums in an extension": SUMMED_EXTENSION,
    "checksums of tiles": as_fits(
        fits.PrimaryHDU(), fits.CompImageHDU(IMAGE.astype("i2")), checksum=True
    ),
    "an MD5": as_fits(fits.PrimaryHDU(IMAGE, fits.Header({"CHECKSUM": "0f" * 16}))),
    "gzipped fits": gzip.compress(FITS),
    "gzipped npy": gzip.compress(NPY),
    "gzipped text": gzip.compress(saved(lambda file: np.savetxt(file, IMAGE))),
    "gzipped in two parts": gzip.compress(NPY[:999]) + gzip.compress(NPY[999:]),
    "unpadded": FITS[: 2880 + IMAGE.nbytes],
    "illegal card": FITS.replace(b"OBSERVER= 'nobody  '", b"ob server=\t'J\xfcrgen  "),
    "free-format card": FITS.replace(b"=                    T", b"= T                   ", 1),
    "python 2": NPY.replace(b"(50, 60), }  ", b"(50L, 60L), }"),
}
REFUSED = {
    "objects": (as_npy(np.array([{}, 1])), "Python objects"),
    "complex": (as_npy(IMAGE * 1j), "complex"),
    "structured": (as_npy(np.zeros(3, [("shape", "f4")])), "structured"),
    "strings": (as_npy(np.array(["1"])), "text"),
    "columns of boxes out of order": (
        b"# y x height width\n1 2 3 4\n",
        "order x, y, width, height",
    ),
    "no values": (as_npy(np.zeros((0, 4))), "no values"),
    "two arrays": (NPY + NPY, "more data follow"),
    "five axes npy": (as_npy(np.zeros((2,) * 5)), "axes"),
    "five axes fits": (as_fits(fits.PrimaryHDU(np.zeros((2,) * 5))), "5 axes"),
    "nothing": (as_fits(fits.PrimaryHDU(), fits.ImageHDU()), "no HDU holds an image"),
    "several": (SEVERAL, "[0] PRIMARY (50, 60), [2] DARK 1 (50, 60), [3] SCI"),
    "very many": (as_fits(fits.PrimaryHDU(), *map(fits.ImageHDU, IMAGE.T)), "...; put the name"),
    "small but not zero": (as_fits(fits.PrimaryHDU(np.ones(2)), fits.ImageHDU(IMAGE)), "[1]"),
    "two as small": (as_fits(fits.PrimaryHDU(np.zeros(2)), fits.ImageHDU(np.ones(2))), "[1]"),
    "placeholder and table": (as_fits(fits.PrimaryHDU(np.zeros(2)), TABLE), "[1:A]"),
    "cut behind a placeholder": (PLACEHOLDER[: 2 * 2880 + 300], "truncated"),
    "flipped value": (flipped(SUMMED, 2888), "DATASUM"),
    "flipped value in an extension": (flipped(SUMMED_EXTENSION, 2 * 2880 + 8), "DATASUM"),
    "flipped card": (flipped(SUMMED, SUMMED.index(b"nobody")), "CHECKSUM"),
    "cut npy": (NPY[:-1], "truncated"),
    "cut npy header": (NPY[:40], "truncated"),
    "cut fits": (FITS[: 2880 + IMAGE.nbytes - 1], "truncated"),
    "cut fits header": (FITS[:300], "truncated"),
    "cut tiles": (TILED[:-2880], "truncated"),
    "tiles of no size": (re.sub(rb"(ZTILE1  = +)60", rb"\1 0", TILED), "damaged"),
    "cut gzip": (gzip.compress(FITS)[:-100], "truncated"),
    "cut gzipped text": (gzip.compress(b"1\n" * 99, 0)[:-20] + bytes(4), "truncated"),
    "huge npy": (NPY.replace(b"(50, 60), }" + b" " * 16, b"(4294967296, 4294967296), }"), "large"),
    "huge fits": (FITS.replace(b"           50", b"9999999999950"), "too large"),
}


@pytest.mark.parametrize("case", READABLE)
def test_files_as_they_are_found(tmp_path, copy, case):
    assert READABLE[case] not in (FITS, NPY)
    (tmp_path / "in").write_bytes(READABLE[case])
    assert_same(copy("in")[0], IMAGE)


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_name_file_and_cause(tmp_path, copy, case):
    content, cause = REFUSED[case]
    (tmp_path / "in").write_bytes(content)
    message = copy("in", status=2)
    assert message.startswith("in: ") and cause in message


def test_brackets_name_one_array_of_several(tmp_path, copy):
    (tmp_path / "a[b]").write_bytes(gzip.compress(SEVERAL))
    for member, factor in [("0", 1), ("primary", 1), ("Dark 1", 2), ("4", 4)]:
        assert_same(copy(f"a[b][{member}]")[0], factor * IMAGE)
    for member in ["SCI", "FLAT", "5", "2;1", "2:3,1:2"]:
        assert "[3] SCI" in copy(f"a[b][{member}]", status=2)
    (tmp_path / "a[b][0]").write_bytes(as_npy(-IMAGE))
    assert_same(copy("a[b][0]")[0], -IMAGE)
    assert "one array" in copy("a[b][0][0]", status=2)


def test_a_named_array_goes_from_the_ini_file_through_a_recording_and_its_replay(
    tmp_path, service, aortc
):
    rng = np.random.default_rng(4)
    arrays = {"FRAME": rng.uniform(9, 99, (8, 8)), "A": np.eye(2, 8), "B": rng.normal(size=(2, 8))}
    hdus = [fits.ImageHDU(array, name=name) for name, array in arrays.items()]
    (tmp_path / "lab.fits").write_bytes(as_fits(fits.PrimaryHDU(), *hdus))
    running = service(
        "[camera]\ndriver = file\npath = lab.fits[FRAME]\n[sensor]\ngrid = 2\n"
        "[control]\nmatrix = lab.fits[A] ; a comment\n[compute]\nengine = cpu\n"
    )
    aortc("ctl", "set", "control.matrix", "lab.fits[3]")
    assert_same(package.connect(running.socket_path).get("control.matrix"), arrays["B"])
    aortc("record", "--frames", 2, "--pixels", "--out", "run.fits")
    config = unquote(fits.getval(tmp_path / "run.fits", "CONFIG")).splitlines()
    matrix = next(line for line in config if line.startswith("control.matrix")).replace(" = ", "=")
    assert matrix.endswith("/lab.fits[3]")
    aortc("replay", "bench.ini", "run.fits", "--set", matrix, "--out", "again.fits")
    aortc("convert", "array", "again.fits[COMMANDS]", "commands.npy")
    product = arrays["B"] @ fits.getdata(tmp_path / "run.fits", "SLOPES")[0]
    gain = running.ask("get", key="control.gain")["value"]
    np.testing.assert_allclose(np.load(tmp_path / "commands.npy")[0], -gain * product, atol=1e-5)
    for command in (["record", "--frames", 1], ["replay", "bench.ini", "run.fits"]):
        assert "lab.fits" in aortc(*command, "--out", "lab.fits", "--force", status=2).stderr

    with fits.open(tmp_path / "run.fits") as run:
        run[0].header["PIXLOST"] = 1
        run["PIXELS"].data[1] = 0
        run.writeto(tmp_path / "lossy.fits")
    done = aortc("replay", "bench.ini", "lossy.fits", "--out", "/dev/null", "--json")
    assert json.loads(done.stdout)["frames"] == 1


def test_a_real_control_matrix_behind_two_zeros(tmp_path, aortc):
    matrix = np.random.default_rng(5).normal(size=(54, 1464))
    (tmp_path / "in").write_bytes(as_fits(fits.PrimaryHDU(np.zeros(2)), fits.ImageHDU(matrix)))
    aortc("convert", "array", "in", "out.npy")
    assert_same(np.load(tmp_path / "out.npy"), matrix)


@pytest.mark.parametrize("method", ["RICE_1", "HCOMPRESS_1", "PLIO_1"])
def test_damaged_tiles_never_end_the_service(tmp_path, service, method):
    sound = as_fits(fits.PrimaryHDU(), fits.CompImageHDU(IMAGE.astype("i2"), None, None, method))
    (tmp_path / "sound").write_bytes(sound)
    running = service("[camera]\ndriver = file\npath = sound\n[compute]\nengine = cpu\n")
    random, errors = np.random.default_rng(3), []
    with running.connect() as connection:
        for _ in range(12):
            damaged = np.frombuffer(sound, "u1").copy()
            places = random.integers(2 * 2880, len(sound.rstrip(b"\0")), 8)
            damaged[places] = random.integers(0, 256, len(places))
            damaged.tofile(tmp_path / "damaged")
            connection.send("set", key="sensor.dark", value=str(tmp_path / "damaged"))
            errors.append(connection.receive().get("error", ""))
    assert any("damaged FITS" in error for error in errors)
    running.set("sensor.dark", tmp_path / "sound")


@pytest.mark.parametrize("name", ["a [1].fits", "a.fits+1", "!a", "-", "~a", " a", "mem:", "é.gz"])
def test_names_are_only_names(tmp_path, name):
    (tmp_path / name).write_bytes(FITS)
    subprocess.run([PROGRAM, name, name], cwd=tmp_path, check=True, timeout=120)
    assert os.listdir(tmp_path) == [name]
    assert_same(fits.getdata(io.BytesIO((tmp_path / name).read_bytes())), IMAGE)
    assert fits.getval(io.BytesIO((tmp_path / name).read_bytes()), "BITPIX") == -32


@pytest.mark.parametrize("text", ["", 'it\' / 5% "Jürgen"\n& ', "x" * 68, "a b'" * 300 + "&"])
def test_header_text_survives(tmp_path, copy, text):
    (tmp_path / "in").write_bytes(NPY)
    assert unquote(copy("in", text)[1]["NOTE"]) == text
    with fits.open(tmp_path / "copy.fits") as hdus:
        hdus.verify("exception")


def peak_bytes(folder, status=0):
    """Of a copy. A child's peak counts its parent's memory, so a small process stands between."""
    peak = (
        f"import resource, subprocess, sys; assert subprocess.call(sys.argv[1:]) == {status};"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", peak, PROGRAM, "in", "out"]
    return 1024 * int(subprocess.check_output(command, cwd=folder, timeout=300))


@pytest.mark.slow
def test_a_tile_that_claims_a_gigabyte_gets_none(tmp_path):
    tiles = as_fits(fits.PrimaryHDU(), fits.CompImageHDU(IMAGE.astype("i2"), None, None, "PLIO_1"))
    (tmp_path / "in").write_bytes(tiles[: 2 * 2880] + b"\x20" + tiles[2 * 2880 + 1 :])
    assert peak_bytes(tmp_path, status=2) < 100e6


@pytest.mark.slow
@pytest.mark.parametrize("form", ["npy", "fits"])
def test_a_large_matrix_is_in_memory_once(tmp_path, form):
    matrix = np.ones((5316, 9232), "f4", order="F" if form == "npy" else "C")
    with open(tmp_path / "in", "wb") as file:
        (np.save if form == "npy" else fits.writeto)(file, matrix)
    assert matrix.nbytes < peak_bytes(tmp_path) < 1.25 * matrix.nbytes
    for name in ("in", "out"):
        (tmp_path / name).unlink()


def test_replay_refuses_a_header_that_would_crash_cfitsio(aortc, tmp_path):
    (tmp_path / "in").write_bytes(REFUSED["tiles of no size"][0])
    (tmp_path / "grid.ini").write_text("[sensor]\ngrid = 2\n")
    assert "damaged FITS" in aortc("replay", "grid.ini", "in", "--out", "o.fits", status=2).stderr


def test_the_slopes_of_a_recording_never_pass_for_a_frame(aortc, tmp_path):
    (tmp_path / "in").write_bytes(FITS)
    (tmp_path / "grid.ini").write_text("[sensor]\ngrid = 2\n[compute]\nengine = cpu\n")
    aortc("replay", "grid.ini", "in", "--out", "out.fits")
    (tmp_path / "out.gz").write_bytes(gzip.compress((tmp_path / "out.fits").read_bytes()))
    (tmp_path / "file.ini").write_text("[camera]\ndriver = file\npath = out.fits\n")
    for command in (["check", "file.ini"], ["replay", "grid.ini", "out.gz", "--out", "o.fits"]):
        assert "pixels" in aortc(*command, status=2).stderr
