"""Recordings in the Adaptive Optics Telemetry standard, which aotpy writes."""

import os
import warnings
from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._feed import device_key
from ._files import FORMAT, draft, library, refuse_later_format, verify_checksums

AO_MODES = ("SCAO", "SLAO", "GLAO", "MOAO", "LTAO", "MCAO")
GAIN_SHAPERS = ("mode_gains", "actuator_gains", "actuator_leaks")


def _library(name: str) -> Any:
    return library(name, "aot")


class _Device(NamedTuple):
    name: str
    cards: str
    columns: slice

    def uid(self, kind: str) -> str:
        return device_key(kind, self.name, "")


class _Recording:
    """See docs/reference/files.md."""

    def __init__(self, hdus: Any) -> None:
        self.hdus, self.header, self.table = hdus, hdus[0].header, hdus["FRAMES"].data
        lines = unquote(self.header["CONFIG"]).splitlines()
        self.config = {key.lower(): value for key, _, value in (x.partition(" = ") for x in lines)}
        self.sensors = self._devices("NSENSORS", "SEN")
        self.mirrors = self._devices("NMIRRORS", "MIR")
        generations = np.unique(self.table["GENERATION"]).tolist()
        self.steady = generations == [self.header.get("CONFGEN", generations[0])]

    def _devices(self, count: str, prefix: str) -> list[_Device]:
        devices = []
        for cards in (f"{prefix}{i + 1}" for i in range(self.header[count])):
            first, size = self.header[cards + "FRST"], self.header[cards + "NUM"]
            if size:
                devices.append(
                    _Device(self.header[cards + "NAME"], cards, slice(first, first + size))
                )
        return devices

    def columns(self, extension: str, device: _Device) -> NDArray[np.float32]:
        return np.asarray(self.hdus[extension].data[:, device.columns], np.float32)

    def setting(self, kind: str, name: str, key: str) -> str:
        return self.config.get(device_key(kind, name, key).lower(), "")

    def calibration(self, kind: str, name: str, key: str) -> NDArray[np.float32] | None:
        """Only a set's files never change, so no other is sure to be what the loop used."""
        path = Path(self.setting(kind, name, key))
        sets = Path(self.setting("service", "", "calibration")).resolve()
        in_set = path.is_absolute() and path.parent.parent.resolve() == sets
        if not (self.steady and in_set and os.access(path, os.R_OK)) or path.parent.is_symlink():
            return None
        with _library("astropy.io.fits").open(path, memmap=False) as hdus:
            verify_checksums(hdus, path)
            return np.asarray(hdus[0].data, np.float32) if len(hdus) == 1 else None


class _Export:
    def __init__(self, recording: _Recording, metres: Mapping[str, float]) -> None:
        self.aot, self.recording, self.metres = _library("aotpy"), recording, metres
        self.time = self._time("frames", recording.table)
        self.telescope = self.aot.MainTelescope(uid="telescope")

    def _time(self, uid: str, rows: Any) -> Any:
        numbers = rows["FRAME"].astype(float).tolist()
        return self.aot.Time(uid=uid, timestamps=rows["TIME"].tolist(), frame_numbers=numbers)

    def _image(
        self, name: str, data: NDArray[Any] | None, unit: str | None = None, time: Any = None
    ) -> Any:
        return None if data is None else self.aot.Image(name, data, unit, time)

    def _pixels(self, sensor: _Device) -> Any:
        header, table = self.recording.header, self.recording.table
        rows = table[table["PLANE"] >= 0]
        if not len(rows):
            return None
        cameras = {header[f"CAM{i + 1}NAME"]: f"CAM{i + 1}" for i in range(header["NCAMERAS"])}
        x, y, width, height = (header[cameras[header[sensor.cards + "CAM"]] + c] for c in "XYWH")
        cube = self.recording.hdus["PIXELS"].data[rows["PLANE"], y : y + height, x : x + width]
        time = self.time if len(rows) == len(table) else self._time(sensor.uid("pixels"), rows)
        return self._image(sensor.uid("pixels"), cube.astype(np.float32), "adu", time)

    def _detector(self, sensor: _Device) -> Any:
        dark = self.recording.calibration("sensor", sensor.name, "dark")
        return self.aot.Detector(
            uid=sensor.uid("detector"),
            pixel_intensities=self._pixels(sensor),
            dark=self._image(sensor.uid("dark"), dark, "adu"),
        )

    def _reference(self, sensor: _Device, dimensions: int) -> NDArray[Any] | None:
        """All that was subtracted from the slopes, if all of it is known."""
        keys = ("reference", "slope_offsets")
        used = [key for key in keys if self.recording.setting("sensor", sensor.name, key)]
        parts = [self.recording.calibration("sensor", sensor.name, key) for key in used]
        known = [part.reshape(dimensions, -1) for part in parts if part is not None]
        return np.sum(known, axis=0) if known and len(known) == len(parts) else None

    def _sensor(self, sensor: _Device) -> Any:
        pyramid = self.recording.setting("sensor", sensor.name, "type").lower() == "pyramid"
        method = self.recording.setting("sensor", sensor.name, "method").lower()
        dimensions, unit = 4 if method == "pixels" else 2, None if pyramid else "pix"
        slopes = self.recording.columns("SLOPES", sensor)
        slopes = slopes.reshape(len(slopes), dimensions, -1)
        reference = self._reference(sensor, dimensions)
        common = {
            "uid": sensor.uid("sensor"),
            "source": self.aot.NaturalGuideStar(uid=sensor.uid("source")),
            "n_valid_subapertures": slopes.shape[2],
            "measurements": self._image(sensor.uid("slopes"), slopes, unit, self.time),
            "ref_measurements": self._image(sensor.uid("reference"), reference, unit),
            "detector": self._detector(sensor),
        }
        if pyramid:
            return self.aot.Pyramid(**common, dimensions=dimensions, n_sides=4)
        return self.aot.ShackHartmann(**common, centroiding_algorithm=method or "centroid")

    def _mirror(self, mirror: _Device) -> tuple[Any, Any]:
        metres = self.metres.get(mirror.name.lower())
        values = self.recording.columns("COMMANDS", mirror) * np.float32(metres or 1)
        corrector = self.aot.DeformableMirror(
            uid=mirror.uid("mirror"), telescope=self.telescope, n_valid_actuators=values.shape[1]
        )
        unit = "m" if metres else None
        return corrector, self._image(mirror.uid("commands"), values, unit, self.time)

    def _matrices(
        self, sensor: _Device, mirror: _Device, uid: str, dimensions: int
    ) -> dict[str, Any]:
        scale, images = np.float32(self.metres.get(mirror.name.lower(), 1)), {}
        if (matrix := self.recording.calibration("control", "", "matrix")) is not None:
            block = matrix[mirror.columns, sensor.columns] * scale
            block = block.reshape(len(block), dimensions, -1)
            images["control_matrix"] = self._image(f"control {uid}", block)
        if (matrix := self.recording.calibration("control", "", "interaction")) is not None:
            block = matrix[sensor.columns, mirror.columns] / scale
            block = block.reshape(dimensions, -1, block.shape[1]).swapaxes(0, 1)
            images["interaction_matrix"] = self._image(f"interaction {uid}", block)
        return images

    def _law(self) -> dict[str, Any]:
        """What all loops share. Only a plain integrator is sure to be one filter."""
        config, table = self.recording.config, self.recording.table
        closed = table["STATE"] == "closed"
        if closed.any() and not closed.all():
            text = "the loop was closed for only part of the recording, which AOT marks as open"
            warnings.warn(text, stacklevel=4)
        steps, seconds = np.diff(table["FRAME"].astype(np.int64)), np.diff(table["TIME"])
        frames, duration = steps[steps > 0].sum(), seconds[steps > 0].sum()
        law = {
            "time": self.time,
            "closed": bool(closed.all()),
            "framerate": float(frames / duration) if duration > 0 else None,
            "delay": _number(config["control.delay"]) if "control.delay" in config else None,
        }
        shaped = any(f"control.{key}" in config for key in GAIN_SHAPERS)
        if self.recording.steady and config["control.law"].lower() == "integrator" and not shaped:
            gain, leak = (_number(config[f"control.{key}"]) for key in ("gain", "leak"))
            law["time_filter_num"] = self._image("numerator", np.array([[gain]]))
            law["time_filter_den"] = self._image("denominator", np.array([[1, leak - 1]]))
        return law

    def system(self, name: str, ao_mode: str) -> Any:
        recording, law, loops = self.recording, self._law(), []
        sensors = {each.name: self._sensor(each) for each in recording.sensors}
        mirrors = {each.name: self._mirror(each) for each in recording.mirrors}
        for sensor in recording.sensors:
            for mirror in recording.mirrors:
                uid = f"{sensor.uid('sensor')} to {mirror.uid('mirror')}"
                source, (corrector, commands) = sensors[sensor.name], mirrors[mirror.name]
                ends = {"input_sensor": source, "commanded_corrector": corrector}
                matrices = self._matrices(sensor, mirror, uid, source.dimensions)
                loops.append(
                    self.aot.ControlLoop(uid=uid, commands=commands, **ends, **matrices, **law)
                )
        first, last = (
            datetime.fromtimestamp(t, timezone.utc) for t in recording.table["TIME"][[0, -1]]
        )
        return self.aot.AOSystem(
            ao_mode=ao_mode,
            name=name,
            date_beginning=first,
            date_end=last,
            config=recording.header["CONFIG"],
            main_telescope=self.telescope,
            sources=[each.source for each in sensors.values()],
            wavefront_sensors=list(sensors.values()),
            wavefront_correctors=[corrector for corrector, _ in mirrors.values()],
            loops=loops,
        )


def _number(text: str) -> float:
    """As it was typed in the INI file."""
    return float.fromhex(text) if "x" in text.lower() else float(text.replace(",", "."))


def _scales(given: float | Mapping[str, float] | None, mirrors: list[_Device]) -> dict[str, float]:
    names = [mirror.name.lower() for mirror in mirrors]
    if given is None:
        return {}
    named = given if isinstance(given, Mapping) else dict.fromkeys(names, given)
    scales = {name.lower(): float(scale) for name, scale in named.items()}
    if not all(name in names and scale and np.isfinite(scale) for name, scale in scales.items()):
        raise InputError(f"metres_per_command takes a number other than 0 for any of {names}")
    return scales


def _read(hdus: Any, path: Path) -> _Recording:
    refuse_later_format(hdus[0].header, path)
    if hdus[0].header.get("FORMAT") != FORMAT or "FRAMES" not in hdus:
        raise InputError(f"{path} is not a whole aortc recording of format {FORMAT}")
    verify_checksums(hdus, path)
    recording = _Recording(hdus)
    if not (len(recording.table) and recording.sensors):
        raise InputError(f"{path} has no slopes; record with a sensor that has boxes")
    return recording


def export_aot(
    recording: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    metres_per_command: float | Mapping[str, float] | None = None,
    name: str = "aortc",
    ao_mode: str = "SCAO",
    overwrite: bool = False,
) -> None:
    """Writes a file of `aortc record`, `aortc replay` or a trip as an AOT FITS file.

    AOT wants commands in metres, so give `metres_per_command`: one number, or a dict by mirror.
    Without it they stay in command units, and are written with no unit.
    A file at `out` is replaced only with `overwrite=True`.
    """
    _library("aotpy")
    source, target = Path(recording), Path(out)
    if ao_mode not in AO_MODES:
        raise InputError(f"ao_mode must be one of {', '.join(AO_MODES)}")
    if not (name.isascii() and name.isprintable()):
        raise InputError("a FITS header takes only a name in plain ASCII")
    try:
        if target.exists() and target.samefile(source):
            raise InputError(f"{target} is the recording itself; name another file")
        with (
            _library("astropy.io.fits").open(source) as hdus,
            draft(target, overwrite) as written,
        ):
            read = _read(hdus, source)
            system = _Export(read, _scales(metres_per_command, read.mirrors)).system(name, ao_mode)
            system.write_to_file(written)
    except (OSError, KeyError, TypeError) as cause:  # the last two for a file that is cut short
        raise InputError(f"cannot export {source} to {target}: {cause}") from cause
