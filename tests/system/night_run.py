"""Runs the service through a scenario of the outside bench, and prints the truth beside the status.

.venv/bin/python tests/system/night_run.py drift pyramid --seed 2 --tasks registration \\
    --set control.gain=0.5 --sky 'rotation=ramp(0, -5, 1, 4)' --sky 'wind=(-5, 14)'
"""

import argparse
import contextlib
import json
import os
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.append(str(Path(__file__).resolve().parents[2] / "tools/python"))

import numpy as np  # noqa: E402
from night_bench import SCENARIOS, SENSORS, NightBench, outside, scenario  # noqa: E402


def read_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("scenario", choices=SCENARIOS)
    parser.add_argument("sensor", choices=SENSORS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tasks", default="all")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument(
        "--sky",
        action="append",
        default=[],
        metavar="NAME=PYTHON",
        help="a setting of night.py, `lines`, `layers` or `ncpa_nm`; may use ramp, Line and lambda",
    )
    parser.add_argument("--frames", type=int, help="in place of the scenario's")
    parser.add_argument("--scored", type=int, help="the last frames, which give the Strehl")
    parser.add_argument("--every", type=int, default=500, help="frames between lines of progress")
    parser.add_argument("--save", metavar="FILE.npz", help="the telemetry and the truth")
    parser.add_argument("--folder", help="a new one to work in, which keeps the service's log")
    parser.add_argument("--no-wait", action="store_true", help="go on while a task is at work")
    parser.add_argument("--recalibrate", action="store_true")
    return parser.parse_args()


def brief(value):
    text = json.dumps(value, default=lambda each: np.asarray(each).tolist())
    return json.loads(text, parse_float=lambda number: float(f"{float(number):.4g}"))


def known_of_sky(status):
    return brief({name: value for name, value in status["sky"].items() if value is not None})


def observe(bench, frames, scored, every):
    start = time.monotonic()
    for done in range(0, frames, every):
        bench.run(step := min(every, frames - done))
        status = bench.service.status()
        print(f"{done + step:6} {status['state']:6} {bench.strehl(step):.3f}", known_of_sky(status))
    print("truth:", brief(bench.sky.truth()))
    for name, task in status["tasks"].items():
        print(f"{name}:", brief(task))
    print("trips:", status["trips"], status["fault"] or "", f"({time.monotonic() - start:.0f} s)")
    print(f"Strehl {bench.strehl(scored):.3f} over the last {min(scored, frames)} frames")


def main():
    options = read_options()
    sys.stdout.reconfigure(line_buffering=True)
    frames, scored, settings = scenario(options.scenario)
    for name, _, text in (each.partition("=") for each in options.sky):
        settings[name] = eval(text, vars(outside("night")))
    if options.recalibrate:
        NightBench.recalibrate()
    with contextlib.ExitStack() as stack:
        folder = Path(options.folder or stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        keys = f"supervisor.tasks={options.tasks}", *options.set
        bench = stack.enter_context(NightBench(folder.resolve(), options.sensor, *keys))
        bench.patient = not options.no_wait
        bench.begin(options.seed, **settings)
        observe(bench, options.frames or frames, options.scored or scored, options.every)
        if options.save:
            bench.save(options.save)


if __name__ == "__main__":
    main()
