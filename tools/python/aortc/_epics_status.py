"""The status, in the form of the socket's `keys`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

STATES = "idle", "open", "closed", "hold", "parked", "fault", "unknown"
TASK_STATES = "waiting", "running", "failed", "yielded"
LAYER_COLUMNS = {"height_m": "m", "fraction": "", "wind_x_m_s": "m/s", "wind_y_m_s": "m/s"}

# By their paths in the status.
TEXTS = "fault", "held", "cause", "recovery", "engine", "version"
COUNTS = (
    *("frames", "frames_lost", "frames_skipped", "pixels_saturated", "trips", "generation"),
    *("commands", "commands_clipped", "commands_refused"),
)
NUMBERS = {
    "light": "counts",
    "slope_ratio": "",
    **{f"latency_us.{each}": "us" for each in ("p50", "p99", "p999", "max")},
    "sky.r0_m": "m",
    "sky.seeing_arcsec": "arcsec",
    "sky.strehl": "",
    "sky.residual_nm": "nm",
    "sky.optical_gain": "",
    "sky.registration.rotation_deg": "degrees",
    "sky.registration.magnification": "",
}
LISTS = {"sky.wind_m_s": "m/s", "sky.registration.shift": "pitches", "sky.vibrations_hz": "Hz"}


def entry(
    key: str, kind: str, value: object, unit: str = "", choices: Sequence[str] = ()
) -> dict[str, Any]:
    return {"key": key, "type": kind, "value": value, "unit": unit, "choices": choices}


def describe(status: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """An empty status gives the fields that every service has, without values."""

    def find(path: str) -> Any:
        node: Any = status
        for name in path.split("."):
            node = node and node.get(name)
        return None if node == {} else node

    yield entry("state", "choice", find("state") or "unknown", choices=STATES)
    yield from (entry(path, "text", find(path)) for path in TEXTS)
    yield from (entry(path, "integer", find(path)) for path in COUNTS)
    yield from (entry(path, "number", find(path), unit) for path, unit in NUMBERS.items())
    yield from (entry(path, "numbers", find(path), unit) for path, unit in LISTS.items())
    yield entry("warnings", "text", "; ".join(status.get("warnings", ())))
    yield entry("event", "text", (find("events") or [{}])[-1].get("text"))
    for column, (name, unit) in enumerate(LAYER_COLUMNS.items()):
        values = [row[column] if column < len(row) else None for row in find("sky.layers") or ()]
        yield entry(f"sky.layers.{name}", "numbers", values or None, unit)
    for name, task in status.get("tasks", {}).items():
        yield entry(f"tasks.{name}.state", "choice", task["state"], choices=TASK_STATES)
        yield entry(f"tasks.{name}.reason", "text", task["reason"])
    for camera in status.get("cameras", ()):
        for name, value in camera["readings"].items():
            yield entry(".".join(filter(None, ("readings", camera["name"], name))), "number", value)
