"""The `gentl` camera and USB3 Vision, against stand-ins and against a producer of others'."""

import ctypes
import fcntl
import importlib.util
import json
import os
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
import stand_in
from astropy.io import fits
from causes import assert_names
from gige import readings, wait_for_problem
from linear_bench import Plant
from mirror_bench import assert_keeps_contract
from running import PATIENCE_S, wait_for
from stand_in import ADDRESSES, FORMATS, Feed, picture, wait_for_return, zipped

# A sanitizer will have no other library preloaded.
BOTH = pytest.mark.parametrize("name", ["cxp0", pytest.param("usb", marks=pytest.mark.slow)])
IO_ERROR, TIMEOUT, BUSY = -1010, -1011, -1022
PR_CAPBSET_DROP, CAP_NET_ADMIN = 24, 12
PICTURE = picture()
DATA = PICTURE.tobytes()

bench = stand_in.bench


@BOTH
@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_loop_closes_and_survives_a_restart(bench, tmp_path, name, engine):
    plant, mirror = Plant(), bench.endings.enter_context(bench.network.socket(port=50002))
    mirror.settimeout(PATIENCE_S)
    sections = plant.configuration(tmp_path, plant.law("integrator plain"), ports=(9, 50002))
    camera = bench.camera(name, payload=48)
    config = f"[camera]\n{bench.keys}\n{sections[sections.index('width') :]}"
    bench.config = lambda _: config
    service = bench.service(f"compute.engine={engine}")
    service.set("camera.exposure_us", 250)

    def correct(aberration):
        """The share of it that is left after 80 frames, which is more than there are buffers."""
        shape = np.zeros(plant.actuators)
        service.ask("close")
        for _ in range(80):
            slopes = plant.interaction @ (aberration + shape)
            camera.send((300 * plant.frame(slopes)).round().astype("<u2").tobytes())
            while struct.unpack_from("<Q", command := mirror.recv(4096), 8)[0] != camera.id:
                pass
            shape = np.frombuffer(command, "<f4", offset=32) - plant.flat
        assert service.status()["state"] == "closed"
        return np.linalg.norm(aberration + shape) / np.linalg.norm(aberration)

    Feed(service, camera).show(np.full((2, 12), 7500, "<u2").tobytes())
    assert correct(np.linspace(-0.3, 0.3, plant.actuators)) < 0.1
    wait_for(lambda: service.status()["frames"] >= 81, "the count, which follows the command")
    assert readings(service)["frames_in_place"] == service.status()["frames"] == 81

    bench.daemon.unlink()
    camera.unplug()
    wait_for_problem(service, "connecting again")
    camera = bench.camera(name, payload=48)
    bench.daemon.touch()
    wait_for_return(service)
    assert (camera["Width"], camera["Height"], camera["ExposureTime"]) == (12, 2, 250)
    camera.id = 1000
    Feed(service, camera).show(np.full((2, 12), 7500, "<u2").tobytes())
    assert "camera was lost" in wait_for(lambda: service.status()["fault"], "the fault")
    service.ask("reset")
    assert correct(np.linspace(0.3, -0.2, plant.actuators)) < 0.1
    service.finish()
    assert not camera["Acquiring"] and not camera["TLParamsLocked"]


HARVEST = """
import sys, numpy
from harvesters.core import Harvester
with Harvester() as harvester:
    harvester.add_file(sys.argv[1])
    harvester.update()
    with harvester.create({"serial_number": "1"}) as camera:
        camera.remote_device.node_map.PixelFormat.value = "Mono8"
        camera.remote_device.node_map.AcquisitionFrameRate.value = 50
        camera.num_buffers = int(sys.argv[2]) + 2  # so that a stall here loses no frame
        camera.start()
        frames = {}
        while max(frames, default=0) < int(sys.argv[2]):
            with camera.fetch(timeout=60) as buffer:
                frames[buffer.module.frame_id] = buffer.payload.components[0].data.copy()
numpy.savez("harvested.npz", **{str(number): frame for number, frame in frames.items()})
"""


@pytest.mark.slow
def test_viky_gives_the_pixels_that_harvester_gives(bench, tmp_path):
    if not importlib.util.find_spec("harvesters"):
        pytest.skip("Harvester is not installed")
    viky = Path(importlib.util.find_spec("genicam").origin).with_name("viky.cti")
    assert_names(bench.refusal(f"producer={viky}"), "VikyTL_DEV_red", "VikyTL_DEV_blue")
    assert_names(bench.refusal(f"producer={viky}", "device=VikyTL_DEV_red"), "RGBa8", "Mono8")
    service = bench.service(f"producer={viky}", "device=1", "pixel_format=Mono8", "frame_rate=50")
    bench.aortc("record", "--frames", "8", "--pixels", "--out", "run.fits")
    assert readings(service)["frames_in_place"] >= 8
    service.finish()
    numbers = fits.getdata(tmp_path / "run.fits", "FRAMES")["frame"]
    frames = fits.getdata(tmp_path / "run.fits", "PIXELS")
    command = [sys.executable, "-c", HARVEST, viky, str(numbers[-1])]
    subprocess.run(command, cwd=tmp_path, check=True, preexec_fn=bench.network.enter)
    with np.load(tmp_path / "harvested.npz") as theirs:
        pairs = [
            (ours, theirs[str(n)])
            for n, ours in zip(numbers, frames, strict=True)
            if str(n) in theirs
        ]
    assert len(pairs) >= 2 and not np.array_equal(pairs[0][0], pairs[1][0])
    for ours, harvested in pairs:
        assert np.array_equal(ours, harvested.reshape(400, 400))


def test_settings_reach_the_camera_and_the_grabber(bench):
    camera = bench.camera(pack=zipped)
    camera.answer_with(BUSY, 3)
    keys = ["width=16", "offset_x=4", "pixel_format=mono8", "exposure_us=500", "frame_rate=300"]
    service = bench.service(*keys, "features=Stream.Taps=4")
    assert [camera[name] for name in ("Width", "OffsetX", "Taps")] == [16, 4, 4]
    notes = service.status()["notes"]
    assert notes["model"] == "StandIn Fast S1 through Stand In.cti"
    assert_names(notes["accepted"], "width 16", "Mono8", "frame_rate 300", "Stream.Taps=4")
    service.set("camera.gain", 7)
    assert "maximum" in service.set("camera.gain", 20000, ok=False)["error"]
    figures = readings(service)
    assert (camera["Gain"], figures["gain"], figures["link_mbps"]) == (7, 7, 3200)
    assert_names(wait_for_problem(service, "no frames"), "trigger")


def test_buffers_of_every_layout_give_the_same_pixels(bench, tmp_path):
    """The grabber sets the size and the number of the buffers, and the camera says Mono12p."""
    stream = dict(defines_payload=1, payload=2000, fewest=20, alignment=16384)
    camera = bench.camera(payload=768, stream=stream)
    service = bench.service("pixel_format=Mono12p")
    first, second = PICTURE.ravel()[::2].astype(int), PICTURE.ravel()[1::2].astype(int)
    packed = b"".join(int(pair).to_bytes(3, "little") for pair in first | second << 12)
    unpacked = dict(format=FORMATS["Mono12"])
    depths = dict(type=5, offset=0, size=64)
    image = dict(type=1, offset=64, size=1024, width=32, height=16) | unpacked
    tags = [struct.pack(">II", 1, size) for size in (16, 1024)]
    for data, told, in_place in [
        (DATA, unpacked, True),
        (packed, {}, False),
        (np.pad(PICTURE, [(0, 0), (0, 3)]).tobytes(), dict(padding=6) | unpacked, False),
        (bytes(33) + DATA, dict(offset=33) | unpacked, False),
        (bytes(64) + DATA, dict(type=10, parts=[depths, image]), True),
        (bytes(16) + tags[0] + DATA + tags[1], dict(type=4, offset=None) | unpacked, True),
        (
            packed,
            dict.fromkeys(["width", "height", "format", "type", "id", "filled", "incomplete"]),
            False,
        ),
    ]:
        before = readings(service)["frames_in_place"]
        assert (bench.film(Feed(service, camera, **told), data) == PICTURE).all(), told
        assert (readings(service)["frames_in_place"] > before) == in_place, told
    assert service.status()["frames_lost"] == 0


def test_no_buffer_is_filled_again_while_its_frame_is_in_use(bench, tmp_path):
    """The frames come as fast as they can, each with its number in every pixel."""
    camera = bench.camera()
    service = bench.service("byte_order=little", "service.pixels_mb=128")  # outlasts a stall
    with ThreadPoolExecutor() as pool:
        recording = pool.submit(
            bench.aortc, "record", "--frames", "50", "--pixels", "--out", "run.fits"
        )
        while not recording.done():
            for _ in range(40):
                camera.send(np.full(512, (camera.id + 1) % 65536, "<u2").tobytes())
            time.sleep(0.002)
        recording.result()
    numbers = fits.getdata(tmp_path / "run.fits", "FRAMES")["frame"]
    assert (numbers % 65536 == fits.getdata(tmp_path / "run.fits", "PIXELS").T).all()
    assert readings(service)["lost_network"] == 0


@pytest.mark.parametrize("told", [{}, {"endianness": 2}], ids=["unsaid", "said"])
def test_big_endian_pixels_are_recognised(bench, told):
    camera, dim = bench.camera(), PICTURE % 256
    service = bench.service()
    if not told:
        camera.send(PICTURE.byteswap().tobytes())
        wait_for(lambda: readings(service)["big_endian"], "the verdict")
    assert (bench.film(Feed(service, camera, **told), dim.byteswap().tobytes()) == dim).all()


def test_no_bad_frame_is_used_and_each_is_counted(bench):
    camera = bench.camera()
    service = bench.service()
    feed = Feed(service, camera)
    feed.show(DATA)
    incomplete = [dict(incomplete=1, id=9999), dict(filled=1000), dict(filled=0), dict(rows=15)]
    misshapen = [dict(width=16), dict(format=FORMATS["Mono12"]), dict(type=11), dict(type=10)]
    misshapen += [dict(offset=8), dict(offset=2**63), dict(padding=2**61), dict(padding=2)]
    for told in incomplete + misshapen:
        camera.send(DATA, **told)
    feed.show(DATA)
    camera.id += 2
    feed.show(DATA)
    camera.tell_stream(underruns=3)
    camera.id += 3
    feed.show(DATA)
    for number in (0, 1):  # a counter that wraps
        feed.show(DATA, id=number)
    status = service.status()
    counts = [
        status["readings"][name] for name in ("lost_network", "lost_overrun", "ignored_wrong_size")
    ]
    assert (status["frames"], status["frames_lost"], counts) == (6, 17, [14, 3, 8])


@pytest.mark.slow
def test_usb_frames_keep_their_pixels_and_bad_ones_are_counted(bench):
    """Their size is a whole number of packets, so nothing but the buffer's size ends a transfer."""
    camera = bench.camera("usb")
    assert_names(bench.refusal("receiver=direct"), "camera.receiver", "USB")
    assert_names(bench.refusal("packet_size=1500"), "camera.packet_size")
    service = bench.service()
    feed = Feed(service, camera)
    assert (bench.film(feed, DATA) == PICTURE).all()
    assert (bench.film(Feed(service, camera, type=0x4001), DATA) == PICTURE).all()
    used = service.status()["frames"]
    camera.send(DATA[:1000])
    camera.send(DATA, height=8)
    feed.show(DATA)
    figures = readings(service)
    assert (figures["lost_network"], figures["ignored_wrong_size"]) == (2, 1)
    assert service.status()["frames"] == used + 1
    service.finish()
    fcntl.flock(camera.registers, fcntl.LOCK_EX)
    assert_names(bench.refusal(), "S1", "LIBUSB_ERROR_BUSY")


@pytest.mark.slow
def test_check_has_no_advice_on_the_network_for_a_usb_camera(bench, monkeypatch):
    def enter_without_net_admin(enter=bench.network.enter):
        """With that capability a socket may have any buffer."""
        enter()
        assert ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_NET_ADMIN, 0, 0, 0) == 0

    monkeypatch.setattr(bench.network, "enter", enter_without_net_admin)
    bench.camera("usb")
    (bench.folder / "bench.ini").write_text(bench.config())

    def topics(address):
        keys = [f"address={address}", "width=2048", "height=2048"]
        done = bench.aortc("check", "bench.ini", "--json", *(f"--set=camera.{key}" for key in keys))
        return {each["topic"] for each in json.loads(done.stdout)["warnings"]}

    limit = subprocess.run(
        ["cat", "/proc/sys/net/core/rmem_max"], capture_output=True, preexec_fn=bench.network.enter
    ).stdout  # which older kernels hide in a namespace
    assert ("buffers" in topics("elsewhere")) == (0 < int(limit or 0) < 32 << 20)
    assert not topics("S1") & {"buffers", "mtu"}


def test_only_the_same_camera_is_taken_back_wherever_it_is_plugged_in(bench):
    camera = bench.camera()
    service = bench.service()
    camera.unplug()
    stranger = bench.camera(serial="S2")
    assert_names(wait_for_problem(service, "S2"), "S1")
    bench.camera("cxp1")
    wait_for_return(service)
    assert not stranger["Acquiring"]


@pytest.mark.slow
def test_a_camera_that_resets_or_stalls_is_set_up_again(bench):
    camera = bench.camera()
    service = bench.service("width=16", "frame_rate=100")
    camera.reset()
    wait_for_return(service)
    Feed(service, camera).show(DATA[:512])
    wait_for_return(service, 2)
    assert (camera["Width"], camera["Acquiring"]) == (16, 1)


@pytest.mark.slow
def test_a_producer_that_hangs_holds_up_nothing(bench):
    camera = bench.camera()
    service = bench.service()
    camera.answer_with(TIMEOUT, 0)
    wait_for_problem(service, "neither sends nor answers")
    service.finish()
    assert "not released" in service.log


def test_two_cameras_share_a_producer_through_its_restart(bench, service, tmp_path):
    cameras = [bench.camera(f"cxp{i}", serial=f"S{i}") for i in (0, 1)]
    section = "[camera.{}]\ndriver = gentl\ndevice = {}\n"
    (tmp_path / "two.ini").write_text(section.format("a", "S0") + section.format("b", "S0"))
    assert_names(bench.aortc("check", "two.ini", status=2).stderr, "camera.b.device")
    running = service(
        "two.ini", "camera.b.device=cxp1", "compute.engine=cpu", preexec_fn=bench.network.enter
    )
    bench.endings.callback(running.finish)

    def each(name):
        return [entry["readings"][name] for entry in running.status()["cameras"]]

    bench.daemon.unlink()
    bench.daemon.touch()
    wait_for(lambda: each("reconnections") == each("connected") == [1, 1], "both to return")
    wait_for(
        lambda: [camera.send(DATA) for camera in cameras] and running.status()["frames"], "a frame"
    )
    assert all(each("frames_in_place"))


def test_a_camera_that_another_holds_is_waited_for(bench, tmp_path):
    camera = bench.camera()
    fcntl.flock(camera.registers, fcntl.LOCK_EX)

    def let_go():
        log = tmp_path / "service-0.log"
        wait_for(lambda: log.exists() and "holds it" in log.read_text(), "the wait")
        fcntl.flock(camera.registers, fcntl.LOCK_UN)

    threading.Thread(target=let_go).start()
    assert "holds it" in bench.service().log


def test_what_is_missing_or_broken_is_named(bench, tmp_path, monkeypatch):
    assert_names(bench.refusal(), "camera.device", "cable")
    camera = bench.camera()
    assert_names(bench.refusal("device=S9"), "camera.device", "S9", "cxp0", "S1")
    assert_names(bench.refusal("features=Stream.Lanes=1"), "camera.features", "Stream.Lanes")
    assert_names(bench.refusal("width=64"), 1024, 2048)
    (tmp_path / "text.cti").write_text("not a library")
    assert_names(bench.refusal("producer=text.cti"), "camera.producer", "text.cti")
    assert_names(bench.refusal(f"producer={bench.plugins}/flat_camera.so"), "GCInitLib")
    assert_names(bench.refusal("producer=no.cti", command="check", status=2), "no.cti")
    for url in ("local:a.xml;4000;ffffffffff", "local:a.xml;4;40", "file:///no/such.xml"):
        camera.set_url(1, url)
        assert url in bench.refusal()
    bench.daemon.unlink()
    assert_names(bench.refusal(), "Stand In.cti", "GCInitLib", IO_ERROR, "own words")
    monkeypatch.delenv("GENICAM_GENTL64_PATH")
    assert_names(
        bench.refusal(command="check", status=2), "camera.producer", "GENICAM_GENTL64_PATH"
    )


def test_a_camera_link_camera_needs_few_features(bench, tmp_path):
    """Its description is a file, and it has no size, no commands and no exposure."""
    without = ["Acquiring", "OffsetX", "OffsetY", "ExposureTime", "Gain", "DeviceLinkSpeed"]
    camera = bench.camera(payload=None, without=without, stream=dict(payload=1024))
    (tmp_path / "my camera.zip").write_bytes(zipped(camera.xml))
    camera.set_url(0, f"File://{quote(str(tmp_path))}/my%20camera.zip")
    camera.set_url(1, "")
    camera.write(ADDRESSES["Acquiring"], b"\1")
    service = bench.service()
    assert (bench.film(Feed(service, camera, filled=0), DATA) == PICTURE).all()


@pytest.mark.slow
def test_the_contract_is_kept_and_the_ingest_thread_never_allocates(bench, tmp_path):
    camera = bench.camera()
    (tmp_path / "bench.ini").write_text(bench.config())
    with camera.running(DATA):
        assert_keeps_contract(bench.aortc, "bench.ini")
        log = tmp_path / "allocations.log"
        preload = {
            "LD_PRELOAD": str(bench.plugins / "log_allocations.so"),
            "ALLOCATION_LOG": str(log),
        }
        service = bench.service(env=os.environ | preload)
        log.write_text("")
        service.wait_for_frames(100)
    assert "aortc-ingest" not in log.read_text()
