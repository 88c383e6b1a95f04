"""Fixtures for the tests that run the built program from outside."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("AORTC_BUILD", ROOT / "build"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real files and the outside simulator, which are not part of the project."""
    folder = Path(os.environ.get("AORTC_SHARED", ROOT.parent / "shared"))
    if not (folder / "samples").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is not there")
    return folder


@pytest.fixture
def aortc(tmp_path):
    """Runs the program in the test's folder and checks its exit status."""

    def run(*arguments, status=0, timeout=300):
        done = subprocess.run(
            [BUILD / "aortc", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
        assert done.returncode == status, done.stderr
        return done

    return run
