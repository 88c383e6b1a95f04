"""The docs are all that a client in another language has, so they must be complete."""

import re

from conftest import ROOT

MANUAL = (ROOT / "docs/reference/control.md").read_text()
DRIVERS_OWN = ("readings", "notes")


def fields(reply):
    if isinstance(reply, list):
        return {name for each in reply for name in fields(each)}
    if not isinstance(reply, dict):
        return set()
    return set(reply) | fields([each for name, each in reply.items() if name not in DRIVERS_OWN])


def test_every_request_and_every_field_of_a_reply_is_described(service):
    elsewhere = ("service.calibration=calibration", "service.trips=trips", "compute.engine=cpu")
    running = service(ROOT / "config/examples/two-mirrors.ini", *elsewhere)
    commands = running.ask("?", ok=False)["error"].partition("one of ")[2].split(", ")
    assert len(commands) > 15
    replies = [
        running.ask(name) for name in ("status", "geometry", "keys", "configuration", "open")
    ]
    replies += [running.ask("get", key="control.gain"), running.set("control.gain", 0.3)]
    replies += [running.ask("transfer", mode=0, frequencies=[0.1])]
    names = {*commands, *fields(replies)}
    assert [name for name in names if not re.search(rf'[`".]{name}[`".]', MANUAL)] == []
