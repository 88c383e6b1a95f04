"""`aortc-epics`, seen by pyepics in a network of the test's own."""

import contextlib
import json
import math
import subprocess

import numpy as np
import pytest
from conftest import ROOT
from dashboard import still_bench
from running import wait_for
from scripting import several as several_devices
from scripting import start_python

from aortc import _epics_status

pytest.importorskip("caproto")
pytest.importorskip("epics")

COMMAND = ("-m", "aortc._epics", "--prefix", "AO:", "--period", "0.05")
MAJOR, INVALID = 2, 3


class Observatory:
    def __init__(self, network, endings):
        self.network, self.endings = network, endings

    def start(self, *words, **options):
        process = start_python(*words, preexec_fn=self.network.enter, **options)
        self.endings.enter_context(process)
        self.endings.callback(process.kill)
        return process

    def serve(self, *options):
        self.server = self.start(*COMMAND, *options)
        self.client = self.start(ROOT / "tests/system/epics_client.py", stdin=subprocess.PIPE)
        assert any("serving AO:*" in line for line in self.server.stderr)

    def ask(self, expression):
        print(expression, file=self.client.stdin, flush=True)
        if not (line := self.client.stdout.readline()):
            self.server.terminate()
            pytest.fail(self.client.stderr.read() + self.server.stderr.read())
        return json.loads(line)

    def get(self, name):
        return self.ask(f"get({name!r})")

    def put(self, name, value):
        """Gives the reason for a refusal."""
        self.ask(f"put({name!r}, {value!r})")
        return self.get("refusal")["value"]

    def see(self, name, value):
        wait_for(lambda: self.get(name)["value"] == value, f"{name} = {value}")

    def finish(self):
        self.server.terminate()
        log = self.server.stderr.read()
        assert self.server.wait() == 0 and "Traceback" not in log, log


@pytest.fixture
def ca(own_network, monkeypatch):
    monkeypatch.setenv("EPICS_CA_AUTO_ADDR_LIST", "NO")
    monkeypatch.setenv("EPICS_CA_ADDR_LIST", "127.0.0.1")
    monkeypatch.delenv("EPICS_CAS_INTF_ADDR_LIST", raising=False)
    with contextlib.ExitStack() as endings:
        yield Observatory(own_network, endings)


def test_every_live_key_is_there_and_none_can_be_written(ca, service, tmp_path):
    running = service(several_devices(tmp_path))
    ca.serve()
    keys = [key for key in running.ask("keys")["keys"] if key["live"]]
    assert {"sensor.small.threshold", "control.matrix"} < {key["key"] for key in keys}
    names = [key["key"].replace(".", ":") for key in keys]
    ca.ask(
        f"len([epics.get_pv('AO:' + name, form='ctrl', auto_monitor=False) for name in {names}])"
    )
    for key, name in zip(keys, names, strict=True):
        seen, value = ca.get(name), key["value"]
        assert not seen["writable"]
        if value is None:
            assert seen["value"] == "" or seen["severity"] == INVALID, name
        else:
            assert seen["value"] == (("off", "on")[value] if key["type"] == "switch" else value)
            assert seen["severity"] == 0
    assert ca.get("control:gain")["upper_ctrl_limit"] == 2
    assert ca.get("trip:light_ms")["units"] == "ms"
    assert ca.get("control:gain.DESC")["value"] == "The loop's gain"
    assert "Write access denied" in ca.ask("put('control:gain', 0.1)")
    assert "Write access denied" in ca.ask("put('command', 'open')")
    assert running.get("control.gain") == 0.5 and running.status()["state"] == "idle"
    with open(f"/proc/{ca.server.pid}/net/tcp") as table:
        listening = [row[1] for row in map(str.split, table) if row[3] == "0A"]
    assert listening == ["0100007F:13C8"]
    ca.finish()


def test_it_follows_the_service_through_a_fault_and_a_restart(ca, service, tmp_path):
    ca.serve()
    assert ca.get("connected")["value"] == "off" and ca.get("state")["severity"] == INVALID
    running = service(config := still_bench(tmp_path))
    ca.see("state", "idle")
    assert ca.get("state")["severity"] == 0 and ca.get("sky:strehl")["severity"] == INVALID
    ca.ask("watch('control:gain')")
    running.set("control.gain", 0.25)
    wait_for(lambda: 0.25 in ca.ask("heard"), "the monitor")
    assert ca.ask("heard") in ([0.25], [0.4, 0.25])  # a new monitor's first event may be late
    running.set("trip.light_ms", 0)
    running.ask("close")
    running.set("trip.min_light", 1e9)
    ca.see("state", "fault")
    assert ca.get("state")["severity"] == MAJOR
    assert ca.get("fault")["value"] == running.status()["fault"]
    running.finish()
    ca.see("connected", "off")
    assert ca.get("state")["value"] == "unknown"
    gain = ca.get("control:gain")
    assert math.isnan(gain["value"]) and gain["severity"] == INVALID
    service(config)
    ca.see("control:gain", 0.4)
    assert ca.get("fault")["value"] == "" and ca.get("control:gain")["severity"] == 0
    ca.finish()


def test_writes_are_judged_by_the_service_and_logged(ca, service, tmp_path):
    running = service(still_bench(tmp_path))
    ca.serve("--writable")
    for name, value, taken in [
        ("control:gain", 0.3, 0.3),
        ("supervisor:period", 100, 100),
        ("trip:divergence", "off", False),
        ("control:law", "pol", None),
        ("supervisor:tasks", "seeing, recover", "seeing, recover"),
        ("supervisor:tasks", "", "seeing"),
    ]:
        refusal = ca.put(name, value)
        if taken is None:
            assert refusal and ca.get(name)["value"] == "integrator"
        else:
            assert not refusal and running.get(name.replace(":", ".")) == taken
    assert "control.gain" in ca.put("control:gain", 7) and ca.get("control:gain")["value"] == 0.3
    ca.ask("put('control:gain', np.nan)")
    assert running.get("control.gain") == 0.4
    ca.ask("[put('control:leak', n / 100, wait=n == 20) for n in range(1, 21)]")
    assert running.get("control.leak") == 0.2
    for command, state in (("open", "open"), ("park", "parked"), ("open", "open")):
        assert not ca.put("command", command) and ca.get("state")["value"] == state
    assert "AO:command was written over EPICS by " in running.status()["events"][-1]["text"]
    assert not any(ca.get(name)["writable"] for name in ("control:matrix", "state", "frames"))
    ca.finish()


def test_only_what_is_named_can_be_written(ca, service, tmp_path):
    running = service(still_bench(tmp_path))
    np.save(tmp_path / "other.npy", [0.1, 0.2, 0.3])
    ca.serve("--writable", "mirror.flat", "trip:*", "state")
    names = ("mirror:flat", "trip:light_ms", "state", "command", "control:gain")
    assert [ca.get(name)["writable"] for name in names] == [True, True, False, False, False]
    assert not ca.put("mirror:flat", str(tmp_path / "other.npy"))
    assert running.get("mirror.flat") == str(tmp_path / "other.npy")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--list"], 1, "only a running service"),
        (["--listen", "rtc"], 2, "IPv4"),
        (["--listen", "192.0.2.1"], 1, "cannot serve at 192.0.2.1"),
    ],
)
def test_what_cannot_be_served_is_refused(ca, words, status, said):
    process = ca.start(*COMMAND, *words)
    assert said in process.communicate(timeout=60)[1] and process.returncode == status


def test_every_figure_of_the_sky_has_its_variables(service, tmp_path):
    sky = dict.fromkeys(service(still_bench(tmp_path)).status()["sky"], 0.0) | {
        "wind_m_s": [1, 2],
        "vibrations_hz": [],
        "registration": {"shift": [3, 4], "rotation_deg": 5, "magnification": 6},
        "layers": [[0, 0.7], [9000, 0.3, 7, 8]],
    }
    seen = {each["key"]: each["value"] for each in _epics_status.describe({"sky": sky})}
    assert {key.split(".")[1] for key in seen if key.startswith("sky.")} == set(sky)
    assert seen["sky.strehl"] == 0 and seen["sky.registration.shift"] == [3, 4]
    assert seen["sky.layers.height_m"] == [0, 9000] and seen["sky.layers.wind_y_m_s"] == [None, 8]
