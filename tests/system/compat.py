"""The folders that releases have left in tests/compat, and running the program on them."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from conftest import BUILD, FREEZE_MS, ROOT
from running import Service

COMPAT = ROOT / "tests/compat"
VERSIONS = sorted(COMPAT.glob("*.*.*"), key=lambda each: [*map(int, each.name.split("."))])
HEADERS = (ROOT / "camera/aortc_camera.h", ROOT / "mirror/aortc_mirror.h")


def benches_of(version):
    """The folders that have a calibration set and a recording."""
    return [version / name for name in ("single", "several", "lasers") if (version / name).exists()]


def copy(folder, to):
    return shutil.copytree(folder, to / folder.name, symlinks=True).resolve()


def program(folder, *words):
    """What `aortc` prints, which must succeed."""
    command = [BUILD / "aortc", *map(str, words)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextlib.contextmanager
def running(folder, *overrides):
    """The service of the folder's bench.ini, at $AORTC_SOCKET."""
    sets = [f"--set={each}" for each in (f"service.freeze_ms={FREEZE_MS}", *overrides)]
    command = [BUILD / "aortc", "run", "bench.ini", *sets]
    with tempfile.NamedTemporaryFile() as log:
        service = Service(command, os.environ["AORTC_SOCKET"], Path(log.name), cwd=folder)
        try:
            service.wait_until_ready()
            mounts = Path(f"/dev/shm{service.status()['rings']['records']}-mounts")
            mounts.unlink(missing_ok=True)  # or their positions would outlast the service
            yield service
        finally:
            service.finish()


def values_of(service, folder):
    """What the INI file, the set and the defaults come to, with paths relative to the folder."""
    values = {each["key"]: each["value"] for each in service.ask("keys")["keys"]}
    del values["service.socket"], values["service.freeze_ms"]
    return {
        key: value.removeprefix(f"{folder}/") if isinstance(value, str) else value
        for key, value in values.items()
        if value is not None
    }
