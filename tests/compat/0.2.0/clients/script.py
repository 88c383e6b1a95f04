"""A lab's script on the Python package. It stops the service."""

import numpy as np

import aortc


def sense(shape):
    """A spot 0.5 px right of the box's centre, which the first actuator moves."""
    image = np.zeros((8, 8), np.float32)
    x = 4 + 4 * shape[0]
    image[3:5, int(x)] = 100 * (1 - x % 1)
    image[3:5, int(x) + 1] = 100 * (x % 1)
    return image


rtc = aortc.connect(timeout=60)
assert rtc.status()["state"] == "idle" and rtc.get("control.gain") == 0.5
assert rtc.get("sensor.boxes").tolist() == [[0, 0, 8, 8]]
assert rtc.request("geometry")["actuators"] == 3
try:
    rtc.set("control.gain", -1)
    raise SystemExit("a negative gain was taken")
except ValueError as refusal:
    assert isinstance(refusal, aortc.InputError) and isinstance(refusal, aortc.Error)

matrix = rtc.get("control.matrix")
assert rtc.set("control.leak", 0.5).generation > 0
change = {"control.matrix": matrix * [[1], [0], [0]], "control.leak": 0}
generation, record, _ = rtc.update(change)
assert rtc.get("control.matrix").tolist() == [[0.25, 0], [0, 0], [0, 0]]

with aortc.Bench(rtc, sense, delay=1) as bench:
    rtc.close_loop()
    bench.step(4)
    frames = rtc.frames(4, pixels=True, start=record)
    assert len(frames) == 4 and not frames.gaps and frames.has_pixels.all()
    assert frames.slopes[:, 0].tolist() == [0.5, 0.25, 0.125, 0.0625]
    assert frames.commands_of("")[:, 0].tolist() == [-0.0625, -0.09375, -0.109375, -0.1171875]
    assert set(frames.state) == {"closed"} and set(frames.generation) == {generation}
    assert not frames.probe.any()
    assert np.array_equal(frames.pixels[0], sense([0]))
    assert rtc.latest().number == frames.number[-1]

    rtc.open_loop()
    with bench.running():
        with rtc.poke([0, 0.25, 0]):
            assert rtc.frames(3).commands[-1].tolist() == [0, 0.25, 0]
        assert rtc.run("record", frames=3, out="run.fits", pixels=True)["frames"] == 3
        assert rtc.run("record", frames=2, out="run.fits", overwrite=True)["frames"] == 2
        assert aortc.open_run("run.fits").frames().slopes.tolist() == [[0.5, 0]] * 2
        assert rtc.calibrate("reference", frames=4, name="kept")["set"] == "kept"
        assert rtc.get("sensor.reference").tolist() == [0.5, 0]
    rtc.park()
    rtc.stop()
