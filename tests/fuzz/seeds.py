"""Writes the seeds of one fuzzing job into ./corpus, and its dictionary into ./words."""

import gzip
import io
import json
import re
import sys
from pathlib import Path

import numpy as np
from astropy.io import fits

ROOT = Path(__file__).resolve().parents[2]
IMAGE = np.arange(20).reshape(4, 5) * 7 % 11
KEYS = re.findall(r'\{"(\w+)", "(\w+)", CONFIG_', (ROOT / "config/keys.c").read_text())
NUMBERS = ["-1", "0", "0.5", "1e39", "1e999", "nan", "inf", "4097", "4294967296", "1,5"]


def saved(write, *arguments):
    file = io.BytesIO()
    write(file, *arguments)
    return file.getvalue()


def text():
    tables = ["1 2\n3 4\n", "# a\r\nx,y\r\n1.5,2\r\n", '"1,5";2\r-3;4,25', "1D3|nan\n", "a\n1\t2\n"]
    tables += [",0,1\n0,1.5,2\n1,3,4\n", ",a\n0,5\n2,6\n", "1 2 3 4\n0 0 8 8\n", "2\n.5\n.5\n"]
    tables += ["0 .5\n1 .5\n", "1 2 3 4 5\n9 8 0 6 -1\n", "# shape (2, 2)\n0 1\n.5 .5\n"]
    tables += ["n;b;a\nx;1;2,5\ny;3;4\n", "# a b\n1 2\n", "P2 1 1\n"]
    seeds = [table.encode(code) for table in tables for code in ("utf-8", "utf-16")]
    marks = ["\ufeff", "\u2212", "\u00a0", "#N/A", "1.#INF", '""', "//", "x y width height"]
    return [*seeds, gzip.compress(seeds[0], mtime=0)], NUMBERS + marks


def npy():
    kinds = ["b1", "u1", ">i2", "u2", "i8", "f2", ">f4", "f8"]
    seeds = [saved(np.save, IMAGE.astype(kind)) for kind in kinds] + [saved(np.save, IMAGE.T)]
    return [*seeds, gzip.compress(seeds[1], mtime=0)], NUMBERS + kinds + ["True", "()", "2, 2, "]


def primary():
    hdus = [fits.PrimaryHDU(IMAGE.astype(kind)) for kind in ["u1", "i1", "u2", "i2", "i8", "f4"]]
    hdus[3].header.update(BLANK=7, BSCALE=2, BZERO=-3, PCOUNT=0, GCOUNT=1)
    seeds = [saved(hdu.writeto)[: 2880 + hdu.data.nbytes] for hdu in hdus]
    hdus[5].add_checksum(when="")
    seeds.append(saved(hdus[5].writeto)[: 2880 + hdus[5].data.nbytes])
    cards = ["NAXIS3  =", "BLANK   =", "BZERO   =", "BSCALE  =", "GROUPS  = T", "END     "]
    return [*seeds, gzip.compress(seeds[2], mtime=0)], NUMBERS + cards


def extension():
    methods = ["RICE_1", "HCOMPRESS_1", "PLIO_1", "GZIP_2"]
    hdus = [fits.CompImageHDU(IMAGE.astype("i2"), compression_type=each) for each in methods]
    hdus += [fits.CompImageHDU(IMAGE.astype("f4"), dither_seed=1), fits.ImageHDU(IMAGE)]
    summed = fits.ImageHDU(IMAGE, name="A")
    summed.add_checksum(when="")
    hdus += [fits.HDUList([fits.PrimaryHDU(first), summed]) for first in (np.zeros(2), IMAGE)]
    columns = [fits.Column("A", "5I", array=IMAGE), fits.Column("B", "L", array=IMAGE[:, 0] > 3)]
    hdus += [fits.BinTableHDU.from_columns(columns[first:]) for first in (0, 1)]
    return [saved(hdu.writeto).rstrip(b"\0") + bytes(8) for hdu in hdus], NUMBERS


def ini():
    examples = [path.read_text() for path in sorted(ROOT.glob("config/examples/*.ini"))]
    small = "[Camera] ; a\ndriver: 'udp' # b\nwidth = 8\n[realtime]\nworker_cores = 1-3, 5\n"
    seeds = [each.encode() for each in [*examples, small]] + [small.encode("utf-16")]
    words = [f"\n[{section}]\n{key} = " for section, key in KEYS]
    return seeds, NUMBERS + words + ["\ufeff", "\u00a0", "\u201c", " ;", '""', "~/", "on"]


def udp():
    """Steps of pause, format, number, begin, length, and the place and bits of some damage."""
    whole = [0, 0, 1, 0, 63, 0, 0]
    backwards = [0, 1, 2, 70, 56, 0, 0, 0, 1, 2, 20, 60, 0, 0, 0, 1, 2, 0, 20, 0, 0]
    broken = [0, 2, 9, 0, 100, 0, 0, 120, 2, 3, 0, 252, 0, 0]
    return [bytes(steps) for steps in (whole, backwards, broken)], ["\0\0"]


def gvsp():
    """Format, padding, step and kind of id; then steps of pause, id, index and some damage."""

    def seed(setting, packets):
        return bytes(setting) + b"".join(bytes([0, *packet, 0, 0]) for packet in packets)

    wrapping = [(block, index) for block in range(4, 8) for index in range(6)]
    backwards = [(1, 0), (1, 2), *((2, index) for index in range(5, -1, -1)), (1, 1)]
    settings = [(number, number, 0, number) for number in range(5)]
    return [seed(each, packets) for each in settings for packets in (wrapping, backwards)], ["\0\0"]


def url():
    seeds = [b"local:///a.zip;0xf000;1A0?SchemaVersion=1.1.0", b"File:///opt/a%20b.xml"]
    return seeds, ["local:", "file:", "%00", ";", "ffffffffffffffffff"]


def socket():
    def line(command, **fields):
        return json.dumps({"command": command, **fields}).encode() + b"\n"

    states = ["open", "close", "hold", "park", "reset", "status"]
    sets = {"control.gain": 2, "control.matrix": "@matrix", "sensor.dark": "@dark"}
    sets |= {"mirror.flat": "@shape", "offset.ncpa": "@wild", "sensor.reference": "@slopes"}
    sets |= {"mirror.park": "@nan", "sensor.threshold": "-1e38", "sensor.flat_field": None}
    seeds = [line("set", key=key, value=value) for key, value in sets.items()]
    seeds += [line("close") + line("set", key="mirror.park", value="shape", folder="@")]
    seeds += [line("open") + line("poke", values=[1, -3e38, 0]) + line("poke", values=None)]
    several = {"control.law": "iir", "offset.a": [0, 1, -3e38], "sensor.dark": [[1, 0], [2, 3]]}
    seeds += [line("update", values=several) + line("snapshot", keys=list(several))]
    seeds += [line("update", values=sets), line("update", values=several, since=1, read=list(sets))]
    seeds += [line("solve", operation="qr", rows=2, inner=3, columns=1, keep=1, transpose_a=True)]
    seeds += [line("get", key=f"{section}.{key}") for section, key in KEYS[::9]]
    words = [f"{section}.{key}" for section, key in KEYS] + ["null", "true", "\\u0000", "\\ud800"]
    return seeds + [line(state) for state in states], NUMBERS + states + words


def tasks():
    return [b"gains, predictor", b"[all]"], ["gains", "predictor", "all", "none"]


if __name__ == "__main__":
    seeds, words = globals()[sys.argv[1]]()
    for number, seed in enumerate(seeds):
        Path(f"corpus/seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    Path("words").write_text("".join(f'"{word}"\n' for word in escaped))
