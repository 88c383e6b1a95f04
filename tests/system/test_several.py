"""Several cameras, sensors and mirrors joined into one loop."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from causes import assert_names
from numpy.testing import assert_allclose, assert_array_equal
from running import PATIENCE_S, settings, wait_for
from several_bench import ALL_SLOPES, JOINED_FRAME, MATRIX, STAGE_FLAT
from udp_bench import BOXES, FLAT, PARK, SLOPES


def test_slopes_and_commands_are_joined_in_the_order_of_the_sections(several):
    service = several.start()
    several.flatten()
    service.ask("close")
    for _ in range(3):
        several.show()
    commands = np.hstack([several.received("dm"), several.received("stage")])
    expected = np.r_[FLAT, STAGE_FLAT] - np.outer([1, 2, 3], 0.5 * MATRIX @ ALL_SLOPES)
    assert_allclose(commands, expected, atol=1e-5)
    assert [several.camera(name)["pixels_saturated"] for name in ("big", "small")] == [0, 3]
    wait_for(lambda: service.status()["pixels_saturated"] == 3, "the count, which comes last")


@pytest.mark.parametrize("law", ["integrator", "modal", "iir", "pol"])
def test_one_sensor_takes_new_boxes_while_offloading_under_each_law(several, law):
    arrays = {"modes": np.eye(5), "seen": np.linalg.pinv(MATRIX), "zero": SLOPES / 2}
    for name, array in (arrays | {"other": [[1, 2, 2, 2]]}).items():
        np.save(f"{name}.npy", array)
    keys = ["control.modes=modes.npy", "control.interaction=seen.npy", "control.delay=1"]
    keys += ["sensor.big.reference=zero.npy", "mirror.dm.offload_to=stage"]
    service = several.start(f"control.law={law}", *keys)
    several.flatten()
    several.show()
    several.send("big", 2)  # it waits for its partner through the change
    service.set("sensor.small.boxes", Path("other.npy").resolve())
    assert "nothing is offloaded" in service.status()["warnings"][0]
    assert "control.matrix" in service.ask("close", ok=False)["error"]
    service.set("control.matrix", Path("joined.npy").resolve())
    service.set("control.interaction", Path("seen.npy").resolve())
    service.ask("close")
    several.send("small", 2)
    wait_for(lambda: service.status()["frames"] == 2, "the frame that waited")
    command = np.r_[several.received("dm")[-1], several.received("stage")[-1]]
    expected = np.r_[FLAT, STAGE_FLAT] - 0.5 * MATRIX @ np.r_[SLOPES / 2, 0.5, 0.5]
    assert_allclose(command, expected, atol=1e-5)
    service.ask("park")
    assert_array_equal(several.received("dm")[-1], PARK)
    assert several.stage_parked()


def test_a_frame_waits_for_a_late_camera_and_is_dropped_for_a_lost_one(several):
    service = several.start()
    several.show()
    for number in (2, 3, 4):
        several.send("big", number)
    wait_for(lambda: several.camera("big")["frames"] == 4, "the first camera's frames")
    assert service.status()["frames"] == 1
    several.send("small", 2)
    wait_for(lambda: service.status()["frames"] == 2, "the late frame")
    several.send("small", 4)
    wait_for(lambda: service.status()["frames"] == 3, "the frame after the lost one")
    assert service.status()["frames_lost"] == 1
    counts = [
        (each["frames_lost"], each["frames_unmatched"]) for each in service.status()["cameras"]
    ]
    assert counts == [(0, 1), (1, 0)]


def test_cameras_need_not_count_alike(several):
    service = several.start()
    for number in (1, 2, 3):
        several.send("big", number)
        several.send("small", 5000 + number)
        wait_for(lambda number=number: service.status()["frames"] == number, "a frame")
    assert several.camera("small")["number_offset"] == 5000


def test_a_recording_says_what_is_whose_and_replays(several, aortc):
    several.start()
    with ThreadPoolExecutor() as pool:
        recorder = pool.submit(aortc, "record", "--frames", 3, "--pixels", "--out", "r.fits")
        wait_for(lambda: several.show() or recorder.done(), "the recording")
        recorder.result(PATIENCE_S)
    aortc("replay", "bench.ini", "r.fits", "--out", "again.fits")
    cards = {"NCAMERAS": 2, "CAM2NAME": "small", "CAM2X": 16, "CAM2W": 6, "CAM2H": 4}
    cards |= {"SEN2CAM": "small", "SEN2FRST": 2 * len(BOXES), "MIR2NAME": "stage", "MIR2NUM": 2}
    for name in ("r.fits", "again.fits"):
        assert {card: fits.getheader(name)[card] for card in cards} == cards
        assert_allclose(fits.getdata(name, "SLOPES"), [ALL_SLOPES] * 3, atol=1e-6)
    assert_array_equal(fits.getdata("r.fits", "PIXELS")[0], JOINED_FRAME)
    first = np.r_[FLAT, STAGE_FLAT] - 0.5 * MATRIX @ ALL_SLOPES
    assert_allclose(fits.getdata("again.fits", "COMMANDS")[0], first, atol=1e-5)
    done = aortc("replay", "bench.ini", "frame.npy", "--out", "no.fits", status=2)
    assert_names(done.stderr, "16 x 8", "bench.ini", "22 x 8")


@pytest.mark.parametrize("law", ["integrator", "iir"])
def test_offloading_by_a_matrix_follows_its_formula_and_never_winds_up(several, aortc, law):
    transfer = np.array([[2.0, 0, 1], [0, -1, 1]])
    np.save("transfer.npy", transfer)
    np.save("dm_only.npy", MATRIX * [[1], [1], [1], [0], [0]])
    np.save("frames.npy", [JOINED_FRAME] * 60)
    keys = [f"control.law={law}", "control.matrix=dm_only.npy", "mirror.dm.offload_to=stage"]
    keys += ["mirror.dm.offload_matrix=transfer.npy", "mirror.dm.offload_rate=0.25"]

    def replay(*more):
        sets = settings(*keys, *more)
        aortc("replay", "bench.ini", "frames.npy", "--out", "r.fits", "--force", *sets)
        return fits.getdata("r.fits", "COMMANDS") - np.r_[FLAT, STAGE_FLAT]

    correction, expected = np.zeros(5), []
    for _ in range(60):
        correction[:3] -= 0.5 * MATRIX[:3] @ ALL_SLOPES
        expected.append(correction.copy())
        moved = 0.25 * transfer @ correction[:3]
        correction += np.r_[-np.linalg.pinv(transfer) @ moved, moved]
    assert_allclose(replay(), expected, atol=1e-3)

    # What the receiver cannot take stays with the giver, but for one frame's step.
    limited = replay(
        "mirror.stage.min=4.99", "mirror.stage.max=5.01", "mirror.stage.park=stage_flat.npy"
    )
    whole = transfer @ (-0.5 * 60 * MATRIX[:3] @ ALL_SLOPES)
    assert np.all(np.abs(limited[-1, 3:]) > 0.0099)
    assert np.all(transfer @ limited[-1, :3] / whole > 0.7)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (["mirror.stage.max=6"], "mirror.stage.park: "),
        (["mirror.stage.disabled=2"], "mirror.stage.disabled: there is no actuator 2"),
        (["mirror.stage.max_difference=1"], "needs mirror.stage.map"),
        (["camera.small.width=4090"], "side by side the cameras are 4106 pixels wide"),
        (["mirror.dm.offload_to=woofer"], "there is no such mirror"),
        (["mirror.dm.offload_to=stage", "mirror.stage.offload_to=dm"], "comes back"),
        (["mirror.dm.offload_rate=0.1"], "no effect without offload_to"),
        (["mirror.dm.offload_to=stage", "mirror.dm.offload_matrix=flat.npy"], "has 1 rows"),
    ],
)
def test_check_names_the_section_at_fault(several, aortc, keys, words):
    sets = settings(*keys)
    assert words in aortc("check", "bench.ini", *sets, status=2).stderr
