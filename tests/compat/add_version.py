"""Makes tests/compat/<version>/ for the program in build/; see docs/reference/stability.md.

usage: add_version.py [--again]

The INI files and the programs come from the latest folder. --again remakes the rest of a folder
that exists, which is right only until that version is released.
"""

# ruff: noqa: E402
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

sys.path[:0] = [
    str(Path(__file__).resolve().parents[2] / each) for each in ("tests/system", "tools/python")
]

import surface
from astropy.io import fits
from compat import COMPAT, HEADERS, VERSIONS, benches_of, program, running, values_of
from conftest import BUILD
from running import wait_for

PLACE = Path("/srv")  # recordings hold absolute paths, so they are made in a private one
MADE = shutil.ignore_patterns(
    "calibration", "night", "recording.fits", "values.json", "__pycache__"
)
SET = "kept"
FRAMES = 10


def calibrate(folder, service):
    """Takes every step that leaves a file, and keeps the last set alone."""
    status = service.status()
    cameras = [f"camera.{each['name']}".rstrip(".") for each in status["cameras"]]

    def step(*words, **keys):
        for key, value in keys.items():
            for camera in cameras[:1] if key == "turbulence" else cameras:
                service.set(f"{camera}.{key}", value)
        service.wait_for_frames(3)
        program(folder, *words)

    step("calibrate", "dark", light="off")
    # The pupil shades the lenslets at its edge, so this light is judged uneven.
    step("calibrate", "flat-field", "--force", light="on", extended="on", contrast=0)
    step("calibrate", "all", extended="off")
    service.ask("close")
    service.wait_for_frames(100)
    step("calibrate", "flatten")
    if any(each["mount"] for each in status["mirrors"]):
        step("calibrate", "mount")
    if service.get("atmosphere.layers"):
        method = "--method", "minimum-variance", "--predict", "--past", 2
        step("calibrate", "control", *method, turbulence="on")
    else:
        predictor = ["--predictor", "--taps", 3] if status["law"] == "pol" else []
        step("tune", *predictor, turbulence="on")
    step("calibrate", "offsets", "--zernike", "4=0.01", "--name", SET)
    for each in (folder / "calibration").iterdir():
        if each.name not in (SET, "current", ".replaced"):
            shutil.rmtree(each)


def record(folder, service):
    """A replay is closed from its first frame, so the loop closes between two slow frames."""
    service.ask("open")
    service.wait_for_frames(3)
    frames = service.status()["frames"]
    service.ask("close")
    program(folder, "record", "--frames", FRAMES, "--pixels", "--out", "recording.fits", "--force")
    rows = fits.getdata(folder / "recording.fits", "FRAMES")
    whole = rows["RECORD"].tolist() == list(range(frames, frames + FRAMES))
    return whole and set(rows["STATE"]) == {"closed"} and not rows["MISSED"].any()


def make_bench(folder):
    with running(folder) as service:
        calibrate(folder, service)
    with running(folder) as service:
        values = values_of(service, folder)
    (folder / "values.json").write_text(json.dumps(values, indent=0) + "\n")
    camera = next(key for key in values if key.endswith(".turbulence")).rpartition(".")[0]
    slow = [f"{camera}.{each}" for each in ("frame_rate=3", "lockstep=off", "turbulence=on")]
    with running(folder, *slow) as service:
        wait_for(lambda: record(folder, service), "a recording that begins as the loop closes")


def make_night(folder, night):
    """A few slow frames, once the seeing is known, with a note, a change and a trip."""
    slow = "frame_rate=10", "wind_speed=0.05", "turbulence=on"
    with running(
        folder, f"service.trips={PLACE}/trips", *(f"camera.{each}" for each in slow)
    ) as service:
        service.ask("close")
        wait_for(lambda: service.status()["sky"]["strehl"], "the seeing")
        service.set("camera.lockstep", "off")
        command = [BUILD / "aortc", "record", "--dir", night, "--pixels-every", "10"]
        with subprocess.Popen(command) as recorder:
            wait_for(lambda: list(night.glob("*.fits")), "the first recording")
            program(folder, "ctl", "note", "HD 1234")
            program(folder, "ctl", "set", "control.gain", 0.3)
            program(folder, "ctl", "set", "camera.light", "off")
            wait_for(lambda: service.status()["state"] == "fault", "the trip")
            service.wait_for_frames(2)
            recorder.terminate()
    report = json.loads(program(night, "report", ".", "--out", "/dev/null", "--json"))
    del report["file"]
    (night / "report.json").write_text(json.dumps(report, indent=0) + "\n")


def main():
    target = COMPAT / program(COMPAT, "--version").split()[1]
    if sys.argv[1:] != (["--again"] if target.exists() else []):
        sys.exit(__doc__)
    if "AORTC_PRIVATE_PLACE" not in os.environ:
        command = ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv]
        os.execvpe("unshare", command, {**os.environ, "AORTC_PRIVATE_PLACE": "1"})
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", PLACE], check=True)
    os.environ["AORTC_SOCKET"] = str(PLACE / "aortc.sock")
    made = shutil.copytree(VERSIONS[-1], PLACE / target.name, ignore=MADE)
    for header in HEADERS:
        shutil.copy(header, made / "plugins")
    for bench in benches_of(made):
        make_bench(bench)
    make_night(made / "single", made / "night")
    facts = surface.collect(made, PLACE / "scratch")
    (made / "surface.txt").write_text("".join(f"{fact}\n" for fact in sorted(facts)))
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(made, target, symlinks=True)
    print(f"made {target}")


if __name__ == "__main__":
    main()
