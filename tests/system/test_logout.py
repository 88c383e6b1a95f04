"""At a user's last logout systemd removes their files in /dev/shm, and their runtime folder."""

import shutil
from pathlib import Path

from astropy.io import fits
from dashboard import still_bench
from running import wait_for

import aortc as package


def test_clients_reach_a_service_that_was_left_running(service, aortc, tmp_path, socket_path):
    running = service(still_bench(tmp_path))
    running.ask("open")
    rings = [Path("/dev/shm" + name) for name in running.status()["rings"].values()]
    with package.connect() as before:
        before.frames(1)
        gone = socket_path.parent.rename(f"{socket_path.parent}-gone")
        shutil.rmtree(gone)
        for ring in rings:
            ring.unlink()
        socket_path.parent.mkdir(mode=0o700)  # the next login
        wait_for(lambda: all(each.exists() for each in [socket_path, *rings]), "the names")
        assert len(before.frames(3)) == 3
    aortc("record", "--frames", 3, "--pixels", "--out", "after.fits")
    assert fits.getdata(tmp_path / "after.fits", "PIXELS").shape == (3, 8, 16)
    with package.connect() as after:
        assert set(after.frames(3).state) == {"open"}
    aortc("run", "bench.ini", status=1)
    running.finish()
    assert not any(ring.is_symlink() for ring in rings) and not list(socket_path.parent.iterdir())
