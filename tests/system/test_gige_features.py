"""The habits of real cameras' features, each on a stand-in that has it."""

import pytest
from genicam_camera import AT_POWER_ON, BUSY, DENIED
from gige import RECEIVERS, readings
from running import wait_for

FREE = {"without": ["frame_rate"]}


def pick(camera, *names):
    return [camera.values[name] for name in names]


def test_a_trigger_that_locks_the_rate_is_set_again(gige):
    camera = gige.stand_in(TriggerMode=1)
    camera.on_write = lambda name, _: "Rate" in name and camera.values["TriggerMode"] and DENIED
    gige.service("trigger=Line1", **FREE)
    assert pick(camera, "TriggerMode", "TriggerSource") == [1, 1]


def test_the_rate_is_the_one_that_results(gige):
    camera = gige.stand_in()

    def limit_the_rate(name, value):
        if name == "AcquisitionFrameRate":
            camera.values["ResultingFrameRate"] = min(value, 150)

    camera.on_write = limit_the_rate
    service = gige.service("frame_rate=200")
    assert readings(service)["frame_rate"] == 150 and "150, not the 200" in service.log
    service.set("camera.frame_rate", 120)
    assert "150 Hz" in service.set("camera.frame_rate", 400, ok=False)["error"]
    assert readings(service)["frame_rate"] == camera.values["AcquisitionFrameRate"] == 120


@pytest.mark.parametrize(
    "stored, keys, trigger",
    [(0, ["trigger=Line1"], "Line1"), (1, [], "Line0"), (1, ["frame_rate=100"], "off")],
)
def test_the_keys_amend_a_user_set(gige, stored, keys, trigger):
    camera = gige.stand_in()

    def load(name, _):
        if name == "UserSetLoad" and camera.values["UserSetSelector"] == 1:
            camera.values |= AT_POWER_ON | {"TriggerMode": stored, "TriggerSource": 0, "Gain": 5}
            camera.busy = 5

    camera.on_write = load
    features = "features=UserSetSelector=UserSet1, UserSetLoad, OffsetY=2"
    service = gige.service(features, "width=32", *keys, **FREE)
    assert f"trigger {trigger}," in service.status()["notes"]["accepted"]
    assert pick(camera, "Width", "OffsetY", "Gain", "TriggerMode") == [32, 2, 5, trigger != "off"]


def test_what_cannot_hold_is_refused_before_the_stream_starts(gige, tmp_path):
    camera = gige.stand_in()
    (tmp_path / "bench.ini").write_text(gige.config(**FREE))
    for keys, words in [
        (["width=40"], "32 or 48"),
        (["offset_x=6"], "4 or 8"),
        (["features=OffsetY=3"], "2 or 4"),
        (["trigger=Line1", "features=TriggerMode=Off"], "trigger"),
    ]:
        overrides = [f"--set=camera.{key}" for key in keys]
        assert words in gige.aortc("run", "bench.ini", *overrides, status=1).stderr
    assert pick(camera, "Width", "OffsetX", "OffsetY", "AcquisitionStart") == [48, 0, 0, 0]


def test_a_busy_camera_is_asked_again_and_is_not_lost(gige):
    camera, refused = gige.stand_in(), set()
    camera.on_write = lambda name, _: name not in refused and (refused.add(name) or BUSY)
    service = gige.service("width=32")
    for _ in range(2):  # the second is taken only once the first has had its effect
        camera.busy = 3
        wait_for(lambda: not camera.busy, "the next look at the camera")
    service.set("camera.gain", 3)
    assert pick(camera, "Width", "Gain") == [32, 3]
    assert (readings(service)["connected"], readings(service)["reconnections"]) == (1, 0)


@pytest.mark.parametrize("keys, left", [([], [0, 0]), (["features=GainAuto=Continuous"], [0, 2])])
def test_automatic_exposure_and_gain_are_off_unless_asked_for(gige, keys, left):
    camera = gige.stand_in(ExposureAuto=2, GainAuto=2)
    gige.service(*keys)
    assert pick(camera, "ExposureAuto", "GainAuto") == left


def test_a_camera_that_returns_gets_the_exposure_and_gain_that_were_left_to_it(gige):
    camera = gige.stand_in()
    camera.values |= {"ExposureTime": 700, "Gain": 6}
    service = gige.service()
    camera.restart()
    wait_for(lambda: readings(service)["reconnections"], "its return")
    assert pick(camera, "ExposureTime", "Gain") == [700, 6]


@RECEIVERS
def test_the_transport_is_locked_just_while_it_streams(gige, receiver):
    camera = gige.stand_in(TLParamsLocked=1)  # as a crashed run leaves it
    needs = {"Width": 0, "AcquisitionStart": 1}
    camera.on_write = lambda name, _: (
        name in needs and camera.values["TLParamsLocked"] != needs[name] and DENIED
    )
    service = gige.service(f"receiver={receiver}", "width=32")
    assert pick(camera, "Width", "AcquisitionStart", "TLParamsLocked") == [32, 1, 1]
    service.ask("stop")
    service.wait()
    assert camera.values["TLParamsLocked"] == 0


@pytest.mark.parametrize(
    "features, big",
    [({}, 0), ({"model": "Blackfly BFLY-PGE-14S2C-CS"}, 1), ({"PixelBigEndian": 1}, 1)],
)
def test_the_byte_order_is_known_before_any_frame(gige, features, big):
    gige.stand_in(**features)
    assert readings(gige.service())["big_endian"] == big


def test_a_trigger_is_seen_whichever_is_selected(gige):
    gige.camera()
    features = "TriggerSelector=FrameStart, TriggerMode=On, TriggerSelector=AcquisitionStart"
    service = gige.service(f"features={features}", **FREE)
    assert "trigger Line0," in service.status()["notes"]["accepted"]
