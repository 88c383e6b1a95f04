"""The command `aortc-epics`."""

import argparse
import asyncio
import contextlib
import importlib.util
import ipaddress
import logging
import math
import os
import re
import sys

from ._errors import Error, InputError


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "aortc-epics",
        description="Serves aortc's live keys, its state and the sky over EPICS Channel Access.",
        allow_abbrev=False,
    )
    parser.add_argument("--prefix", default="AORTC:", help="of every name (default: %(default)s)")
    parser.add_argument(
        "--writable",
        nargs="*",
        metavar="NAME",
        help="let any client write these, such as command or 'control.*'. Without names: "
        "command, and every key that is not a file",
    )
    parser.add_argument(
        "--listen",
        nargs="+",
        default=os.environ.get("EPICS_CAS_INTF_ADDR_LIST", "").split() or ["127.0.0.1"],
        metavar="ADDRESS",
        help="0.0.0.0 is every network (default: $EPICS_CAS_INTF_ADDR_LIST, or 127.0.0.1)",
    )
    parser.add_argument(
        "--period", type=float, default=0.5, metavar="S", help="between updates (default: 0.5)"
    )
    parser.add_argument("--socket", metavar="PATH", help="the service's")
    parser.add_argument("--list", action="store_true", help="print the variables, and exit")
    options = parser.parse_args()
    if not re.fullmatch(r"[^\s.\"'$]*", options.prefix):
        parser.error("--prefix may hold no space, dot, quote or $")
    if not 0.02 <= options.period < math.inf:
        parser.error("--period must be 0.02 seconds or more")
    try:
        options.local = all([ipaddress.IPv4Address(each).is_loopback for each in options.listen])
    except ValueError as cause:
        parser.error(f"--listen takes IPv4 addresses: {cause}")
    return options


def _run(options: argparse.Namespace) -> None:
    if not importlib.util.find_spec("caproto"):
        raise Error("it needs caproto: install the package as `aortc[epics]`")
    from ._epics_server import Server

    if options.local:  # or beacons would go to every network
        os.environ.setdefault("EPICS_CAS_AUTO_BEACON_ADDR_LIST", "NO")
        os.environ.setdefault("EPICS_CAS_BEACON_ADDR_LIST", "127.255.255.255")
    server = Server(options.socket, options.prefix, options.writable)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(
            server.print_names() if options.list else server.run(options.listen, options.period)
        )


def main() -> int:
    logging.basicConfig(format="%(asctime)s aortc-epics: %(message)s")
    logging.getLogger("aortc").setLevel(logging.INFO)
    try:
        _run(_options())
    except Error as error:
        print(f"aortc-epics: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
