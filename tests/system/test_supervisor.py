"""The supervisor's tasks on a bench in lockstep, and its rules with tasks that misbehave."""

import contextlib
import os
from pathlib import Path

import conftest
import numpy as np
import pytest
from astropy.io import fits
from guarded import drive
from running import PATIENCE_S, wait_for
from sky_bench import SkyBench
from udp_bench import PARK

WINDY = dict(wind=0.25, photons=2000)
DOUBTED = ("the loop is in doubt", "the state is fault")


@pytest.fixture
def bench(tmp_path, service, aortc):
    yield from SkyBench(tmp_path, service, aortc).use()


def task(running, name):
    return running.status()["tasks"][name]


def blow_until(bench, condition, wind=WINDY["wind"]):
    """Goes on in closed loop, as the tasks take what time they need."""
    bench.plant.photons, bench.plant.random = WINDY["photons"], np.random.default_rng(2)
    if bench.service.status()["state"] != "closed":
        bench.service.ask("close")

    def some_frames():
        for air in bench.plant.turbulence(50, wind, 2, first=bench.number)[0]:
            bench.answer(air + bench.plant.interaction @ bench.seen())
        return condition()

    wait_for(some_frames, "the tasks", 5 * PATIENCE_S)  # they get what others leave of the cores


@pytest.mark.slow
def test_the_tasks_lower_the_wavefronts_error_and_save_nothing(bench, tmp_path, aortc):
    running = bench.open_up("control.gain=0.15")
    plain = bench.observe(400, **WINDY, seed=1)
    status = running.status()
    assert list(status["tasks"]) == ["seeing"] and set(status["sky"].values()) == {None}
    assert running.get("control.mode_gains") is None
    sets = list(tmp_path.glob("calibration/2*/*"))

    def under(tasks, name, steps):
        running.set("supervisor.tasks", tasks)
        blow_until(bench, lambda: task(running, name)["steps"] >= steps)
        assert task(running, name)["changes"] > 0 and name in aortc("ctl", "status").stdout
        running.set("supervisor.tasks", "none")
        return bench.observe(400, **WINDY, seed=1)

    tuned = under("gains", "gains", 3)
    assert tuned < 0.8 * plain and running.get("control.law") == "integrator"
    assert len(set(fits.getdata(running.get("control.mode_leaks")))) > 1
    assert under("all", "predictor", 3) < 0.8 * tuned and running.get("control.law") == "pol"
    assert list(tmp_path.glob("calibration/2*/*")) == sets


@pytest.mark.slow
def test_no_change_of_a_task_steps_the_mirror_past_its_limit(bench):
    running = bench.open_up("supervisor.tasks=all", "mirror.max_step=0.25", "control.gain=0.15")
    steps, answer = [], bench.answer

    def note_step(slopes):
        before = bench.shapes[-1]
        answer(slopes)
        steps.append(np.abs(bench.shapes[-1] - before).max())

    bench.answer = note_step
    blow_until(bench, lambda: running.get("control.law") == "pol")
    blow_until(bench, lambda: True)
    assert max(steps) == pytest.approx(0.25, abs=1e-5)


def test_old_files_of_arrays_go_unless_a_recording_names_them(udp_bench, tmp_path):
    running = udp_bench.start()

    def name_one(value):
        running.ask("set", key="control.actuator_gains", value=[value] * 3)
        return Path(running.get("control.actuator_gains"))

    recorded = name_one(0.5)
    running.ask("configuration")
    old = name_one(0.6)
    others = [old.with_name(f"20000101T000000-1-{i}-control.gain.fits") for i in range(600)]
    for each in (*others, old.with_name("notes.fits")):
        each.touch()
    recorded = recorded.rename(recorded.with_name("19" + recorded.name[2:]))
    assert name_one(0.7).exists() and old.exists() and recorded.exists()
    assert old.with_name("notes.fits").exists() and others[-1].exists()
    assert len(list(old.parent.iterdir())) == 502 and not others[0].exists()


@pytest.mark.parametrize("key", ["control.gain", "control.mode_gains"])
def test_a_users_change_wins_until_the_task_is_named_again(bench, key):
    running = bench.open_up("supervisor.tasks=gains", "control.gain=0.1")
    blow_until(bench, lambda: task(running, "gains")["changes"])
    running.set(key, 0.05 if key == "control.gain" else "")
    generation, end = running.status()["generation"], bench.number + 600
    blow_until(bench, lambda: bench.number > end and task(running, "gains")["state"] == "yielded")
    assert key in task(running, "gains")["reason"]
    assert running.status()["generation"] == generation
    running.set("supervisor.tasks", "gains")
    generation = running.status()["generation"]
    blow_until(bench, lambda: running.status()["generation"] > generation)


def test_the_predictor_does_not_make_up_for_a_gain_that_a_user_lowers(bench):
    running = bench.open_up("supervisor.tasks=predictor")
    blow_until(bench, lambda: task(running, "predictor")["steps"])
    running.set("control.gain", 0.05)
    blow_until(bench, lambda: task(running, "predictor")["state"] == "yielded")
    assert "control.gain" in task(running, "predictor")["reason"]


def test_gains_that_were_tuned_under_pol_go_with_it(bench):
    running = bench.open_up("supervisor.tasks=gains", "control.law=pol", "control.gain=0.1")
    blow_until(bench, lambda: task(running, "gains")["changes"])
    running.set("supervisor.tasks", "none")
    assert running.get("control.mode_gains")
    running.set("control.law", "integrator")
    assert running.get("control.mode_gains") is None


def test_a_calibration_in_open_loop_gives_a_task_a_new_start(bench, aortc):
    running = bench.open_up("supervisor.tasks=gains")
    blow_until(bench, lambda: task(running, "gains")["changes"])
    running.ask("open")
    wait_for(lambda: "open" in (task(running, "gains")["reason"] or ""), "the state")
    aortc("calibrate", "control", "--modes", 20)
    assert running.get("control.mode_gains") is running.get("control.mode_leaks") is None
    blow_until(bench, lambda: running.get("control.mode_gains"))
    assert task(running, "gains")["state"] != "yielded"


def test_a_task_says_what_it_waits_for(bench):
    running = bench.open_up("supervisor.tasks=all", "supervisor.period=20", timed=False)
    wait_for(lambda: "idle" in task(running, "gains")["reason"], "the state")
    blow_until(bench, lambda: "control.delay" in task(running, "predictor")["reason"])
    assert task(running, "predictor")["state"] == "waiting"


def test_nothing_is_tuned_while_the_loop_is_in_doubt(bench):
    running = bench.open_up("supervisor.tasks=all", "supervisor.period=20")
    running.ask("close")
    slopes = (
        0.01 * bench.plant.interaction @ np.random.default_rng(1).normal(size=len(bench.seen()))
    )
    bench.mirror.settimeout(2)  # the verdict is a fault, and then no command comes
    with contextlib.suppress(TimeoutError):
        for frame in range(600):  # the mirror has no power, and the error grows
            bench.answer(slopes * (1 + min(frame, 20)))
    wait_for(lambda: task(running, "gains")["reason"] in DOUBTED, "the reason")
    assert task(running, "gains")["steps"] == 0 and running.get("control.mode_gains") is None


def test_an_unknown_task_is_refused(bench, aortc):
    running = bench.open_up("supervisor.tasks=Predictor, gains", calibrate=False)
    assert '"weather"' in aortc("ctl", "set", "supervisor.tasks", "gains, weather", status=2).stderr
    assert list(running.status()["tasks"]) == ["gains", "predictor"]
    running.finish()
    for command in ("check", "run"):
        text = aortc(command, "bench.ini", "--set", "supervisor.tasks=gain", status=2).stderr
        assert "supervisor.tasks" in text and '"gain"' in text


def test_the_tasks_keep_off_the_loops_core(bench):
    core, *others = sorted(os.sched_getaffinity(0))
    running = bench.open_up(f"realtime.output_core={core}", "supervisor.tasks=all", calibrate=False)
    wait_for(lambda: "idle" in task(running, "gains")["reason"], "the thread")
    threads = Path(f"/proc/{running.status()['pid']}/task").iterdir()
    names = {}
    for thread in threads:
        with contextlib.suppress(OSError):  # that of the request for the status may have ended
            names[(thread / "comm").read_text().strip()] = int(thread.name)
    wait_for(lambda: os.sched_getscheduler(names["aortc-tasks"]) == os.SCHED_BATCH, "the thread")
    assert (core in os.sched_getaffinity(names["aortc-tasks"])) == (not others)
    assert os.getpriority(os.PRIO_PROCESS, names["aortc-tasks"]) >= 10
    assert os.sched_getscheduler(names["aortc-output"]) == os.SCHED_OTHER


@pytest.fixture
def faulty(udp_bench, tmp_path, monkeypatch):
    """Closes a loop whose service has the tasks of faulty_tasks.c, and starts one of them."""
    (tmp_path / "aortc").symlink_to(conftest.BUILD / "tests/programs/faulty_tasks")
    with monkeypatch.context() as patch:
        patch.setattr(conftest, "BUILD", tmp_path)
        keys = "supervisor.period=1", "supervisor.tasks=none", "trip.saturation_fraction=0"
        running, _ = drive(udp_bench, *keys)
    running.ask("close")

    def start(name, condition):
        running.set("supervisor.tasks", name)
        wait_for(lambda: udp_bench.step() is not None and condition(task(running, name)), name)
        return running

    return start


def test_a_hung_task_delays_neither_park_nor_stop(faulty, udp_bench):
    running = faulty("hang", lambda state: state["busy_s"])
    running.set("control.gain", 0.1)
    assert running.ask("park")["state"] == "parked"
    assert list(udp_bench.drain()[-1].values) == list(PARK)
    running.ask("open")
    udp_bench.step()
    assert running.ask("stop")["state"] == "parked" and running.wait() == 0
    assert list(udp_bench.drain()[-1].values) == list(PARK)


def test_a_hung_task_does_not_hold_up_a_quick_one(faulty):
    running = faulty("hang", lambda state: state["busy_s"])
    running.set("supervisor.tasks", "hang, quick")
    faulty("quick", lambda state: state["last"] and int(state["last"]) > 3)


def test_a_step_is_one_update_and_is_refused_whole_if_it_would_ring(faulty, udp_bench, tmp_path):
    running = faulty("quick", lambda state: state["steps"])
    running.set("control.delay", 2)
    faulty("ring", lambda state: state["steps"])
    assert "unstable" in task(running, "ring")["reason"] and running.get("control.gain") < 1
    assert running.get("control.leak") != 0.02
    generation = running.status()["generation"]
    (tmp_path / "go").touch()
    wait_for(lambda: udp_bench.step() is not None and task(running, "ring")["changes"], "a change")
    assert (running.get("control.gain"), running.get("control.leak")) == (0.45, 0.02)
    assert running.status()["generation"] == generation + 1


def breeze_until(bench, condition):
    """In so slow a wind a loop without gain is plainly worse, whenever it loses it."""
    blow_until(bench, condition, wind=0.06)


@pytest.fixture
def harmed(bench, tmp_path, monkeypatch):
    (tmp_path / "aortc").symlink_to(conftest.BUILD / "tests/programs/faulty_tasks")
    with monkeypatch.context() as patch:
        patch.setattr(conftest, "BUILD", tmp_path)
        keys = "supervisor.tasks=harm", "control.gain=0.3", "trip.divergence=off"
        running = bench.open_up(*keys, "control.leak=0.05", calibrate=False)
    bench.aortc("calibrate", "control", "--interaction", "interaction.npy")
    breeze_until(bench, lambda: task(running, "harm")["steps"] > 1)
    (tmp_path / "go").touch()
    return running


def test_a_change_is_not_taken_back_if_the_loop_would_now_ring(bench, harmed):
    modes = fits.getdata(harmed.get("control.modes")).shape[1]
    breeze_until(bench, lambda: harmed.get("control.gain") == 0)
    harmed.ask("set", key="control.mode_gains", value=[8] * modes)
    breeze_until(bench, lambda: "taken back: control.gain: mode 0 would be unstable" in harmed.log)
    assert harmed.get("control.gain") == 0


def test_a_change_for_the_worse_is_taken_back(bench, harmed):
    running = harmed
    breeze_until(bench, lambda: task(running, "harm")["taken_back"])
    events = [each for each in running.ask("events")["events"] if each["by"] == "the task harm"]
    assert [each["level"] for each in events[:2]] == ["info", "warning"]  # made, and taken back
    assert running.get("control.gain") == 0.3 and task(running, "harm")["changes"] == 1


def test_the_guardian_parks_after_a_task_crashes(faulty, udp_bench):
    running = faulty("stray", lambda state: state["steps"])

    commands = []

    def crashed():
        commands.extend(udp_bench.drain())  # so that there is room for the ramp
        udp_bench.send_frame()
        return running.process.poll() is not None

    with running.connect() as connection:  # the crash may come before the reply
        connection.send("set", key="supervisor.tasks", value="crash")
        wait_for(crashed, "the crash")
    assert running.wait() == 1 and "crashed" in running.log
    assert list([*commands, *udp_bench.drain()][-1].values) == list(PARK)


@pytest.mark.parametrize(("name", "cause"), [("fail", "on purpose"), ("stray", "control.leak")])
def test_a_failed_step_changes_nothing(faulty, name, cause):
    running = faulty(name, lambda state: state["steps"] > 1)
    assert task(running, name)["state"] == "failed" and cause in task(running, name)["reason"]
    assert running.get("control.leak") != 0.5


def test_a_step_on_old_values_is_dropped(faulty, tmp_path):
    running = faulty("slow", lambda _: (tmp_path / "begun").exists())
    running.set("control.gain", 0.1)
    (tmp_path / "go").touch()
    wait_for(lambda: task(running, "slow")["steps"], "the step")
    assert running.get("control.leak") != 0.5 and running.status()["sky"]["strehl"] is None
    faulty("slow", lambda state: (tmp_path / "go").touch() or state["changes"])
    assert running.get("control.leak") == 0.5 and running.status()["sky"]["strehl"] == 0.25


def test_two_tasks_may_not_write_one_key(faulty):
    running = faulty("fail", lambda state: state["steps"])
    assert "control.leak" in running.set("supervisor.tasks", "fail, slow", ok=False)["error"]
