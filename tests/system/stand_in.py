"""Cameras behind tests/plugins/gentl_producer.c and usb_bus.c, and a service that reads them."""

import contextlib
import io
import os
import shutil
import struct
import threading
import zipfile

import numpy as np
import pytest
from conftest import BUILD
from gige import Gige, readings
from running import wait_for

FORMATS = {"Mono8": 0x01080001, "Mono12": 0x01100005, "Mono12p": 0x010C0047, "Mono16": 0x01100007}
UNTOLD = 2**64 - 1
DEFAULTS = dict(Width=32, Height=16, OffsetX=0, OffsetY=0, PixelFormat=FORMATS["Mono16"])
DEFAULTS |= dict(ExposureTime=100, Gain=0, AcquisitionFrameRate=0, Acquiring=0, TLParamsLocked=0)
DEFAULTS |= dict(DeviceLinkSpeed=400_000_000, Taps=1)
FLOATS = ("ExposureTime", "Gain", "AcquisitionFrameRate")
ADDRESSES = {name: 0x2000 + 8 * i for i, name in enumerate(DEFAULTS)}
AT_STREAM_INFO, AT_STATUS, AT_URLS, AT_DESCRIPTION = 0x800, 0x900, 0x1000, 0x4000
AT_MANIFEST, AT_SBRM, AT_SIRM = 0x300, 0x400, 0x500

# GenTL's numbers for the questions about a buffer, a part of one, and a stream.
BUFFER = dict(incomplete=7, filled=9, width=10, height=11, padding=14, id=16, present=17, offset=18)
BUFFER |= dict(type=19, format=20, namespace=21, rows=22, endianness=26)
PART = dict(offset=0, size=1, type=2, format=3, width=5, height=6)
STREAM = dict(underruns=2, payload=7, defines_payload=9, fewest=12, alignment=13)


def register(name):
    place = f"<Address>{ADDRESSES[name]}</Address><Length>4</Length><AccessMode>RW</AccessMode>"
    return (
        f'<IntReg Name="{name}Register">{place}<pPort>Device</pPort><Cachable>NoCache</Cachable>'
        "<Sign>Unsigned</Sign><Endianess>LittleEndian</Endianess></IntReg>"
    )


def feature(name):
    value = f"<pValue>{name}Register</pValue>"
    if name == "PixelFormat":
        entry = '<EnumEntry Name="{}"><Value>{}</Value></EnumEntry>'
        entries = "".join(entry.format(*each) for each in FORMATS.items())
        return f'<Enumeration Name="{name}">{entries}{value}</Enumeration>'
    if name == "Acquiring":
        command = '<Command Name="Acquisition{}">{}<CommandValue>{}</CommandValue></Command>'
        return command.format("Start", value, 1) + command.format("Stop", value, 0)
    kind = "Float" if name in FLOATS else "Integer"
    return f'<{kind} Name="{name}">{value}<Min>0</Min><Max>10000</Max></{kind}>'


def description(names, more=""):
    return (
        '<?xml version="1.0"?><RegisterDescription ModelName="Fast" VendorName="StandIn" '
        'SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0">'
        f'{"".join(feature(name) + register(name) for name in names)}{more}<Port Name="Device"/>'
        "</RegisterDescription>"
    ).encode()


def zipped(xml):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("camera.xml", xml)
        archive.writestr("licence.txt", "none")
    return file.getvalue()


def answers(numbers, given, count):
    words = [UNTOLD] * count
    for name, value in given.items():
        words[numbers[name]] = UNTOLD if value is None else value
    return struct.pack(f"<{count}Q", *words)


class Camera:
    """Without a frame rate it may pause for as long as it likes."""

    def __init__(self, folder, serial="S1", payload=1024, without=(), stream=None, pack=bytes):
        self.folder, self.id = folder, 0
        folder.mkdir()
        os.mkfifo(folder / "frames")
        self.frames = open(folder / "frames", "r+b", buffering=0)  # noqa: SIM115
        self.registers = os.open(folder / "new", os.O_RDWR | os.O_CREAT)
        for address, text in {0x4: "StandIn", 0x44: "Fast", 0x144: serial}.items():
            self.write(address, text.encode())
        self.reset()
        self.tell_stream(**stream or {})
        size = f'<Integer Name="PayloadSize"><Value>{payload}</Value></Integer>' if payload else ""
        self.xml = description([name for name in DEFAULTS if name not in ("Taps", *without)], size)
        self.describe(pack(self.xml), payload or 0)
        (folder / "new").rename(folder / "registers")

    def describe(self, xml, payload):
        """In the manners of both standards."""
        stream = description(["Taps"]) + bytes(7)
        self.write(AT_DESCRIPTION, stream + xml)
        at = AT_DESCRIPTION + len(stream)
        self.set_url(-1, f"Local:stream.xml;0x{AT_DESCRIPTION:X};0x{len(stream):X}")
        self.set_url(0, "http://vendor.invalid/camera.xml")
        self.set_url(1, f"local:///camera.xml;{at:x};{len(xml):x}?SchemaVersion=1.1.0")
        self.write(0x1CC, struct.pack("<IQQ", 50, AT_MANIFEST, AT_SBRM))
        self.write(AT_MANIFEST, struct.pack("<Q8xQQ", 1, at, len(xml)))
        self.write(AT_SBRM + 0x14, struct.pack("<II4xQ", 1024, 1024, AT_SIRM))
        self.write(AT_SIRM + 8, struct.pack("<QII", payload, 52, 32))

    def write(self, address, data):
        os.pwrite(self.registers, data, address)

    def set_url(self, index, url):
        self.write(AT_URLS + 512 * (index + 1), url.encode() + b"\0")

    def tell_stream(self, **given):
        self.write(AT_STREAM_INFO, answers(STREAM, given, 16))

    def answer_with(self, status, calls):
        self.write(AT_STATUS, struct.pack("<qQ", status, calls))

    def reset(self):
        self.write(0x2000, struct.pack(f"<{len(DEFAULTS)}Q", *DEFAULTS.values()))

    def __getitem__(self, name):
        return struct.unpack("<I", os.pread(self.registers, 4, ADDRESSES[name]))[0]

    def send(self, data, parts=(), **told):
        assert self["Acquiring"] and self["TLParamsLocked"]
        self.id += 1
        usual = dict(width=self["Width"], height=self["Height"], format=self["PixelFormat"])
        usual |= dict(id=self.id, filled=len(data), incomplete=0, type=1, namespace=4)
        (self.send_usb if self.folder.name == "usb" else self.send_gentl)(data, parts, usual | told)

    def send_gentl(self, data, parts, told):
        heading = struct.pack("<QQ", len(data), len(parts)) + answers(BUFFER, told, 32)
        heading += b"".join(answers(PART, part, 16) for part in [*parts, {}, {}][:2])
        self.frames.write(heading + data)

    def send_usb(self, data, _, told):
        shape = [told[name] for name in ("type", "format", "width", "height")]
        leader = struct.pack(
            "<4s2xHQ2xH8x3I8xH2x", b"U3VL", 52, told["id"], *shape, told.get("padding", 0)
        )
        trailer = struct.pack("<4s2xHQ4xQI", b"U3VT", 32, told["id"], len(data), told["height"])
        for transfer in (leader, data, trailer):
            self.frames.write(struct.pack("<Q", len(transfer)) + transfer)

    @contextlib.contextmanager
    def running(self, data):
        """Sends frames whenever it is told to acquire."""

        def run():
            while not done.wait(0.002):
                with contextlib.suppress(AssertionError):
                    self.send(data)

        done, thread = threading.Event(), threading.Thread(target=run)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def unplug(self):
        if not self.frames.closed:
            (self.folder / "registers").unlink()
            shutil.rmtree(self.folder)
            self.frames.close()
            os.close(self.registers)


class Feed:
    def __init__(self, service, camera, **told):
        self.service, self.camera, self.told = service, camera, told

    def show(self, data, **told):
        """Returns once the service has used the frame."""
        used = self.service.status()["frames"]
        self.camera.send(data, **self.told | told)
        wait_for(lambda: self.service.status()["frames"] > used, "the frame to be used")


class Bench(Gige):
    def __init__(self, build, network, folder, start_service, monkeypatch):
        super().__init__(build, network, folder, start_service)
        self.plugins, self.root = build / "tests" / "plugins", folder / "cameras"
        self.monkeypatch, self.keys = monkeypatch, "driver = gentl"
        self.root.mkdir()
        self.daemon = self.root / "daemon"
        self.daemon.touch()
        self.producer = shutil.copy(self.plugins / "gentl_producer.so", self.root / "Stand In.cti")
        monkeypatch.setenv("STAND_IN_CAMERAS", str(self.root))
        monkeypatch.setenv("GENICAM_GENTL64_PATH", f"{folder}/none::{self.root}:{self.root}/.")
        self.unplugging = self.endings.enter_context(contextlib.ExitStack())

    def camera(self, name="cxp0", **options):
        if name == "usb":
            self.monkeypatch.setenv("LD_PRELOAD", str(self.plugins / "usb_bus.so"))
            self.keys = "driver = aravis\naddress = S1"
        camera = Camera(self.root / name, **options)
        self.unplugging.callback(camera.unplug)
        return camera

    def config(self, without=()):
        return f"[camera]\n{self.keys}\ntimeout_ms = 600000\n[compute]\nengine = cpu\n"

    def refusal(self, *overrides, command="run", status=1):
        (self.folder / "bench.ini").write_text(self.config())
        options = [word for each in overrides for word in ("--set", f"camera.{each}")]
        return self.aortc(command, "bench.ini", *options, status=status).stderr


def wait_for_return(service, count=1):
    def back():
        figures = readings(service)
        return figures["connected"] and figures["reconnections"] == count

    wait_for(back, "the camera to return")


def picture(depth=12):
    """Smooth, so that its byte order shows, and different in every row and column."""
    y, x = np.mgrid[:16, :32]
    return ((300 + 7 * x + 31 * y) % 2**depth).astype("<u2" if depth > 8 else "u1")


@pytest.fixture
def bench(network, tmp_path, service, monkeypatch):
    made = Bench(BUILD, network, tmp_path, service, monkeypatch)
    with made.endings:
        yield made
