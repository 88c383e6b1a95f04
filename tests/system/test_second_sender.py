"""A second program that sends frames cannot take over a closed loop."""

import time

import numpy as np
from gige import readings
from ports import bound_socket
from running import wait_for
from udp_bench import FLAT, FRAME, GAIN, MATRIX, SLOPES, pixel_datagram

SILENCE_S = 0.11
OTHER = FRAME[::-1].copy()


def send_from_elsewhere(bench, number, frame=FRAME):
    with bound_socket() as link:
        link.sendto(pixel_datagram(number, frame), bench.camera_address)


def test_a_stranger_never_steers(udp_bench):
    service = udp_bench.start()
    service.ask("close")
    udp_bench.send_frame()
    send_from_elsewhere(udp_bench, 10**6, OTHER)
    wait_for(lambda: readings(service)["ignored_other_sender"] or service.status()["fault"])
    wait_for(lambda: service.status()["frames"])
    if not service.status()["fault"]:  # as there is if this test stalled between the two
        assert service.status()["cameras"][0]["notes"]["problem"]
        np.testing.assert_allclose(udp_bench.receive().values, FLAT - GAIN * MATRIX @ SLOPES)
        udp_bench.step()
        assert (service.status()["state"], service.status()["frames"]) == ("closed", 2)


def test_a_restart_on_a_new_port_trips_a_closed_loop_and_is_taken_up(udp_bench):
    service = udp_bench.start()
    service.ask("close")
    udp_bench.step()
    for frames in (2, 3):  # a script that sends one frame each run
        time.sleep(SILENCE_S)
        send_from_elsewhere(udp_bench, 1, OTHER)
        wait_for(lambda frames=frames: service.status()["frames"] == frames, "its first frame")
        assert (service.status()["state"], service.status()["trips"]) == ("fault", 1)
    assert readings(service)["reconnections"] == 2


def test_a_sender_may_use_a_new_socket_for_each_frame(udp_bench):
    service = udp_bench.start()
    service.ask("close")
    for number in (1, 2, 3, 5):
        send_from_elsewhere(udp_bench, number)
        assert udp_bench.receive().frame == number
    assert service.status()["state"] == "closed"


def test_a_stranger_with_the_next_number_trips_the_loop(udp_bench):
    service = udp_bench.start()
    service.ask("close")
    udp_bench.step()
    send_from_elsewhere(udp_bench, 2, OTHER)
    udp_bench.send_frame()
    wait_for(lambda: service.status()["state"] == "fault", "the trip")
