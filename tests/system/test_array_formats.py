"""MATLAB, HDF5, .npz, pictures and tables, against the libraries that wrote them."""

import gzip
import shutil
import subprocess

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tifffile
from astropy.io import fits
from astropy.table import Table
from causes import assert_names
from conftest import BUILD
from PIL import Image

import aortc as package

U8, U16, F32, I16 = 1, 2, 3, 4
RANDOM = np.random.default_rng(1)
CUBE = RANDOM.integers(0, 65536, (5, 18, 35)).astype("u2")
DEEP, GREY = CUBE[0], (CUBE[0] >> 8).astype("u1")
SIGNED = CUBE.view("i2")
REAL = RANDOM.normal(size=(3, 4, 5, 19))
COLOUR = np.stack([GREY, GREY[::-1], GREY // 2], -1)
GREY_RGB = np.stack([GREY] * 3, -1)
OPAQUE = np.dstack([GREY_RGB, np.full_like(GREY, 255)])
FLAT, MASK = REAL[0, 0, 0], GREY > 99
SPARSE = np.where(MASK, DEEP, 0.0)


def picture(values, kind, mode=None, **options):
    image = Image.fromarray(values)
    return lambda path: (image.convert(mode) if mode else image).save(path, kind, **options)


def tiff(*series, photometric="minisblack", **options):
    def write(path):
        with tifffile.TiffWriter(path, byteorder=options.get("byteorder")) as file:
            for values in series:
                rest = {key: value for key, value in options.items() if key != "byteorder"}
                file.write(values, photometric=photometric, **rest)

    return write


def matlab(compress=True, **variables):
    return lambda path: scipy.io.savemat(path, variables, False, do_compression=compress)


def hdf5(datasets, userblock=0, **options):
    def write(path):
        with h5py.File(path, "w", userblock_size=userblock) as file:
            for name, values in datasets.items():
                file.create_dataset(name, data=values, **options)

    return write


def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["cube"] = CUBE.T
        file["cube"].attrs["MATLAB_class"] = np.bytes_("uint16")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def numpy(save, *values, **named):
    def write(path):
        with open(path, "wb") as file:
            save(file, *values, **named)

    return write


def table(form="fits", **columns):
    return lambda path: Table(columns).write(path, format=form)


def raw(content):
    return lambda path: path.write_bytes(content)


def changed(write, change):
    def write_changed(path):
        write(path)
        path.write_bytes(change(path.read_bytes()))

    return write_changed


def virtual(path):
    layout = h5py.VirtualLayout(DEEP.shape, "u2")
    layout[:] = h5py.VirtualSource("missing.h5", "a", DEEP.shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("a", layout)


def netcdf(path):
    with h5py.File(path, "w") as file:
        file.attrs["_NCProperties"] = np.bytes_("version=2")
        file.create_dataset("x", (35,), "f4").make_scale("a dimension but not a variable")
        file["x"].attrs["_Netcdf4Dimid"] = 0
        file["a"] = np.where(MASK, GREY.astype("i2"), -9)
        file["a"].attrs.update(scale_factor=[0.5], add_offset=[3.0], _FillValue=np.int16([-9]))


def ascii_table(path):
    column = fits.Column("flat", "F6.2", null="none", array=[0.25, 9, -1.5])
    fits.TableHDU.from_columns([fits.Column("n", "I3", array=[1, 2, 3]), column]).writeto(path)
    path.write_bytes(path.read_bytes().replace(b"  9.00", b"none  "))


def vast(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("a", (10**6, 10**6), "f4", chunks=(99, 99))


def thumbnail_first(path):
    with tifffile.TiffWriter(path) as file:
        file.write(DEEP[::4, ::4], subfiletype=1)
        file.write(DEEP)


def imagej(path):
    tifffile.imwrite(path, CUBE, imagej=True, truncate=True, byteorder=">")


def pgm(values):
    return b"P5\n# a note\n35 18\n65535\n" + values.astype(">u2").tobytes()


NESTED = matlab(wfs={"dark": DEEP, "name": "a", "more": np.array([FLAT, GREY], object)}, b=SIGNED)
GROUPS = hdf5({"a/dark": DEEP, "b/dark": GREY, "b/flat": FLAT})
LOG = {"name": ["a"] * 19, "x": FLAT, "y": -FLAT, "n": np.arange(19, dtype="u2"), "on": FLAT > 0}
CSV = raw(b"Bench 2\nname;y;X\nleft;0,5;1\nright;-2;3,25\n")

# How it is written, the brackets, and what must come of it.
READ = {
    "png": (picture(GREY, "PNG"), "", GREY, U8),
    "png of 16 bits": (picture(DEEP, "PNG"), "", DEEP, U16),
    "png of 1 bit": (picture(MASK, "PNG"), "", MASK, U8),
    "png with a palette": (picture(GREY, "PNG", "P"), "", GREY, U8),
    "png, grey with alpha": (picture(OPAQUE, "PNG"), "", GREY, U8),
    "png's channel": (picture(COLOUR, "PNG"), "[blue]", COLOUR[..., 2], U8),
    "bmp": (picture(GREY, "BMP"), "", GREY, U8),
    "bmp's channel": (picture(COLOUR, "BMP"), "[Red]", GREY, U8),
    "pgm": (picture(GREY, "PPM"), "", GREY, U8),
    "pgm stack": (raw(b"".join(map(pgm, CUBE))), "", CUBE, U16),
    "pgm in text": (raw(b"P2 2 2 4095\n1 2\n3 4095\n"), "", [[1, 2], [3, 4095]], U16),
    "a column named as pgm begins": (raw(b"P2\n0.5\n1.5\n"), "", [0.5, 1.5], F32),
    "tiff": (picture(DEEP, "TIFF", compression="tiff_lzw"), "", DEEP, U16),
    "tiff of 1 bit": (picture(MASK, "TIFF"), "", MASK, U8),
    "tiff with a palette": (picture(GREY, "TIFF", "P"), "", GREY, U8),
    "tiff stack": (tiff(SIGNED, byteorder=">", rowsperstrip=4), "", SIGNED, I16),
    "tiff in tiles": (tiff(CUBE, tile=(16, 16), compression="zlib"), "", CUBE, U16),
    "tiff of floats": (tiff(REAL[0]), "", REAL[0], F32),
    "tiff's second stack": (tiff(GREY, CUBE), "[1]", CUBE, U16),
    "tiff behind a thumbnail": (thumbnail_first, "", DEEP, U16),
    "tiff as ImageJ saves large ones": (imagej, "", CUBE, U16),
    "tiff as tifffile truncates it": (tiff(CUBE, truncate=True), "", CUBE, U16),
    "tiff's plane": (
        tiff(np.moveaxis(COLOUR, 2, 0), photometric="rgb", planarconfig="separate"),
        "[green]",
        COLOUR[..., 1],
        U8,
    ),
    "matlab": (matlab(a=REAL, exposure=2.0, note="words"), "", REAL, F32),
    "matlab's row": (matlab(False, a=FLAT), "", FLAT[None], F32),
    "matlab's logical": (matlab(a=MASK), "", MASK, U8),
    "matlab's sparse": (matlab(a=scipy.sparse.csc_matrix(SPARSE)), "", SPARSE, F32),
    "matlab's variable": (NESTED, "[b]", SIGNED, I16),
    "matlab's field": (NESTED, "[wfs.dark]", DEEP, U16),
    "matlab's cell": (NESTED, "[wfs.more{2}]", GREY, U8),
    "matlab's channel": (matlab(a=COLOUR, b=GREY), "[a,green]", COLOUR[..., 1], U8),
    "matlab 7.3": (matlab_73, "", CUBE, U16),
    "matlab 7.3, gzipped": (changed(matlab_73, gzip.compress), "", CUBE, U16),
    "hdf5": (hdf5({"a/b": REAL.astype(">f8"), "time": 2, "note": "words"}), "", REAL, F32),
    "hdf5 in chunks": (hdf5({"a": CUBE}, 512, chunks=(2, 7, 9), compression="gzip"), "", CUBE, U16),
    "hdf5 of signed": (hdf5({"a": SIGNED}, shuffle=True, fletcher32=True), "", SIGNED, I16),
    "hdf5 of halves": (hdf5({"a": FLAT.astype("f2")}), "", FLAT.astype("f2"), F32),
    "hdf5 of booleans": (hdf5({"a": MASK}), "", MASK, U8),
    "hdf5's path": (GROUPS, "[/b/dark]", GREY, U8),
    "hdf5's last name": (GROUPS, "[flat]", FLAT, F32),
    "hdf5's number": (GROUPS, "[0]", DEEP, U16),
    "hdf5's column": (hdf5({"log": np.rec.fromarrays([FLAT, -FLAT])}), "[f1]", -FLAT, F32),
    "netcdf, packed": (netcdf, "", np.where(MASK, GREY / 2 + 3, np.nan), F32),
    "npz": (numpy(np.savez, a=np.asfortranarray(REAL), b=1, c=["words"] * 2), "", REAL, F32),
    "npz's array": (numpy(np.savez_compressed, a=GREY, b=CUBE), "[b]", CUBE, U16),
    "npy, grey": (numpy(np.save, OPAQUE), "", GREY, U8),
    "npy of three planes": (numpy(np.save, COLOUR / 1), "", COLOUR, F32),
    "npy's channel": (numpy(np.save, COLOUR), "[green]", COLOUR[..., 1], U8),
    "table": (table(name=LOG["name"], flat=FLAT), "", FLAT, F32),
    "table of frames": (table(frames=CUBE), "", CUBE, U16),
    "table of one row": (table(matrix=REAL[:1, 0]), "", REAL[0, 0], F32),
    "table's column": (table(**LOG), "[1:N]", LOG["n"], U16),
    "table's columns": (table(**LOG), "[y, on,x]", np.c_[-FLAT, FLAT > 0, FLAT], F32),
    "table in ascii": (ascii_table, "[n,flat]", [[1, 0.25], [2, np.nan], [3, -1.5]], F32),
    "text's columns": (CSV, "[x,y]", [[1, 0.5], [3.25, -2]], F32),
    "text's column": (table("ascii.commented_header", **LOG), "[n]", LOG["n"], F32),
    "text's truths": (table("ascii.csv", **LOG), "[on]", LOG["on"], F32),
    "pandas' numbered column": (raw(b",0,1\n0,5,6\n1,7,8\n"), "[1]", [6, 8], F32),
}
REFUSED = {
    "colour": (picture(COLOUR, "PNG"), "", "[green]"),
    "colour in npy": (numpy(np.save, COLOUR), "", "[green]"),
    "tiff of a volume": (tiff(CUBE, volumetric=True), "", "a volume"),
    "no channels": (numpy(np.save, GREY), "[red]", "no channels"),
    "bmp cut short, whose header has no size": (
        changed(picture(GREY, "BMP"), lambda old: old[:2] + bytes(4) + old[6:-99]),
        "",
        "truncated",
    ),
    "jpeg": (picture(GREY, "JPEG"), "", "JPEG"),
    "gif": (picture(GREY, "GIF"), "", "GIF"),
    "animation": (
        picture(GREY, "PNG", save_all=True, append_images=[Image.fromarray(~GREY)]),
        "",
        "animated",
    ),
    "matlab 4": (numpy(scipy.io.savemat, {"a": FLAT}, format="4"), "", "MATLAB 4"),
    "octave's two": (raw(b"# type: matrix\n1 2\n# type: matrix\n5 .5\n"), "", "Octave"),
    "several in matlab": (NESTED, "", "[0] wfs.dark (18, 35), [1] wfs.more{1} (1, 19)"),
    "several in npz": (numpy(np.savez, a=GREY, b=FLAT), "", "[0] a (18, 35), [1] b (19,)"),
    "several in tiff": (tiff(GREY, CUBE), "", "[0] (18, 35), [1] (5, 18, 35)"),
    "two of a name": (GROUPS, "[dark]", "more than one"),
    "none of a name": (GROUPS, "[bias]", "[2] b/flat (19,)"),
    "complex beside real": (numpy(np.savez, a=GREY * 1j, b=FLAT), "", "several"),
    "complex matlab": (matlab(a=GREY * 1j), "", "complex"),
    "complex hdf5": (hdf5({"a": GREY * 1j}), "", "complex"),
    "five axes": (hdf5({"a": np.ones((2,) * 5)}), "", "5 axes"),
    "only words": (matlab(a="words"), "", "no array"),
    "values elsewhere": (virtual, "", "other files"),
    "a filter of h5py's own": (hdf5({"a": SIGNED}, compression="lzf"), "", "lzf"),
    "vast": (vast, "", "too large"),
    "several columns": (table(**LOG), "", "[1:x] (19,), [1:y]"),
    "no such column": (table(**LOG), "[1:x,z]", "[1:y]"),
    "no such column of text": (CSV, "[x,z]", "name, y, X"),
    "a row of totals": (raw(b"name,a\nleft,1\nright,2\nTotal,3\n"), "[a]", "line 4"),
    "a cell too few": (raw(b"a,b,c\n1,2,3\n1,2\n"), "[a]", "line 3"),
    "flipped npz": (
        changed(numpy(np.savez, CUBE), lambda old: old[:999] + b"!!" + old[1001:]),
        "",
        "checksum",
    ),
}
WHOLE = ["png", "bmp", "pgm stack", "tiff", "tiff stack", "matlab", "matlab's row", "matlab 7.3"]
WHOLE += ["hdf5 in chunks", "npz", "table of frames", "tiff as ImageJ saves large ones"]


def copy(folder, member="", program=BUILD / "tests/programs/array_copy"):
    command = [program, f"in{member}", "out.fits"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("case", READ)
def test_values_shape_and_depth(tmp_path, case):
    write, member, expected, depth = READ[case]
    write(tmp_path / "in")
    done = copy(tmp_path, member)
    assert done.returncode == 0, done.stderr
    values, header = fits.getdata(tmp_path / "out.fits", header=True, memmap=False)
    np.testing.assert_array_equal(values.astype("f4"), np.asarray(expected, "f4"), strict=True)
    assert header["PIXELS"] == depth


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(tmp_path, case):
    write, member, cause = REFUSED[case]
    write(tmp_path / "in")
    done = copy(tmp_path, member)
    assert done.returncode == 2 and cause in done.stderr, done.stderr


@pytest.mark.parametrize("case", WHOLE)
def test_a_file_cut_short_is_refused(tmp_path, case):
    changed(READ[case][0], lambda whole: whole[: len(whole) * 3 // 4])(tmp_path / "in")
    done = copy(tmp_path)
    assert done.returncode == 2 and "truncated" in done.stderr, done.stderr


def test_hdf5_finds_a_filter_in_the_plugin_path(tmp_path, plugins, monkeypatch):
    with h5py.File(tmp_path / "in", "w") as file:
        options = dict(chunks=DEEP.shape, compression=300, allow_unknown_filter=True)
        dataset = file.create_dataset("a", DEEP.shape, DEEP.dtype, **options)
        dataset.id.write_direct_chunk((0, 0), (~DEEP).tobytes())
    (tmp_path / "filters").mkdir()
    monkeypatch.setenv("HDF5_PLUGIN_PATH", str(tmp_path / "filters"))
    done = copy(tmp_path)
    assert done.returncode == 2
    assert_names(done.stderr, "filter 300", "HDF5_PLUGIN_PATH")
    shutil.copy(plugins / "hdf5_filter.so", tmp_path / "filters/libinversion.so")
    done = copy(tmp_path)
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(fits.getdata(tmp_path / "out.fits", memmap=False), DEEP)


def test_without_the_reader_the_message_names_it(tmp_path):
    picture(GREY, "PNG")(tmp_path / "in")
    done = copy(tmp_path, program=shutil.copy(BUILD / "tests/programs/array_copy", tmp_path))
    assert done.returncode == 2 and "PNG" in done.stderr and "aortc-reader" in done.stderr


def test_a_service_takes_them_and_outlives_damaged_ones(tmp_path, service):
    tiff(CUBE)(tmp_path / "frames")
    GROUPS(tmp_path / "lab.h5")
    running = service(
        "[camera]\ndriver = file\npath = frames\n[compute]\nengine = cpu\n"
        "[sensor]\ndark = lab.h5[/b/dark]\n"
    )
    rtc = package.connect(running.socket_path)
    np.testing.assert_array_equal(rtc.get("sensor.dark"), GREY)
    with running.connect() as connection:
        for case in ["matlab", "hdf5 in chunks", "tiff in tiles", "bmp"] * 3:
            READ[case][0](tmp_path / "in")
            content = np.fromfile(tmp_path / "in", "u1")
            content[RANDOM.integers(20, len(content), 30)] = 255
            content.tofile(tmp_path / "in")
            connection.send("set", key="sensor.dark", value=str(tmp_path / "in"))
            connection.receive()
    for case, expected in [("matlab's field", DEEP), ("npy, grey", GREY)]:
        READ[case][0](tmp_path / case)
        rtc.set("sensor.dark", f"{tmp_path / case}{READ[case][1]}")
        np.testing.assert_array_equal(rtc.get("sensor.dark"), expected)


def test_a_frame_in_colour_is_told_how_to_choose_a_channel(tmp_path, aortc):
    np.save(tmp_path / "frame.npy", COLOUR)
    assert "[green]" in aortc("spots", "frame.npy", status=2).stderr
