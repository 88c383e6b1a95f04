"""Passes a mount's commands on to a telescope, as relative offsets.

It needs a service on this machine with a mirror that has `mount = on` and `driver = udp`. As it
stands it prints the offsets; for your telescope, rewrite `offset_telescope`.
"""

import argparse
import itertools

import numpy as np
from numpy.typing import NDArray

import aortc


def offset_telescope(offsets: NDArray[np.float64]) -> None:
    """May take its time: commands that come meanwhile are added up."""
    print("offset", *(f"{each:+.4f}" for each in offsets), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, help="end after so many offsets")
    count = parser.parse_args().count

    rtc = aortc.connect()
    mount = next(each for each in rtc.status()["mirrors"] if each["mount"])
    with aortc.Mirror(str(rtc.get(f"mirror.{mount['name']}.address"))) as stream:
        # Whatever was sent before now never reached the telescope, and is not made up for.
        before = stream.receive().values.astype(np.float64)
        for _ in itertools.islice(itertools.count(), count):
            command = stream.latest() or stream.receive()
            offset_telescope(command.values - before)
            before = command.values.astype(np.float64)


if __name__ == "__main__":
    main()
