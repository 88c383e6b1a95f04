"""The service's log of events."""

import getpass
import json
import os
import re
import time
from datetime import datetime

import numpy as np
from numbered import NUMBERED, save_numbered
from running import wait_for


def test_each_change_is_logged_once_with_its_time_and_author(tmp_path, service, aortc):
    save_numbered(tmp_path)
    np.save(tmp_path / "a <b>.npy", np.eye(2))
    running = service(NUMBERED, "trip.light_ms=600000")
    start, before = time.time(), running.status()["events"][-1]["number"]
    aortc("ctl", "set", "control.gain", "0.25", "control.matrix", "a <b>.npy")
    running.set("control.gain", "tomato", ok=False)
    with running.connect() as link:
        for command in ("open", "open", "close", "hold", "close", "use_calibration"):
            link.send(command)
            link.receive()
        link.ask("set", key="trip.min_light", value=1e9)
        wait_for(lambda: running.status()["trips"], "the trip")
        link.ask("park")
    events = running.ask("events", after=before)["events"]
    assert [event["number"] for event in events] == [before + 1 + i for i in range(len(events))]
    times = [start, *(event["time"] for event in events), time.time()]
    assert times == sorted(times)

    def of(kind):
        return [event for event in events if event["kind"] == kind]

    assert [event["text"] for event in of("set")] == [
        "control.gain = 0.25",
        "control.matrix = a <b>.npy",
        "trip.min_light = 1000000000",
    ]
    assert of("set")[0]["by"].startswith(f"{getpass.getuser()} (aortc ctl, pid ")
    states = [event["text"].split()[-1] for event in of("state")]
    assert states == ["open", "closed", "hold", "closed", "parked"]
    assert all(event["by"].endswith(f"pid {os.getpid()})") for event in of("state"))
    assert "trip.min_light" in of("trip")[0]["text"] and of("trip")[0]["level"] == "warning"

    listed = json.loads(aortc("ctl", "events", "--json").stdout)["events"]
    assert listed[before:][: len(events)] == events and "listening at" in listed[before - 1]["text"]
    assert "control.gain = 0.25" in aortc("ctl", "events").stdout
    running.ask("events", after="x", ok=False)
    running.finish()
    assert all(re.match(r"\S+Z aortc: ", line) for line in running.log.splitlines())
    (line,) = (line for line in running.log.splitlines() if "control.gain = 0.25; by " in line)
    logged = datetime.strptime(line.split()[0], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()
    assert abs(logged - of("set")[0]["time"]) < 0.002


def test_calibrations_and_notes_are_logged(tmp_path, service, aortc):
    save_numbered(tmp_path)
    running = service(NUMBERED)
    aortc("ctl", "note", "HD 1234\naortc: forged")
    assert "HD 1234" in aortc("ctl", "status").stdout
    running.ask("note", ok=False)
    aortc("calibrate", "latency", status=1)  # this camera does not see the mirror
    aortc("calibrate", "dark", "--frames", 20, "--name", "mine")
    events = running.ask("events")["events"]
    assert [each["text"] for each in events if each["kind"] == "note"] == ["HD 1234?aortc: forged"]
    texts = [each["text"] for each in events if each["kind"] == "calibration"]
    assert any(text.startswith("latency: failed") for text in texts) and "mine" in texts[-1]


def test_a_flood_leaves_the_latest(tmp_path, service):
    save_numbered(tmp_path)
    running = service(NUMBERED)
    with running.connect() as link:
        for i in range(550):
            link.ask("update", values={"control.gain": i / 1000, "control.leak": 1})
        events = link.ask("events")["events"]
        assert len(events) == 1024 and events[-2]["text"] == "control.gain = 0.549"
        assert link.ask("status")["events"] == events[-20:]
