"""The `alpao` and `bmc` mirrors, against tests/plugins/vendor_sdk.c."""

import os
import signal
import subprocess

import numpy as np
import pytest
from causes import assert_names
from conftest import BUILD
from mirror_bench import FLAT, assert_keeps_contract, assert_ramped_to_park, crash, write_bench
from running import PATIENCE_S, settings, wait_for

LIBRARIES = {"alpao": "libasdk.so", "bmc": "libBMC.so.3"}


class Sdk:
    def __init__(self, driver, folder):
        self.driver, self.library = driver, folder / LIBRARIES[driver]
        self.log, self.breaker = folder / "sdk.log", folder / "break"
        self.config = write_bench(folder, f"driver = {driver}\nserial = 25CW012#060")
        self.log.touch()

    def calls(self):
        return [line.split() for line in self.log.read_text().split("\n")[:-1]]

    def names(self):
        return [call[0] for call in self.calls()]

    def deflections(self):
        sent = np.array([call[1:] for call in self.calls() if call[0] == "send"], float)
        return sent**2 if self.driver == "bmc" else sent

    def flatten(self, service):
        service.ask("open")
        self.wait_for_flat()

    def wait_for_flat(self):
        wait_for(lambda: "send" in self.names() and np.allclose(self.deflections()[-1], FLAT))


@pytest.fixture(params=LIBRARIES)
def sdk(request, plugins, tmp_path, monkeypatch):
    made = Sdk(request.param, tmp_path)
    made.library.symlink_to(plugins / "vendor_sdk.so")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("SDK_LOG", str(made.log))
    monkeypatch.setenv("SDK_BREAK", str(made.breaker))
    return made


def test_a_failure_is_in_the_vendors_words_and_reset_reopens(sdk, service):
    running = service(sdk.config)
    running.wait_for_frames(2)
    assert sdk.names() == ["open"]
    sdk.flatten(running)
    sdk.breaker.touch()
    assert "the cable is out" in wait_for(lambda: running.status()["fault"], "the fault")
    sdk.breaker.unlink()
    assert running.ask("reset")["state"] == "parked"
    running.finish()
    assert [name for name in sdk.names() if name != "send"] == ["open", "close"] * 2
    assert_ramped_to_park(sdk.deflections())


def test_the_guardian_parks_it(sdk, service):
    running = service(sdk.config)
    sdk.flatten(running)
    crash(running)
    assert_ramped_to_park(sdk.deflections())


def test_what_cannot_work_is_refused_and_moves_nothing(sdk, aortc, plugins):
    def refusal(*pairs, status):
        return aortc("run", sdk.config, *settings(*pairs), status=status).stderr

    lowest = {"alpao": -1, "bmc": 0}[sdk.driver]
    assert_names(refusal(f"mirror.min={lowest - 0.01}", status=2), "mirror.min", lowest, 1)
    assert "mirror.max" in refusal("mirror.max=1.01", status=2)
    aortc("check", sdk.config)
    assert sdk.names() == []
    assert_names(refusal("mirror.actuators=4", status=2), "mirror.actuators", 3, 4)
    assert "no configuration file" in refusal("mirror.serial=absent", status=1)
    assert "memory_mirror.so" in refusal(f"mirror.library={plugins}/memory_mirror.so", status=1)
    missing = refusal("mirror.library=nowhere.so", status=1)
    assert sdk.library.name in missing and "SDK" in missing
    assert "send" not in sdk.names()


def test_the_contract_moves_it_only_when_asked(sdk, aortc):
    assert "add --move" in aortc("check-driver", sdk.config, "--only", "mirror").stdout
    assert "open" in sdk.names() and "send" not in sdk.names()
    assert_keeps_contract(aortc, sdk.config)
    assert_ramped_to_park(sdk.deflections())
    assert any(np.allclose(each, FLAT) for each in sdk.deflections())


@pytest.mark.parametrize("sdk", ["alpao"], indirect=True)
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_contract_parks_it(sdk, tmp_path, ending):
    """Ctrl-C reaches the driver's process too; a kill, only its parent."""
    words = ["check-driver", sdk.config, "--only", "mirror", "--move", "--frames", "1000000000"]
    with subprocess.Popen(
        [BUILD / "aortc", *words],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as trial:
        try:
            sdk.wait_for_flat()
        finally:
            (os.killpg if ending == signal.SIGINT else os.kill)(trial.pid, ending)
        trial.communicate(timeout=PATIENCE_S)  # until the driver's process has closed it too
    assert_ramped_to_park(sdk.deflections())


@pytest.mark.parametrize("sdk", ["alpao"], indirect=True)
def test_the_contract_does_not_jump_from_where_a_killed_service_left_it(sdk, service, aortc):
    running = service(sdk.config)
    sdk.flatten(running)
    running.kill_both()
    words = ["check-driver", sdk.config, "--only", "mirror", "--move", "--frames", "2"]
    assert "aortc park" in aortc(*words, status=1).stderr
    aortc("park", sdk.config)
    aortc(*words)
    assert_ramped_to_park(sdk.deflections())


@pytest.mark.parametrize("sdk", ["alpao"], indirect=True)
@pytest.mark.parametrize("refused", [False, True])
def test_a_refusal_of_reset_on_close_is_logged(sdk, service, monkeypatch, refused):
    if refused:
        monkeypatch.setenv("SDK_OLD", "1")
    log = service(sdk.config).log
    assert ("ResetOnClose" in log, "unknown parameter" in log) == (refused, refused)
