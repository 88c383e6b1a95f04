"""`make install`, `uninstall` and `deb`, and what they put in place."""

import os
import re
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT
from test_manual import check_links

pytestmark = pytest.mark.slow  # a sanitizer would see nothing new


def run(*command, **environment):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make(*words):
    """Takes the program as it is, whatever flags it was built with."""
    return run("make", "-sC", ROOT, f"BUILD={BUILD}", "-o", BUILD / "aortc", *words, MAKEFLAGS="")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


def commands():
    return re.findall(r"^  ([a-z-]+) ", run(BUILD / "aortc", "--help"), flags=re.M)


def test_make_asks_nothing_of_the_tools_that_setup_has_yet_to_install(tmp_path):
    asked = tmp_path / "asked"
    asked.touch()
    for tool in ("cc", "gcc", "pkg-config", "python3"):
        (tmp_path / tool).write_text(f'#!/bin/sh\necho "$0 $*" >>"{asked}"\n')
        (tmp_path / tool).chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    run("make", "-nC", ROOT, "-f", "Makefile", "setup", PATH=path, MAKEFLAGS="", CC="cc")
    assert asked.read_text() == ""


def test_uninstall_leaves_only_what_is_the_users(tmp_path):
    stage = tmp_path / "it's a stage"
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/ao")
    root = stage / "opt/ao"
    assert "ExecStart=/opt/ao/bin/aortc " in (root / "lib/systemd/system/aortc.service").read_text()
    flags = run("pkg-config", "--cflags", "aortc", PKG_CONFIG_PATH=str(root / "share/pkgconfig"))
    assert flags.split() == ["-I/opt/ao/include/aortc"]
    mine = root / "share/aortc/examples/mine.ini"
    mine.touch()
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/ao")
    assert [path for path in stage.rglob("*") if path.is_file()] == [mine]


def test_the_installed_demo_finds_its_program_and_its_example(prefix):
    """test_demo.py has the rest of it."""
    with subprocess.Popen(prefix / "bin/aortc-demo", stdout=subprocess.PIPE, text=True) as demo:
        assert any("saved and in use" in line for line in demo.stdout)
        demo.terminate()
        demo.communicate()


def test_the_installed_manual_has_no_dead_link(prefix):
    check_links(prefix / "share/doc/aortc")


def test_the_installed_python_package_finds_the_service(prefix, service):
    service(prefix / "share/aortc/examples/sim.ini")
    script = "import aortc; print(aortc.__file__, aortc.connect().get('camera.driver'))"
    packages = prefix / "lib/python3/dist-packages"
    found = run(sys.executable, "-c", script, PYTHONPATH=str(packages))
    assert found.split() == [str(packages / "aortc/__init__.py"), "sim"]


def test_every_command_has_an_example_and_is_in_the_man_page(prefix):
    page = (prefix / "share/man/man1/aortc.1").read_text().replace("\\-", "-")
    assert len(commands()) > 10
    for command in commands():
        assert re.search(r"Examples?:\n.*aortc ", run(BUILD / "aortc", command, "--help")), command
        assert f'.SS "aortc {command}"' in page
    assert '.SS "aortc calibrate dark"' in page


def complete(prefix, *words):
    script = (
        'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _aortc; echo "${COMPREPLY[@]}"'
    )
    completion = prefix / "share/bash-completion/completions/aortc"
    return run("bash", "-c", script, completion, prefix / "bin/aortc", *words).split()


def test_completion(prefix, service, aortc):
    assert complete(prefix, "") == commands()
    assert complete(prefix, "ctl", "cl") == ["close"]
    assert complete(prefix, "calibrate", "da") == ["dark"]
    assert complete(prefix, "calibrate", "dark", "--fr") == ["--frames"]
    assert complete(prefix, "run", "") == []
    assert complete(prefix, "--v") == ["--version"]
    assert complete(prefix, "ctl", "--json", "sta") == ["status"]
    assert complete(prefix, "init", "--camera", "s") == ["sim", "shm"]
    assert complete(prefix, "init", "--sensor", "") == ["shack-hartmann", "pyramid"]
    service("[camera]\ndriver = sim\n")
    assert complete(prefix, "ctl", "set", "control.ga") == ["control.gain"]
    aortc("calibrate", "spots", "--name", "tue;$day")
    assert complete(prefix, "calibrate", "use", "") == [r"tue\;\$day"]


def test_the_package_names_its_libraries_and_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("DPKG_DEB_COMPRESSOR_TYPE", "none")  # xz takes seconds
    package = make("deb").strip()
    assert "libcfitsio" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path)
    version = run("dpkg-deb", "--field", package, "Version")
    assert run(tmp_path / "usr/bin/aortc", "--version") == f"aortc {version}"
    assert "/usr/bin/aortc run" in (tmp_path / "usr/lib/systemd/system/aortc.service").read_text()
