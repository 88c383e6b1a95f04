"""The `aravis` camera when it, the network or this host lets the loop down."""

import os
import signal

import pytest
from causes import assert_names
from gige import RECEIVERS, readings, wait_for_problem
from running import suspend, wait_for


@RECEIVERS
def test_a_restarted_camera_gets_its_settings_again_and_no_closed_loop(gige, receiver):
    camera = gige.camera()
    service = gige.service(f"receiver={receiver}", "width=40", "gain=2", gige.idle_matrix())
    service.set("camera.exposure_us", 4000)
    service.wait_for_frames(5)
    service.ask("close")
    accepted = service.status()["notes"]["accepted"]
    camera.unplug()
    gige.camera()
    assert "camera was lost" in wait_for(lambda: service.status()["fault"], "the fault")
    service.wait_for_frames(20)
    status = service.status()
    assert (status["state"], status["notes"]["accepted"]) == ("fault", accepted)
    assert status["readings"]["reconnections"] == 1 and "connected again" in service.log


@pytest.mark.slow
@RECEIVERS
def test_a_dead_camera_trips_and_holds_nothing_up(gige, receiver):
    camera = gige.camera()
    service = gige.service(f"receiver={receiver}", gige.idle_matrix())
    service.wait_for_frames(5)
    service.ask("close")
    camera.unplug()
    service.set("camera.timeout_ms", 100)
    assert "camera.timeout_ms" in wait_for(lambda: service.status()["fault"], "the fault")
    wait_for(lambda: "neither sends nor answers" in service.log, "the diagnosis")
    assert "does not answer" in service.set("camera.gain", 5, ok=False)["error"]
    wait_for_problem(service, "lost, and connecting again")
    assert not readings(service)["connected"]
    camera = gige.camera()
    service.wait_for_frames(20)
    assert (service.status()["state"], readings(service)["gain"]) == ("fault", 0)

    camera.unplug()
    service.ask("stop")
    assert service.wait() == 0 and "was not released" in service.log


@pytest.mark.slow
def test_a_camera_that_a_crashed_run_holds_is_waited_for(gige):
    gige.camera()
    first = gige.service("receiver=direct")
    first.wait_for_frames(5)
    first.kill_both()
    gige.service("receiver=direct", "width=40").wait_for_frames(20)


@pytest.mark.slow
@RECEIVERS
def test_silence_and_broken_frames_name_their_likely_causes(gige, receiver):
    gige.network.set_mtu(1300)
    camera = gige.camera()
    service = gige.service(f"receiver={receiver}", "trigger=Line0", without=["frame_rate"])
    assert "packet_size 1300" in service.status()["notes"]["accepted"]
    problem = wait_for_problem(service, "connected but no packets")
    assert "firewall" in problem and "MTU" in problem and "trigger is Line0" in problem
    assert_names(
        service.set("camera.frame_rate", 50, ok=False)["error"], "camera.frame_rate", "Line0"
    )
    service.finish()

    camera.tell("loss=0.9")
    service = gige.service(f"receiver={receiver}", "packet_size=1304", "width=100", "height=100")
    assert_names(wait_for_problem(service, "no whole frame"), "MTU", "lo", 1300)
    assert service.status()["frames"] == 0


@pytest.mark.slow
@RECEIVERS
def test_a_stall_of_this_host_is_not_blamed_on_the_network(gige, receiver):
    gige.camera()
    keys = ["trigger=Line0", "width=200", "height=200", "pixel_format=Mono8", "packet_size=60000"]
    keys.append("features=GevHeartbeatTimeout=600000")  # the stall must not end the connection
    service = gige.service(f"receiver={receiver}", *keys, without=["frame_rate"])
    feed, figures = gige.feed(service, 200, 200, size=60000), readings(service)
    feed.show(bytes(40000))
    pid = service.status()["pid"]
    suspend(pid)
    feed.block += 1  # truly lost on the way, ahead of the frames that find no room
    for _ in range(int(figures["receive_buffer_bytes"]) // 39000):
        feed.send(bytes(40000))
    stalled = feed.block
    os.kill(pid, signal.SIGCONT)

    def all_counted():
        feed.send(bytes(40000))
        status = service.status()
        return status["frames"] + status["frames_skipped"] + status["frames_lost"] > stalled

    wait_for(all_counted, "a frame from after the stall")
    figures = readings(service)
    assert figures["lost_overrun"] > 1
    assert figures["lost_network"] == (receiver == "direct")  # which alone can tell that one apart
