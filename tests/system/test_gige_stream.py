"""Known bytes through both receivers. The fake camera waits for a trigger, and the test sends."""

import struct
import time

import numpy as np
import pytest
from gige import RECEIVERS, readings, stream_packets, wait_for_problem
from namespace import SECOND_ADDRESS
from running import wait_for

WIDTH, HEIGHT, PACKET_SIZE, PADDING = 36, 33, 131, 5

# Four pixels of each format, and their bytes.
FORMATS = {
    "Mono8": (0x01080001, [0x01, 0x80, 0xFF, 0x5A], "0180ff5a"),
    "Mono10": (0x01100003, [0x001, 0x200, 0x3FF, 0x15A], "0100 0002 ff03 5a01"),
    "Mono12": (0x01100005, [0x123, 0x800, 0xFFF, 0xA5C], "2301 0008 ff0f 5c0a"),
    "Mono14": (0x01100025, [0x1234, 0x2000, 0x3FFF, 0x0A5C], "3412 0020 ff3f 5c0a"),
    "Mono16": (0x01100007, [0x1234, 0x8000, 0xFFFF, 0xA5C3], "3412 0080 ffff c3a5"),
    "Mono10p": (0x010A0046, [0x123, 0x245, 0x367, 0x089], "2315797622"),
    "Mono12p": (0x010C0047, [0x123, 0x456, 0xFED, 0xA5C], "236145 edcfa5"),
    "Mono12Packed": (0x010C0006, [0x123, 0x456, 0xFED, 0xA5C], "126345 fecda5"),
}


def start(gige, receiver, name="Mono8", *more, **options):
    gige.camera()
    keys = [f"width={WIDTH}", f"height={HEIGHT}", f"packet_size={PACKET_SIZE}", "trigger=Line0"]
    service = gige.service(
        f"receiver={receiver}", f"pixel_format={name}", *keys, *more, without=["frame_rate"]
    )
    options |= {"code": FORMATS[name][0], "size": PACKET_SIZE}
    return service, gige.feed(service, WIDTH, HEIGHT, **options)


@RECEIVERS
@pytest.mark.parametrize(
    "name",
    [name if "Packed" in name else pytest.param(name, marks=pytest.mark.slow) for name in FORMATS],
)
def test_known_bytes_with_row_padding(gige, receiver, name):
    _, pixels, group = FORMATS[name]
    group = bytes.fromhex(group)
    lit = np.random.default_rng(1).integers(0, 2, (HEIGHT, WIDTH // 4))
    rows = (b"".join(group if on else bytes(len(group)) for on in row) for row in lit)
    data = b"".join(row + b"\xee" * PADDING for row in rows)
    _, feed = start(gige, receiver, name, padding=PADDING, extended=name.endswith("p"))
    for frame in gige.film(feed, data):
        np.testing.assert_array_equal(frame, np.kron(lit, pixels))


@RECEIVERS
def test_only_whole_frames_are_used_across_the_id_wrap(gige, receiver):
    service, feed = start(gige, receiver)
    data = bytes(WIDTH * HEIGHT)
    feed.block = 65531
    feed.show(data)
    feed.send(data, lambda packets: packets[:3] + packets[4:])
    feed.send(data, lambda packets: packets[1:])
    feed.send(data, lambda packets: [])
    feed.send(data, lambda packets: [*packets[:3], packets[3][:-1], *packets[4:]])
    assert feed.block == 1
    feed.show(data, lambda packets: [packets[0], *packets[-2:0:-1], packets[2], packets[-1]])
    status = service.status()
    assert (status["frames"], status["frames_lost"]) == (2, 4)
    assert (status["readings"]["lost_network"], status["readings"]["lost_overrun"]) == (4, 0)

    for _ in range(100):  # each makes Aravis hand back a buffer with an old frame in it
        feed.socket.sendto(b"\0\0\0\x09\x05\0\0\1" + bytes(40), feed.address)
    feed.show(data)
    assert service.status()["frames"] == 3


@pytest.mark.slow
@RECEIVERS
def test_frames_of_another_size_are_never_used(gige, receiver):
    service, feed = start(gige, receiver)
    feed.options["height"] = HEIGHT + 1
    data = bytes(WIDTH * (HEIGHT + 1))
    assert "36 x 33 Mono8" in wait_for_problem(service, "not the plain", lambda: feed.send(data))
    assert service.status()["frames"] == 0 and readings(service)["ignored_wrong_size"] > 0


@RECEIVERS
def test_other_senders_are_ignored(gige, receiver):
    service, feed = start(gige, receiver)
    data = bytes(WIDTH * HEIGHT)
    foreign = stream_packets(9, width=WIDTH, height=HEIGHT, data=data, code=0x01080001, size=131)
    with gige.network.socket(SECOND_ADDRESS) as stranger:
        for packet in foreign:
            stranger.sendto(packet, feed.address)
    feed.show(data)
    status = service.status()
    assert (status["frames"], status["frames_skipped"], status["frames_lost"]) == (1, 0, 0)
    assert status["readings"].get("ignored_foreign", len(foreign)) == len(foreign)


def noisy(level):
    return np.random.default_rng(2).poisson(level, (HEIGHT, WIDTH)).astype("<u2")


def chunk(identifier, data):
    return data + struct.pack(">II", identifier, len(data))


@RECEIVERS
def test_short_packets_chunks_and_early_leaders_give_the_true_pixels(gige, receiver):
    service, feed = start(gige, receiver, "Mono16")
    picture = noisy(500)
    image, stamp = picture.tobytes(), chunk(9, b"12345678")

    def leader_first(packets):
        feed.socket.sendto(packets[0], feed.address)
        time.sleep(0.2)  # Aravis's own patience is half of that
        return packets[1:]

    feed.options |= {"size": PACKET_SIZE - 4}
    feed.show(image, leader_first)
    for options, data in [
        ({"payload_type": 4}, stamp + chunk(1, image) + stamp),
        ({"payload_type": 0x4001, "size": 92, "extended": True}, chunk(1, image) + stamp),
    ]:
        feed.options |= options
        assert (gige.film(feed, data) == picture).all()
    assert service.status()["frames_lost"] == 0


@RECEIVERS
def test_the_first_frame_shows_the_byte_order_and_is_not_used(gige, receiver):
    service, feed = start(gige, receiver, "Mono16")
    picture = noisy(500)
    feed.send(picture.byteswap().tobytes())
    wait_for(lambda: readings(service)["big_endian"], "the verdict")
    assert service.status()["frames"] == 0
    assert (gige.film(feed, picture.byteswap().tobytes()) == picture).all()
    wait_for(  # a pause in the frames is a problem too, but one that passes
        lambda: (
            feed.show(picture.byteswap().tobytes()) or "problem" not in service.status()["notes"]
        ),
        "a camera without a problem",
    )


def test_a_byte_order_that_shows_late_opens_the_loop(gige):
    service, feed = start(gige, "direct", "Mono16", gige.idle_matrix())
    feed.show(noisy(100).byteswap().tobytes())
    wait_for(
        lambda: feed.send(noisy(100).byteswap().tobytes()) or "byte_order" in service.log, "a doubt"
    )
    service.ask("close")
    wait_for(
        lambda: feed.send(noisy(500).byteswap().tobytes()) or service.status()["fault"], "the fault"
    )
    assert "camera was lost" in service.status()["fault"] and readings(service)["big_endian"]
    wait_for(
        lambda: feed.send(bytes(2 * WIDTH * HEIGHT)) or "byte_order = big" in service.log, "advice"
    )


@pytest.mark.parametrize("order, kind", [("big", ">u2"), ("little", "<u2")])
def test_the_key_overrules_the_frames(gige, order, kind):
    _, feed = start(gige, "aravis", "Mono16", f"byte_order={order}")
    picture = noisy(500).byteswap()
    assert (gige.film(feed, picture.astype(kind).tobytes()) == picture).all()
