"""The real-time threads: what they obtain, and that they never allocate."""

import contextlib
import os
import re
import resource
from pathlib import Path

import numpy as np
import pytest
from allocations import AllocationLog
from running import wait_for

PLUGIN = "[camera]\ndriver = {}/level_camera.so\n[compute]\nengine = cpu\n"


def threads_of(service):
    threads = {}
    for task in Path(f"/proc/{service.status()['pid']}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a client's, just ended
            threads[(task / "comm").read_text().strip()] = int(task.name)
    return threads


def reports_of(service):
    return {thread["name"]: thread for thread in service.status()["realtime"]["threads"]}


def test_status_says_which_cores_were_obtained(udp_bench, aortc):
    core = min(os.sched_getaffinity(0))
    keys = [f"ingest_core={core}", f"output_core={core}", "worker_cores=1023"]
    service = udp_bench.start("compute.threads=2", *(f"realtime.{key}" for key in keys))
    ingest, output, worker = reports_of(service).values()
    for report in (ingest, output):
        assert report["core"] == {"asked": core, "obtained": core, "refusal": None}
        assert not report["spins"]  # since they share it
        assert os.sched_getaffinity(threads_of(service)[f"aortc-{report['name']}"]) == {core}
    assert (worker["core"]["asked"], worker["core"]["obtained"]) == (1023, None)
    assert re.search(rf"warning: .*{worker['name']}.*core 1023", service.log)
    assert f"core 1023 refused ({worker['core']['refusal']})" in aortc("ctl", "status").stdout
    udp_bench.show()


def test_priority_is_reported_as_the_kernel_has_it(udp_bench):
    service = udp_bench.start(
        "realtime.priority=5",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0)),
    )
    for name, report in reports_of(service).items():
        task = threads_of(service)[f"aortc-{name}"]
        granted = os.sched_getscheduler(task) == os.SCHED_FIFO  # as it may be to root
        assert report["priority"]["asked"] == 5
        assert report["priority"]["obtained"] == (5 if granted else None)
        assert (f"warning: the {name} thread did not get SCHED_FIFO" in service.log) != granted
    udp_bench.show()


@pytest.mark.slow  # sanitizers make mlockall a pretence
def test_locked_memory_is_reported_as_the_kernel_has_it(udp_bench):
    service = udp_bench.start(
        "realtime.lock_memory=on",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)),
    )
    words = Path(f"/proc/{service.status()['pid']}/status").read_text().split()
    granted = int(words[words.index("VmLck:") + 1]) > 0
    report = service.status()["realtime"]["lock_memory"]
    assert (report["asked"], report["obtained"]) == (True, granted)
    assert ("warning: the memory was not locked" in service.log) != granted
    udp_bench.show()


@pytest.fixture
def allocations(plugins, tmp_path):
    return AllocationLog(plugins, tmp_path)


def exercise(service, folder, pass_frames):
    """Takes the service through every state and every kind of live change."""
    status = service.status()
    slopes, actuators = status["slopes"], status["actuators"]
    random = np.random.default_rng(1)
    shapes = {
        "control.matrix": (actuators, slopes),
        "sensor.dark": (status["height"], status["width"]),
        "sensor.reference": slopes,
        "mirror.flat": actuators,
        "offset.ncpa": actuators,
        "mirror.disturbance": (5, actuators),
    }
    for request in ("open", "close", "hold", "park", "close"):
        for key, shape in shapes.items():
            most = 1e-7 if key == "control.matrix" else 0.01  # so that no wait ends in a trip
            np.save(folder / "live.npy", random.uniform(0, most, shape))
            service.set(key, folder / "live.npy")
        service.set("control.gain", random.uniform(0.1, 0.5))
        service.ask("poke", values=[0.01] * actuators)
        service.ask(request)
        pass_frames()
    assert service.status()["state"] == "closed"


def start_with_camera(camera, udp_bench, service, overrides, **options):
    if camera == "sim":
        config = "[camera]\ndriver = sim\n[mirror]\ndriver = sim\n[sensor]\ngrid = 8\n"
        return service(config, "camera.timeout_ms=600000", *overrides, **options)
    if camera == "file":
        udp_bench.config = udp_bench.config.replace("udp\nlisten", "file\npath = frame.npy\n;", 1)
    return udp_bench.start(*overrides, **options)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("camera", ["sim", "file", "udp"])
def test_real_time_threads_never_allocate(
    camera, engine, udp_bench, service, allocations, tmp_path
):
    overrides = [f"compute.engine={engine}", "compute.threads=2", "mirror.max_step=0.05"]
    running = start_with_camera(camera, udp_bench, service, overrides, env=allocations.environment)
    watched = {"aortc-ingest", "aortc-output"} | ({"aortc-worker1"} if engine == "cpu" else set())
    reported = {f"aortc-{thread['name']}" for thread in running.status()["realtime"]["threads"]}
    assert watched == reported and watched <= set(threads_of(running))
    allocations.clear()
    exercise(
        running, tmp_path, udp_bench.show if camera == "udp" else lambda: running.wait_for_frames(5)
    )
    if camera != "sim":  # whose frames may well come faster than the shortest timeout
        running.set("camera.timeout_ms", 1)
        wait_for(lambda: running.status()["fault"], "a fault")
    running.ask("reset")
    assert allocations.calls() == set()


@pytest.mark.slow
def test_a_driver_that_allocates_is_caught(service, allocations, plugins):
    running = service(PLUGIN.format(plugins), env=allocations.environment)
    running.wait_for_frames(5)
    assert allocations.calls() == set()
    running.set("camera.allocate", "on")
    running.wait_for_frames(5)
    assert allocations.calls() == {"aortc-ingest malloc", "aortc-ingest free"}
