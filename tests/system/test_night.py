"""`aortc report` and `aortc.open_run`, on folders whose contents are known."""

import bz2
import gzip
import json
import shutil
from datetime import datetime, timedelta, timezone
from html.parser import HTMLParser
from urllib.parse import quote

import numpy as np
import pytest
from astropy.io import fits
from conftest import ROOT
from numbered import NUMBERED, expected_pixels, expected_slopes, save_numbered
from numpy.testing import assert_allclose, assert_array_equal

import aortc as package

OLD = ROOT / "tests/compat/0.1.0/single"
START = 1_800_000_000.25
MARKUP = "<img src=x onerror=alert(1)> & 'é' </title>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def of_class(self, name):
        return [attributes for _, attributes in self.tags if attributes.get("class") == name]


def table(name, **columns):
    arrays = [np.asarray(each) for each in columns.values()]
    return fits.BinTableHDU(np.rec.fromarrays(arrays, names=list(columns)), name=name)


def write_second(folder, second, state="closed", events=()):
    """100 frames, whose latencies are 1 to 100 µs and whose seeing rises with time."""
    start = START + second
    date = datetime.fromtimestamp(start, timezone.utc).strftime("%Y-%m-%dT%H%M%S.%f")[:-3]
    frames = table(
        "FRAMES",
        TIME=start + np.arange(100) / 100,
        LATENCY=np.arange(100, 0, -1, "f4"),
        STATE=np.full(100, state, "S8"),
        LIGHT=np.full(100, 500, "f4"),
        MISSED=np.arange(100) // 99,
    )
    sky = table("SKY", TIME=[start + 0.5], SEEING=[0.5 + second / 10], STREHL=[np.nan])
    primary = fits.PrimaryHDU(header=fits.Header({"CREATOR": "aortc 0.1.0", "FORMAT": 1}))
    path = folder / f"{second + 1:09}-{date}Z.fits"
    fits.HDUList([primary, frames, *events, sky]).writeto(path)
    return path


@pytest.fixture
def folder(tmp_path):
    made = tmp_path / "<b>night"
    made.mkdir()
    texts = {"LEVEL": ("error", 8), "KIND": ("trip", 16), "BY": ("", 128), "TEXT": (MARKUP, 1024)}
    columns = {name: np.array([quote(text)], f"S{size}") for name, (text, size) in texts.items()}
    events = [table("EVENTS", TIME=[START + 3], NUMBER=[7], **columns)]
    for second in range(3):
        write_second(made, second)
    write_second(made, 3, "fault", events)
    fits.writeto(made / "dark.fits", np.zeros((2, 2)))
    return made


def test_the_report_has_the_figures_and_keeps_text_as_text(folder, aortc, tmp_path):
    (folder / "cut.fits").write_bytes(next(folder.glob("0*")).read_bytes()[:7000])
    (folder / "empty.fits").touch()
    summary = json.loads(aortc("report", folder, "--out", "a.html", "--json").stdout)
    assert [text.split(":")[0] for text in summary["damaged"]] == ["cut.fits", "empty.fits"]
    expected = {"frames": 400, "missed": 4, "closed_fraction": 0.75, "trips": 1, "start": START}
    assert expected.items() <= summary.items() and summary["strehl"] is None
    figures = ("recorded_s", "seeing_arcsec", "latency_p99_us", "latency_max_us")
    assert_allclose([summary[name] for name in figures], [4, 0.6, 99, 100], rtol=1e-5)
    page = Page(tmp_path / "a.html")
    assert MARKUP in page.texts and not {"img", "script"} & {tag for tag, _ in page.tags}
    assert any(text.startswith(str(folder)) for text in page.texts)
    (fault,) = page.of_class("fault")
    assert abs(int(fault["x"]) - 750) < 3 and int(fault["x"]) + int(fault["width"]) == 1000
    assert {line["d"][:6] for line in page.of_class("trip")} == {"M751.5"}
    assert "--force" in aortc("report", folder, "--out", "a.html", status=2).stderr


def test_a_file_that_crashes_cfitsio_costs_the_report_nothing_else(folder, aortc):
    whole = json.loads(aortc("report", folder, "--json").stdout)
    page = Page(folder / "report.html")
    assert len(page.of_class("closed")) == 1
    first = sorted(folder.glob("0*"))[0]
    with fits.open(first) as hdus:
        tiles = fits.CompImageHDU(np.zeros((4, 4), "i2"))
        fits.HDUList([hdus[0], tiles, *hdus[1:]]).writeto(bad := first.with_suffix(".x.fits"))
    good_card, bad_card = (f"ZTILE1  = {size:20}".encode() for size in (4, 0))
    bad.write_bytes(bad.read_bytes().replace(good_card, bad_card))
    summary = json.loads(aortc("report", folder, "--json", "--force").stdout)
    assert [text.split(":")[0] for text in summary["damaged"]] == [bad.name]
    assert summary | {"damaged": []} == whole
    assert Page(folder / "report.html").of_class("closed") == page.of_class("closed")


def test_folders_of_other_kinds(tmp_path, folder, aortc):
    (tmp_path / "old").mkdir()
    assert "no recordings" in aortc("report", "old", status=2).stderr
    with pytest.raises(package.InputError, match="no recordings"):
        package.open_run(tmp_path / "old")
    (old,) = (path for path in OLD.glob("*.fits") if "CONFIG" in fits.getheader(path))
    shutil.copy(old, tmp_path / "old")
    slopes = fits.getdata(old, "SLOPES")
    assert json.loads(aortc("report", "old", "--json").stdout)["frames"] == len(slopes)
    assert_array_equal(package.open_run(tmp_path / "old").frames().slopes, slopes)
    fits.setval(sorted(folder.glob("0*"))[0], "FORMAT", value=2)
    assert "format 2" in aortc("report", folder, status=2).stderr
    with pytest.raises(package.InputError, match="format 2"):
        package.open_run(folder).timing()


def test_a_slice_opens_only_its_own_files(folder):
    run = package.open_run(folder)
    assert [(each["number"], each["text"], each["by"]) for each in run.events()] == [
        (7, MARKUP, None)
    ]
    assert_allclose(run.sky()["seeing"], [0.5, 0.6, 0.7, 0.8])
    for path in (run.files[0], run.files[3]):
        path.write_bytes(b"spoilt")
    run = package.open_run(folder)
    moment = datetime.fromtimestamp(START + 1.505, timezone.utc)
    naive, text = moment.replace(tzinfo=None), moment.isoformat().replace("+00:00", "Z")
    for start in (START + 1.505, moment, naive, text, timedelta(seconds=1.506)):
        part = run[start : START + 2.505]
        assert_allclose(part.timing()["time"] - START, np.arange(151, 251) / 100, atol=1e-5)
    assert len(run[START + 100 :].timing()["time"]) == 0
    with pytest.raises(package.InputError, match=run.files[0].name):
        run.timing()
    with pytest.raises(package.InputError, match="run.start"):
        run[0:10]


def test_tables_are_read_as_astropy_reads_them_or_refused(folder, tmp_path):
    path = sorted(folder.glob("0*"))[0]
    with fits.open(path) as hdus:
        hdus[0].header["COMMENT"] = "to the END"
        hdus[0].header["HISTORY"] = "of several blocks " * 300
        times, latencies = (hdus["FRAMES"].data[name].copy() for name in ("TIME", "LATENCY"))
        frames = table("FRAMES", LATER=np.ones(100, "i2"), LATENCY=latencies, TIME=times)
        tiles = fits.CompImageHDU(np.arange(9000, dtype="i2").reshape(90, 100))
        fits.HDUList([hdus[0], tiles, frames]).writeto(tmp_path / "other.fits.gz")
    other = package.open_run(tmp_path / "other.fits.gz")
    assert_array_equal(other.timing()["time"], times)
    assert_array_equal(other.timing()["latency"], latencies)
    assert len(other.sky()["time"]) == 0
    whole = path.read_bytes()
    for length in (0, 100, 2880, 3000, 2 * 2880, 2 * 2880 + 500):
        path.write_bytes(whole[:length])
        with pytest.raises(package.InputError, match=path.name):
            package.open_run(folder).timing()
    path.write_bytes(b"")
    with pytest.raises(package.InputError, match="empty"):
        package.open_run(folder).sky()


@pytest.mark.parametrize("packer", [gzip, bz2])
def test_a_packed_recording_is_known_by_its_bytes(folder, tmp_path, packer):
    path = sorted(folder.glob("0*"))[0]
    (tmp_path / "run.fits").write_bytes(packer.compress(path.read_bytes()))
    times = package.open_run(tmp_path / "run.fits").timing()["time"]
    assert_array_equal(times, fits.getdata(path, "FRAMES")["TIME"])


@pytest.mark.filterwarnings("ignore")
def test_damaged_headers_are_read_or_refused(folder):
    path = sorted(folder.glob("0*"))[0]
    sound, random, refused = np.fromfile(path, "u1"), np.random.default_rng(1), 0
    with fits.open(path) as hdus:
        starts = [hdus.fileinfo(i)["hdrLoc"] for i in range(len(hdus))]
    for _ in range(400):
        damaged = sound.copy()
        places = random.choice(starts) + 80 * random.integers(0, 14, 3) + random.integers(0, 30, 3)
        damaged[places] = random.choice(list(b" -.'=099EJT\xff"), 3)
        damaged.tofile(path)
        try:
            package.open_run(path).timing()
        except package.InputError as error:
            refused += path.name in str(error)
    assert 0 < refused < 400


def test_a_run_s_events_follow_its_growing_log(folder):
    log = folder / "events.jsonl"
    log.write_text(first := json.dumps({"time": START + 1, "text": "one"}) + "\n")
    run = package.open_run(folder)
    run.events()[0]["text"] = "spoilt by the caller"
    assert [event["text"] for event in run.events()] == ["one"]
    log.write_text(first + json.dumps({"time": START + 2, "text": "two"}) + '\n{"time": 1')
    assert [event["text"] for event in run[START + 1.5 :].events()] == ["two"]


def test_a_recorded_folder_is_one_run(tmp_path, service, aortc):
    save_numbered(tmp_path)
    service(NUMBERED).set("control.gain", 0.25)
    aortc("record", "--dir", "night", "--frames", 1300, "--pixels-every", 7)
    run = package.open_run(tmp_path / "night")
    frames = run.frames(pixels=True)
    assert len(run.files) > 1 and len(frames) == sum(map(len, run.parts())) == 1300
    assert_allclose(frames.slopes_of(""), expected_slopes(frames.number), atol=1e-5)
    seen = frames.has_pixels
    assert seen.any() and not frames.pixels[~seen].any()
    assert_array_equal(frames.pixels[seen], expected_pixels(frames.number[seen]))
    assert sum(gap.missed for gap in frames.gaps) == np.ptp(frames.number) - 1299
    part = run[frames.time[900] : frames.time[1200]].frames()
    assert_array_equal(part.number, frames.number[900:1200])
    assert_array_equal(part.slopes, frames.slopes[900:1200])
    assert "control.gain = 0.25" in [event["text"] for event in run.events()]
    summary = json.loads(aortc("report", "night", "--json").stdout)
    assert (summary["frames"], summary["events"]) == (1300, len(run.events()))
    assert summary["latency_max_us"] == pytest.approx(frames.latency_us.max())
