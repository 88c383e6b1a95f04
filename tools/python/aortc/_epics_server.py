"""Keeps the process variables up with the service, and hands their writes to it."""

import asyncio
import contextlib
import fnmatch
import logging
import os
import signal
from collections.abc import Sequence
from typing import Any

import caproto as ca
from caproto.asyncio.server import Context

from . import _epics_status
from ._client import Client, connect
from ._epics_status import entry
from ._epics_variables import NO_SERVICE, SOUND, UNKNOWN, Description, Variable, make
from ._errors import Error, InputError

COMMANDS = "none", "open", "close", "hold", "park", "reset"
FILE_TYPES = "array", "path"
READ_PATIENCE_S, WRITE_PATIENCE_S = 3, 60

log = logging.getLogger("aortc")


def _is_no_refusal(record: logging.LogRecord) -> bool:
    """caproto would print a traceback for each."""
    return not (record.exc_info and isinstance(record.exc_info[1], Error))


def _alarm(about: Description, status: Description) -> tuple[int, int]:
    if about["key"] == "state" and status.get("cause"):
        severity = ca.AlarmSeverity.MAJOR_ALARM if status["fault"] else ca.AlarmSeverity.MINOR_ALARM
        return ca.AlarmStatus.STATE, severity
    return SOUND


class Server:
    def __init__(self, socket: str | None, prefix: str, writable: Sequence[str] | None) -> None:
        self.socket, self.prefix, self.writable = socket, prefix, writable
        self.variables: dict[str, Variable] = {}
        self.database: dict[str, Variable] = {}  # caproto adds the names of fields
        self.reader: Client | None = None
        self.trouble = ""
        self.refusal = ""
        self.reading, self.writing = asyncio.Lock(), asyncio.Lock()

    def _may_write(self, about: Description) -> bool:
        if self.writable is None or not (about.get("live") or about["key"] == "command"):
            return False
        if not self.writable:  # a file's name would let a stranger make the service read any file
            return about["type"] not in FILE_TYPES
        return any(self._matches(about["key"], pattern) for pattern in self.writable)

    @staticmethod
    def _matches(key: str, pattern: str) -> bool:
        return fnmatch.fnmatchcase(key.lower(), pattern.lower().replace(":", "."))

    def _name(self, key: str) -> str:
        return self.prefix + key.replace(".", ":")  # a dot would begin a field's name

    def _variable(self, about: Description) -> Variable:
        key = about["key"]
        if key not in self.variables:
            made = make(about, self._write if self._may_write(about) else None)
            self.variables[key] = self.database[self._name(key)] = made
        return self.variables[key]

    def _ask(self) -> tuple[dict[str, Any], list[Description]]:
        client = self.reader = self.reader or connect(self.socket, timeout=READ_PATIENCE_S)
        return client.status(), [key for key in client.request("keys")["keys"] if key["live"]]

    async def _read(self) -> tuple[dict[str, Any], list[Description]]:
        before = self.trouble
        try:
            status, keys = await asyncio.to_thread(self._ask)
            self.trouble = ""
        except Error as error:
            status, keys, self.reader, self.trouble = {}, [], None, str(error)
        if self.trouble != before:
            log.info("%s", self.trouble or "the service answers")
        return status, keys

    async def refresh(self) -> None:
        async with self.reading:  # or an older reply could be shown after a newer
            status, keys = await self._read()
            shown = {about["key"]: about for about in (*_epics_status.describe(status), *keys)}
            own = (
                entry("connected", "switch", bool(status)),
                entry("refusal", "text", self.refusal),
                entry("command", "choice", "none", choices=COMMANDS),
            )
            for about in shown.values():
                alarm = _alarm(about, status) if status else NO_SERVICE
                await self._variable(about).show(about["value"], alarm)
            for key in self.variables.keys() - shown.keys() - {about["key"] for about in own}:
                await self.variables[key].show(None, UNKNOWN if status else NO_SERVICE)
            for about in own:
                await self._variable(about).show(about["value"])

    def _send(self, key: str, value: object, who: str) -> None:
        client = connect(self.socket, timeout=WRITE_PATIENCE_S)
        if key != "command":
            client.request("set", key=key, value=value, folder=os.getcwd())
        elif value in COMMANDS[1:]:
            client.request(str(value))
        elif value != "none":
            raise InputError(f"the command must be one of {', '.join(COMMANDS[1:])}")
        with contextlib.suppress(Error):  # the change is made
            client.request("note", text=f"{self._name(key)} was written over EPICS by {who}")

    async def _write(self, key: str, value: object, who: str) -> None:
        """Writes keep their order. A park also goes ahead, so that nothing slow holds it up."""
        try:
            if (key, value) == ("command", "park") and self.writing.locked():
                await asyncio.to_thread(self._send, key, value, who)
            async with self.writing:
                await asyncio.to_thread(self._send, key, value, who)
            self.refusal = ""
        except Error as error:
            self.refusal = str(error)
            log.info("refused %r: %s", who, error)
            raise
        finally:
            await self.refresh()

    def _check_writable(self) -> None:
        keys = [key for key, variable in self.variables.items() if variable.writer]
        for pattern in () if self.trouble else self.writable or ():
            if not any(self._matches(key, pattern) for key in keys):
                log.warning("--writable %s names no live key so far; see --list", pattern)

    async def print_names(self) -> None:
        await self.refresh()
        if self.trouble:
            raise Error("only a running service can give its keys")
        for key, variable in self.variables.items():
            access = "read-write" if variable.writer else "read-only"
            print(self._name(key), type(variable).__name__.lower(), access, sep="\t")

    async def run(self, addresses: Sequence[str], period_s: float) -> None:
        async def follow(_: object) -> None:
            log.info("serving %s* at %s", self.prefix, ", ".join(addresses))
            while True:
                await asyncio.sleep(period_s)
                await self.refresh()

        logging.getLogger("caproto.circ").addFilter(_is_no_refusal)
        await self.refresh()
        self._check_writable()
        try:
            serving = asyncio.create_task(
                Context(self.database, addresses).run(startup_hook=follow)
            )
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
            await serving
        except (ca.CaprotoError, OSError) as cause:
            where = ", ".join(addresses)
            raise Error(f"cannot serve at {where}: {cause.__cause__ or cause}") from None
