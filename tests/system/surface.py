"""The public surface as a set of facts, a line each, which a later version must keep true."""

import dataclasses
import inspect
import json
import re
import subprocess

import numpy as np
from astropy.io import fits
from compat import benches_of, copy, program, running
from conftest import BUILD, ROOT
from dashboard import Dashboard
from running import wait_for

import aortc
from aortc import _epics_status

KINDS = {bool: "boolean", int: "number", float: "number", str: "text", list: "list", dict: "object"}
SUBCOMMANDS = r"^(?:Commands|Actions|Steps|Sets|Kinds):\n((?:  .*\n)+)"
DATA = (".parts", ".keys", ".arrays")  # objects whose members depend on the bench
NEEDS = "needs: "
FITS_OWN = r"SIMPLE|BITPIX|NAXIS\d*|EXTEND|COMMENT|LONGSTRN"


def fields(name, value):
    yield f"{name} is {KINDS.get(type(value), 'null')}"
    if isinstance(value, dict):
        for member, each in value.items():
            yield from fields(f"{name}.{'*' if name.endswith(DATA) else member}", each)
    elif isinstance(value, list):
        for each in value:
            if isinstance(each, dict):
                yield from fields(f"{name}[]", each)


def commands(*words):
    text = program(ROOT, *words, "--help")
    name = " ".join(["aortc", *words])
    yield name
    for flag, value in re.findall(r"^  (--[\w-]+)( \S)?", text, re.MULTILINE):
        yield f"{name} {flag}{' VALUE' if value else ''}"
    for listed in re.findall(SUBCOMMANDS, text, re.MULTILINE) if len(words) < 2 else []:
        for word in re.findall(r"^  ([a-z][\w-]*)", listed, re.MULTILINE):
            yield from commands(*words, word)


def key_facts(name, key):
    yield f"{name} is {key['type']}"
    yield f"{name} unit {key['unit'] or 'none'}"
    if key.get("required"):
        yield f"{NEEDS}{name}"
    else:
        yield f"{name} default {key['default'] or 'none'}"
    if key["live"]:
        yield f"{name} live"
    yield from (f"{name} takes {choice}" for choice in key.get("choices") or [])
    if key["type"] in ("integer", "number"):
        low, high = (
            f"{key[end]:.15g}" if key[end] is not None else "any" for end in ("min", "max")
        )
        yield f"{name} range {low} {high}"


def keys_and_layouts(keys):
    helps = " ".join(key["help"] for key in keys if key["type"] == "driver")
    command = [BUILD / "tests/programs/surface", *re.findall(r"\w+", helps)]
    told = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    yield from (f"layout {line}" for line in told["layouts"])
    simulators = set()
    for section in ("camera", "mirror"):
        simulators |= {f"{section}.{key['key']}" for key in told[section]["sim"]}
        for driver, own in told[section].items():
            yield f"driver {section} {driver}"
            for key in own:
                yield from key_facts(f"driver {section} {driver} {key['key']}", key)
    for key in keys:
        if key["key"] not in simulators:
            yield from key_facts(f"key {key['key']}", key)


def signature(name, function):
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name == "self":
            continue
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name}({each.kind.description})"
            continue
        if each.kind != each.KEYWORD_ONLY:
            yield f"{name}({each.name}) at {place}"
        if each.kind != each.POSITIONAL_ONLY:
            yield f"{name}({each.name}) by name"
        required = each.default is each.empty
        yield f"{NEEDS}{name}({each.name})" if required else f"{name}({each.name}={each.default!r})"


def class_facts(name, kind):
    """Users make only devices and benches themselves, so other constructors may change."""
    yield name
    for base in kind.__mro__[1:-1]:
        if not base.__name__.startswith("_"):
            yield f"{name} is a {base.__name__}"
    if issubclass(kind, tuple):
        yield f"{name} unpacks to {', '.join(kind._fields)}"
    elif dataclasses.is_dataclass(kind):
        yield from (f"{name}.{x.name}" for x in dataclasses.fields(kind) if x.name[0] != "_")
    elif kind in (aortc.Bench, aortc.Camera, aortc.Mirror):
        yield from signature(name, kind)
    for member, value in inspect.getmembers(kind):
        if member in ("__enter__", "__len__") or not member.startswith("_"):
            if inspect.isfunction(value):
                yield from signature(f"{name}.{member}", value)
            elif isinstance(value, property):
                yield f"{name}.{member}"


def python():
    for name in aortc.__all__:
        value = getattr(aortc, name)
        yield from (class_facts if inspect.isclass(value) else signature)(f"python {name}", value)


def requests(service, folder):
    names = service.ask("?", ok=False)["error"].partition("one of ")[2].split(", ")
    yield from (f"request {name}" for name in names)
    yield from fields("reply refusal", service.ask("?", ok=False))
    still = np.zeros((1, service.status()["actuators"]))
    np.save(folder / "still.npy", still)
    asked = {
        "note": {"text": "a remark"},
        "snapshot": {"keys": ["control.gain"]},
        "get": {"key": "control.gain"},
        "set": {"key": "control.leak", "value": 0.02},
        "update": {"values": {"control.leak": 0.02, "control.gain": 0.3}},
        "poke": {"values": still[0].tolist()},
        "play": {"file": str(folder / "still.npy")},
        "transfer": {"mode": 0, "frequencies": [0.1]},
    }
    for name in sorted(set(names) - {"stop", "reset", "solve"}):
        service.ask("close")
        service.wait_for_frames(110 if name == "science_image" else 2)
        yield from fields(f"reply {name}", service.ask(name, **asked.get(name, {})))


def routes():
    table = (ROOT / "tools/web/routes.c").read_text()
    yield from (f"route {a} {b}" for a, b in re.findall(r'\{"([A-Z]+)", "(/[^"]*)"', table))
    with Dashboard() as web:
        later = {"frame", "rate_hz", "latency", "science"}
        update = web.wait_for_update(lambda each: later <= set(each) and "pixels" in each["arrays"])
        yield from (f"route /api/update has {name}" for name in update.pop("arrays"))
        yield from fields("route /api/update", {**update, "status": {}})
        yield from fields("route /api/state", web.ask("state", {"command": "close"}))
        yield from fields("route /api/set", web.ask("set", {"key": "control.leak", "value": 0.02}))
        yield from fields("route /api/jobs.record", web.run("record", "record", frames="2"))
        wait_for(lambda: web.ask("spectra?mode=0").get("series"), "spectra")
        for name in ("setup", "files", "events", "spectra?mode=0"):
            yield from fields(f"route /api/{name}", web.ask(name))


def monitoring():
    """From the tables, since a service gives only what it has measured."""
    table = (ROOT / "tools/web/metrics.c").read_text().partition("metrics[] = {")[2]
    for name, rest in re.findall(r'^    \{"(\w+)", (.*?)\},$', table, re.MULTILINE | re.DOTALL):
        labels = re.findall(r'"(\w+)"', rest.partition(".labels")[2])
        yield " ".join([f"metric aortc_{name}", *labels])
    for each in _epics_status.describe({}):
        yield f"variable {each['key']} holds {each['type']} unit {each['unit'] or 'none'}"


def cards(name, header):
    return (f"file {name} {card}" for card in header if not re.fullmatch(FITS_OWN, card))


def outputs(folder):
    """What commands print with --json, and what they write."""
    for words in (
        "ctl status",
        "ctl get control.gain",
        "check bench.ini",
        "record --frames 2 --pixels --out new.fits",
        "replay bench.ini new.fits --out replayed.fits",
        "record --frames 2 --dir tonight",
        "report tonight",
        "ctl events",
        "calibrate list",
        "ctl open",
        "calibrate all --name new",
    ):
        name = re.match(r"(ctl |calibrate )?\w+", words)[0]
        printed = json.loads(program(folder, *words.split(), "--json"))
        printed.pop("warnings", None)  # they depend on the host
        yield from fields(f"json {name}", printed)
    with fits.open(folder / "new.fits") as recording:
        yield from cards("recording", recording[0].header)
        yield from (f"file recording extension {each.name}" for each in recording[1:])
        for column in recording["FRAMES"].columns:
            yield f"file recording column {column.name} {column.format[-1]} {column.unit or 'none'}"
    made = folder / "calibration/new"
    yield from fields("file set.json", json.loads((made / "set.json").read_text()))
    for path in made.glob("*.fits"):
        if path.stat().st_nlink == 1:  # the rest came from the old set
            yield from cards(path.name, fits.getheader(path))


def collect(version, scratch):
    """Today's facts, as far as they show on the benches in a version's folder."""
    facts = {*commands(), *python(), *monitoring()}
    for bench in benches_of(version):
        folder = copy(bench, scratch)
        with running(folder) as service:
            facts.update(requests(service, folder))
            if bench.name == "single":
                service.ask("close")
                facts.update(keys_and_layouts(service.ask("keys")["keys"]))
                facts.update(routes(), outputs(folder))
    return facts


def is_within(fact, now):
    """A range may widen."""
    name, found, ends = fact.partition(" range ")
    today = next((each for each in now if found and each.startswith(name + found)), None)
    return today and all(
        new == "any" or (old != "any" and sign * float(new) >= sign * float(old))
        for new, old, sign in zip(today.split()[-2:], ends.split(), (-1, 1), strict=True)
    )


def is_null_once(fact, now):
    """A field may be null in one run and have a value in the other."""
    name, found, kind = fact.rpartition(" is ")
    kinds = KINDS.values() if kind == "null" else ["null"]
    return found and any(f"{name} is {each}" in now for each in kinds)


def breaks(then, now):
    """What no longer holds, and what a user of an old driver or function must now also give."""
    gone = [
        fact
        for fact in then - now
        if not (fact.startswith(NEEDS) or is_within(fact, now) or is_null_once(fact, now))
    ]
    needed = [
        fact
        for fact in now - then
        if fact.startswith(NEEDS) and re.sub(r"\(.*| \w+$", "", fact.removeprefix(NEEDS)) in then
    ]
    return sorted(gone + needed)


def device_keys(facts):
    """The (section, name) of each key that shares its section with a plugin's."""
    return set(re.findall(r"^key (camera|mirror)\.(\w+) ", "\n".join(facts), re.MULTILINE))
