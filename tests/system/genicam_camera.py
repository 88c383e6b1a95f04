"""The control channel of a GigE Vision camera, with rules that Aravis's fake one lacks.

It sends no frames. `values` has its features by name, and a test gives it habits in `on_write`.
"""

import struct
import threading

DENIED, BUSY = 0x8006, 0x8007
FIRST_FEATURE, DESCRIPTION = 0x8000, 0x10000
AUTO = ["Off", "Once", "Continuous"]

# A list is an enumeration, a range an integer with its steps, and None a command.
FEATURES = {
    "Width": range(16, 2000, 16),
    "Height": range(2, 2000, 2),
    "OffsetX": range(0, 2000, 4),
    "OffsetY": range(0, 2000, 2),
    "PayloadSize": range(1 << 30),
    "PixelFormat": {"Mono16": 0x01100007},
    "TriggerMode": ["Off", "On"],
    "TriggerSource": ["Line0", "Line1"],
    "ExposureAuto": AUTO,
    "GainAuto": AUTO,
    "ExposureTime": float,
    "Gain": float,
    "AcquisitionFrameRate": float,
    "ResultingFrameRate": float,
    "AcquisitionFrameRateEnable": bool,
    "PixelBigEndian": bool,
    "TLParamsLocked": range(2),
    "UserSetSelector": ["Default", "UserSet1"],
    "UserSetLoad": None,
    "AcquisitionStart": None,
    "AcquisitionStop": None,
}
AT_POWER_ON = {
    "Width": 48,
    "Height": 48,
    "PayloadSize": 4608,
    "PixelFormat": 0x01100007,
    "ExposureTime": 1000,
    "AcquisitionFrameRate": 100,
    "ResultingFrameRate": 100,
}
NAMES = {FIRST_FEATURE + 4 * i: name for i, name in enumerate(FEATURES)}


def tag(kind, body, name=None):
    return f'<{kind} Name="{name}">{body}</{kind}>' if name else f"<{kind}>{body}</{kind}>"


def describe(address, name):
    kind, body = FEATURES[name], tag("pValue", f"{name}_")
    place = tag("Address", address) + tag("Length", 4) + tag("AccessMode", "RW")
    register = tag(
        "IntReg", place + tag("pPort", "Device") + tag("Endianess", "BigEndian"), f"{name}_"
    )
    if isinstance(kind, range):
        body += tag("Min", kind.start) + tag("Max", kind[-1]) + tag("Inc", kind.step)
        return register + tag("Integer", body, name)
    if kind is float:
        return register + tag("Float", body + tag("Min", 0) + tag("Max", 1000000), name)
    if kind is bool:
        return register + tag("Boolean", body, name)
    if kind is None:
        return register + tag("Command", body + tag("CommandValue", 1), name)
    codes = kind if isinstance(kind, dict) else {entry: i for i, entry in enumerate(kind)}
    entries = (tag("EnumEntry", tag("Value", code), entry) for entry, code in codes.items())
    return register + tag("Enumeration", body + "".join(entries), name)


class GenicamCamera:
    def __init__(self, socket, features):
        self.socket, self.features = socket, dict(features)
        nodes = "".join(describe(*each) for each in NAMES.items()) + '<Port Name="Device"/>'
        head = 'VendorName="Basler" ModelName="ace" '
        head += 'SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0"'
        xml = f"<RegisterDescription {head}>{nodes}</RegisterDescription>"
        self.texts = {
            0x48: "Basler",
            0x68: self.features.pop("model", "acA640"),
            0x200: f"Local:camera.xml;{DESCRIPTION:x};{len(xml):x}",
            DESCRIPTION: xml,
        }
        self.on_write = lambda name, value: None  # may change `values`, or return a refusal
        self.busy = 0  # how many requests are yet to be answered with BUSY
        self.restart()
        self.plugged_in = True
        socket.settimeout(0.05)
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def restart(self):
        self.values = dict.fromkeys(FEATURES, 0) | AT_POWER_ON | self.features
        self.registers = {0: 0x20000, 4: 1 << 31, 0x904: 1, 0x934: 2, 0xD04: 1400}

    def unplug(self):
        self.plugged_in = False
        self.thread.join()
        self.socket.close()

    def read(self, address):
        for start, text in self.texts.items():
            if 0 <= address - start < len(text):
                return text[address - start :][:4].encode().ljust(4, b"\0")
        number = self.values[NAMES[address]] if address in NAMES else self.registers.get(address, 0)
        return struct.pack(">I", number)

    def write(self, address, value):
        if address not in NAMES:
            self.registers[address] = value
        elif refusal := self.on_write(NAMES[address], value):
            return refusal
        else:
            self.values[NAMES[address]] = value
        return 0

    def answer(self, command, address, rest):
        if self.busy:
            self.busy -= 1
            return BUSY, b""
        if command == 0x80:
            return 0, self.read(address)
        if command == 0x84:
            words = range(address, address + int.from_bytes(rest[2:4], "big"), 4)
            return 0, struct.pack(">I", address) + b"".join(map(self.read, words))
        return self.write(address, int.from_bytes(rest[:4], "big")), bytes(4)

    def serve(self):
        while self.plugged_in:
            try:
                request, host = self.socket.recvfrom(1024)
            except TimeoutError:
                continue
            command, number, address = struct.unpack_from(">2xH2xHI", request)
            status, body = self.answer(command, address, request[12:])
            self.socket.sendto(
                struct.pack(">4H", status, command + 1, len(body), number) + body, host
            )
