"""The figures of docs/how-to/tomography.md, on the outside bench.

    PYTHONPATH=tools/python python tests/system/tomography_run.py FOLDER stars:watched,task:123

Each word is a scenario, some ways and some seeds. A way is `plain` (least squares), `watched` (the
command measures the sky), `given` (the keys have it) or `task` (the command sees still air, and the
task `profile` 5,000 frames at most). With `-predict` after it, it predicts.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
from night_bench import outside
from tomography_bench import TomographyBench

FIELD = [(0, 0), (15, 0), (-15, 0), (0, 15), (0, -15)]


def make_sky(name, seed):
    module = outside("tomography")
    star, layer = module.Star, module.Layer
    if name == "four-stars":
        stars = [star(each) for each in [(12, 3), (-15, 9), (-4, -22), (8, -10)]]
        rows = [(0, 0.35, (-6, 7)), (2e3, 0.1, (3, -12)), (6e3, 0.3, (14, 10))]
        rows += [(14e3, 0.25, (-25, 4))]
        return module.Bench(stars, layers=[layer(*row) for row in rows], r0=0.12, seed=seed)
    if name == "three-lasers":
        stars = [star(each, 90e3, photons=200) for each in module.ring(3, 12, 70)]
        stars += [star((-6, 5), photons=2000, lenslets=1, box=16, scale=0.15, fwhm=0.4)]
        rows = [(300, 0.6, (5, -5)), (5e3, 0.15, (-13, -2)), (10.5e3, 0.25, (9, 24))]
        return module.Bench(stars, layers=[layer(*row) for row in rows], r0=0.18, seed=seed)
    if name == "thin-layers":
        stars = [star(each) for each in [(0, 17), (-14, -6), (11, -12)]]
        rows = [(0, 0.45, (7, -4)), (1.2e3, 0.15, (-3, 9)), (3.1e3, 0.1, (11, 6))]
        rows += [(5.3e3, 0.06, (-12, -8)), (7.4e3, 0.05, (4, -17)), (9e3, 0.08, (22, 9))]
        rows += [(11.5e3, 0.06, (-26, 7)), (15e3, 0.05, (-6, 14))]
        return module.Bench(stars, layers=[layer(*row) for row in rows], seed=seed)
    return module.scenario(name, seed, rate=500.0 if name == "windy" else 1000.0)


def calibrated_bench(folder, name, seed):
    """Each scenario is calibrated once, and that is kept."""
    kept, work = Path(folder, f"{name}.calibrated"), Path(folder, name)
    directions = FIELD if name == "two-mirrors" else FIELD[:1]
    if not kept.exists():
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        with TomographyBench(work, make_sky(name, 0), directions=directions) as bench:
            bench.calibrate()
        work.rename(kept)
    shutil.rmtree(work, ignore_errors=True)
    shutil.copytree(kept, work, symlinks=True)
    sky = make_sky(name, seed)
    return TomographyBench(work, sky, "supervisor.tasks=none", directions=directions)


def build_matrix(bench, way):
    options = ["--predict"] if way.endswith("-predict") else []
    if way.startswith("task"):
        options += ["--watch", 100]
    else:
        bench.begin()
    if way.startswith("given"):
        bench.give_layers(winds=True)
        bench.service.set("atmosphere.r0_m", bench.sky.r0)
    done = bench.aortc("calibrate", "control", "--method", "minimum-variance", "--json", *options)
    return json.loads(done.stdout)["control"]


def run(bench, way):
    report = {} if way == "plain" else build_matrix(bench, way)
    bench.begin()
    bench.close()
    if way.startswith("task"):
        bench.service.set("supervisor.tasks", "profile")
        bench.run(2000)
    variance = bench.measure(2000, settle=300)
    status = bench.service.status()
    sky = status["sky"] if way.startswith("task") else report
    expected = 0 if way.startswith("task") else report.get("expected_nm2", {}).get("total", 0)
    layers = [np.round(row, 2).tolist() for row in sky.get("layers") or []]
    return (
        f"{variance:.0f} nm^2, {status['state']}; expected {expected:.0f}; "
        f"r0 {sky.get('r0_m') or 0:.3f}; {layers} {status['tasks']}"
    )


def main(folder, *words):
    for name, ways, seeds in (word.split(":") for word in words):
        for way, seed in ((way, int(seed)) for way in ways.split(",") for seed in seeds):
            with calibrated_bench(folder, name, seed) as bench:
                print(f"{name} {way} {seed}: {run(bench, way)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
