"""What the dashboard refuses: requests without the token, other sites, and paths that leave."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from astropy.io import fits
from conftest import BUILD, ROOT
from dashboard import NAMED_CAMERA, Dashboard, still_bench

CHANGES = [
    ("state", {"command": "open"}),
    ("set", {"key": "control.gain", "value": 0.125}),
    ("start", {"task": "dark"}),
    ("cancel", {"group": "record"}),
]


@pytest.fixture
def bench(service, tmp_path):
    running = service(still_bench(tmp_path, NAMED_CAMERA))
    with Dashboard() as web:
        yield running, web


def check_untouched(running, web):
    assert (running.status()["state"], running.get("control.gain")) == ("idle", 0.4)
    assert web.ask("jobs") == {}


def test_every_route_needs_the_token(bench):
    running, web = bench
    table = (ROOT / "tools/web/routes.c").read_text()
    looks = [(name, None) for name in re.findall(r'"GET", "/api/(\w+)"', table)]
    assert len(looks) + len(CHANGES) == table.count('"/api/')
    near = web.token[:-1] + ("0" if web.token[-1] != "0" else "1")
    for wrong in (
        None,
        "Bearer ",
        *(f"Bearer {t}" for t in (near, web.token[:8], web.token + "0")),
    ):
        for name, body in [*CHANGES, *looks, ("update?token=", None)]:
            assert "token" in web.ask(name, body, 403, Authorization=wrong)["error"]
    for name, body in CHANGES:
        web.request(f"/api/{name}?token={web.token}", body, 405, method="GET")
    for path in ("/", "/main.js", "/api/setup", "/api/update"):
        assert web.token.encode() not in web.request(path).body
    web.request("/", Authorization=None)
    check_untouched(running, web)
    assert web.update()["authorised"]
    web.ask("state", {"command": "open"})
    assert running.status()["state"] == "open"


def test_other_hosts_and_origins_are_refused_even_with_the_token(bench):
    running, web = bench
    own = f"127.0.0.1:{web.port}"
    hosts = ["other.example", "localhost.other.example", "localhost:80@other.example", ""]
    origins = ["http://other.example", "null", "http://127.0.0.1:1", f"http://{own}.example", own]
    for header in [*({"Host": each} for each in hosts), *({"Origin": each} for each in origins)]:
        for name, body in [*CHANGES, ("update", None), ("../index.html", None)]:
            web.ask(name, body, 403, **header)
    check_untouched(running, web)
    for tunnel in ("localhost:9", "LOCALHOST", "[::1]:9000", own):
        web.ask("state", {"command": "open"}, Host=tunnel, Origin=f"http://{tunnel}")


def test_it_listens_on_loopback_with_a_fresh_token_and_takes_further_names(aortc):
    with Dashboard() as first, Dashboard("--host", "rtc.example") as second:
        assert first.url == f"http://127.0.0.1:{first.port}/?token={first.token}"
        assert re.fullmatch("[0-9a-f]{32}", first.token) and first.token != second.token
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        ours = [
            row[1] for row in sockets if row[1].endswith(f":{first.port:04X}") and row[3] == "0A"
        ]
        assert ours == [f"0100007F:{first.port:04X}"]
        first.request("/", status=403, Host="rtc.example:80")
        second.request("/", Host="rtc.example:80")
        assert "--port 0" in aortc("web", "--port", first.port, status=1).stderr
    assert "IP address" in aortc("web", "--listen", "everywhere", status=2).stderr


def test_a_refused_body_is_not_taken_for_a_request(bench):
    _, web = bench
    inner = b"GET /style.css HTTP/1.1\r\nHost: localhost\r\n\r\n"
    outer = b"POST /api/set HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(inner)
    with socket.create_connection(("127.0.0.1", web.port)) as link:
        link.sendall(outer + inner)
        assert re.findall(rb"HTTP/1.1 (\d+)", link.makefile("rb").read()) == [b"403"]


def test_bad_requests_are_refused_with_the_cause(bench):
    running, web = bench
    for name, body, cause in [
        ("state", b"{", "JSON object"),
        ("state", b"[]", "JSON object"),
        ("state", {"command": "stop"}, "must be open"),
        ("set", {"key": "control.gain", "value": "fast"}, "control.gain"),
        ("set", {"key": "control.gain"}, "value"),
        ("set", {"key": "compute.engine", "value": "cpu"}, "compute.engine"),
        ("start", {"task": "run"}, "no task"),
        ("start", {"task": "dark", "options": {"socket": "x"}}, "no option"),
        ("start", {"task": "control", "options": {"out": "x"}}, "no option"),
        ("start", {"task": "control", "options": {"modes-out": "x"}}, "no option"),
        ("start", {"task": "dark", "options": {"frames": 5}}, "no option"),
        ("cancel", {"group": "x"}, "group"),
    ]:
        assert cause in web.ask(name, body, 400)["error"]
    assert "16384" in web.ask("set", b"", 400, **{"Content-Length": "20000"})["error"]
    check_untouched(running, web)


def test_no_path_leaves_the_calibration_folder(bench, tmp_path):
    running, web = bench
    folder, outside = tmp_path / "calibration", tmp_path / "flat.npy"
    (tmp_path / "calibration2").mkdir()
    shutil.copy(outside, tmp_path / "calibration2")
    (folder / "link.npy").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    (folder / "recording-loose.fits").symlink_to(tmp_path / "written.fits")
    os.mkfifo(folder / "pipe")
    leaving = ["../flat.npy", str(outside), "link.npy", "up/flat.npy", "../calibration2/flat.npy"]
    for path in [*leaving, "~/flat.npy", "pipe", "."]:
        for key in ("mirror.flat", "MIRROR.Flat", "offset.new", "camera.table"):
            assert "calibration folder" in web.ask("set", {"key": key, "value": path}, 400)["error"]
        web.ask(f"file?path={quote(path)}", status=400)
        web.ask("start", {"task": "control", "options": {"basis": path}}, 400)
    web.ask("set", {"key": "camera.label", "value": str(outside)}, 400)
    web.ask("set", {"key": "camera.table", "value": 5}, 400)
    for task, name in [("record", "../x"), ("record", "loose"), ("use", "up"), ("use", "..")]:
        web.ask("start", {"task": task, "options": {"name": name}}, 400)
    web.request("/../../bench.ini", status=404)
    assert (running.get("camera.table"), running.get("mirror.flat")) == (None, str(outside))
    assert web.ask("files")["files"] == [] and web.ask("jobs") == {}

    np.save(folder / "own.npy", np.zeros(3))
    for key in ("mirror.flat", "offset.new", "camera.table"):
        web.ask("set", {"key": key, "value": "own.npy"})
        assert running.get(key) == str(folder / "own.npy")
    images = [fits.ImageHDU(np.zeros(3), name=name) for name in "AB"]
    fits.HDUList([fits.PrimaryHDU(), *images]).writeto(folder / "two.fits")
    web.ask("set", {"key": "offset.new", "value": "two.fits[B]"})
    assert running.get("offset.new") == str(folder / "two.fits[B]")
    (folder / "alias.fits").symlink_to("two.fits")
    (folder / "two.fits[A]").symlink_to(outside)
    for path in ("link.npy[0]", "two.fits[A]", "alias.fits[A]"):
        refusal = web.ask("set", {"key": "offset.new", "value": path}, 400)
        assert "calibration folder" in refusal["error"]
    web.ask("set", {"key": "offset.new", "value": ""})
    assert running.get("offset.new") is None


def test_names_stay_text_in_headers_and_commands(bench, tmp_path):
    _, web = bench
    name = '<b>"é\r\nSet-Cookie: a=b;.html'
    (tmp_path / "calibration" / name).write_text("<script>1</script>")
    assert [file["path"] for file in web.ask("files")["files"]] == [name]
    reply = web.request(f"/api/file?path={quote(name)}")
    assert reply.headers["Content-Disposition"] == f"attachment; filename*=UTF-8''{quote(name)}"
    assert reply.headers["Content-Type"] == "application/octet-stream"
    assert (
        "sandbox" in reply.headers["Content-Security-Policy"] and "Set-Cookie" not in reply.headers
    )

    name = "a b; $(touch made) `touch made`"
    assert web.run("record", "record", frames="3", name=name)["state"] == "done"
    assert (tmp_path / "calibration" / f"recording-{name}.fits").exists()
    assert not list(tmp_path.rglob("made"))


def test_the_program_holds_the_whole_page_under_a_strict_policy(tmp_path):
    program = shutil.copy(BUILD / "aortc", tmp_path)
    environment = {**os.environ, "AORTC_CHART_JS": str(tmp_path / "absent.js")}
    with Dashboard(program=program, cwd=tmp_path, env=environment, stderr=subprocess.PIPE) as web:
        assert "libjs-chart.js" in web.process.stderr.readline()
        assert "libjs-chart.js" in json.loads(web.request("/chart.js", status=404).body)["error"]
        for file in (ROOT / "tools/web/page").iterdir():
            if file.suffix in (".js", ".css", ".html", ".svg"):
                assert web.request(f"/{file.name}").body == file.read_bytes()
        policy = web.request("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert not re.search(r"unsafe|\*|http|data:", policy)
