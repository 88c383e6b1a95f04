"""Process variables, each made from a description in the form of the socket's `keys`."""

import math
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import caproto as ca
from caproto import AlarmSeverity, AlarmStatus

from ._errors import InputError

TEXT_BYTES = 4096
LIST_LENGTH = 256
LONG_MAX = 2**31 - 1
CHANGED = ca.SubscriptionType.DBE_VALUE | ca.SubscriptionType.DBE_LOG

Alarm = tuple[int, int]
SOUND = AlarmStatus.NO_ALARM, AlarmSeverity.NO_ALARM
UNKNOWN = AlarmStatus.UDF, AlarmSeverity.INVALID_ALARM
NO_SERVICE = AlarmStatus.COMM, AlarmSeverity.INVALID_ALARM

Description = Mapping[str, Any]
Writer = Callable[[str, object, str], Awaitable[None]]
"""Takes the key, its new value, and who asks."""


class Variable(ca.ChannelData):  # type: ignore[misc]
    """It shows only what the service says. A client's value goes to the service, to be judged."""

    blank: object = 0
    """Stands for no value, under an alarm."""

    def __init__(self, about: Description, writer: Writer | None, **properties: object) -> None:
        super().__init__(value=self.blank, **properties)
        self.about, self.writer = about, writer
        self._shown: object = ()

    def encode(self, value: Any) -> object:
        return value

    def decode(self, numbers: Any) -> object:
        return numbers[0].item()

    async def show(self, value: object, alarm: Alarm = SOUND) -> None:
        if value is None and alarm == SOUND and not isinstance(self, Text):
            alarm = UNKNOWN
        if (value, alarm) == self._shown:
            return
        self._shown = value, alarm
        flags = CHANGED
        if alarm != (self.alarm.status, self.alarm.severity):
            flags |= ca.SubscriptionType.DBE_ALARM
        await self.alarm.write(status=alarm[0], severity=alarm[1], publish=False)
        plain = self.blank if value is None else self.encode(value)
        await self.write(plain, flags=flags, verify_value=False)

    def check_access(self, hostname: str, username: str) -> object:
        return ca.AccessRights.READ | (ca.AccessRights.WRITE if self.writer else 0)

    async def auth_write(
        self, hostname: str, username: str, data: Any, data_type: int, *_: object, **__: object
    ) -> None:
        if not self.writer:
            raise InputError(f"{self.about['key']} is read-only")
        if data_type not in ca.native_types or (len(data) != 1 and not isinstance(self, Text)):
            raise InputError(f"{self.about['key']} takes one plain value")
        # caproto's own conversion would take "" for 0, and 1.5 for 1.
        is_text = data_type == ca.ChannelType.STRING
        value = data[0].decode(errors="replace") if is_text else self.decode(data)
        await self.writer(self.about["key"], value, f"{username}@{hostname}")

    def get_field(self, field: str) -> "Variable":
        """Displays and archivers ask for a record's fields."""
        if field == "VAL":
            return self
        return _Field({"DESC": self.about.get("help"), "EGU": self.about.get("unit")}[field])


class _Field(Variable, ca.ChannelString):  # type: ignore[misc]
    def __init__(self, text: str | None) -> None:
        self.blank = (text or "")[:39]
        super().__init__({"key": "a field"}, None, string_encoding="utf-8")


class Integer(Variable, ca.ChannelInteger):  # type: ignore[misc]
    pass


class Number(Variable, ca.ChannelDouble):  # type: ignore[misc]
    blank = math.nan

    def decode(self, numbers: Any) -> object:
        return None if math.isnan(numbers[0]) else float(str(numbers[0]))  # a float's own digits


class Numbers(Variable, ca.ChannelDouble):  # type: ignore[misc]
    blank = ()

    def encode(self, value: Any) -> object:
        return [math.nan if each is None else each for each in value[:LIST_LENGTH]]


class Choice(Variable, ca.ChannelEnum):  # type: ignore[misc]
    def encode(self, value: Any) -> object:
        return self.enum_strings[value] if isinstance(value, bool) else value

    def decode(self, numbers: Any) -> object:
        if numbers[0] not in range(len(self.enum_strings)):
            raise InputError(f"{self.about['key']} has no choice {numbers[0]}")
        return self.enum_strings[int(numbers[0])]


class Text(Variable, ca.ChannelChar):  # type: ignore[misc]
    """A waveform of characters, since an EPICS string holds only 39."""

    blank = "\0"

    def encode(self, value: Any) -> object:
        return str(value).encode()[: TEXT_BYTES - 1].decode(errors="ignore") + "\0"

    def decode(self, numbers: Any) -> object:
        if numbers.itemsize != 1:
            return ", ".join(map(str, numbers))
        return numbers.tobytes().partition(b"\0")[0].decode(errors="replace")


def make(about: Description, writer: Writer | None) -> Variable:
    kind, low, high = about["type"], about.get("min"), about.get("max")
    if kind in ("choice", "switch"):
        return Choice(about, writer, enum_strings=about.get("choices") or ("off", "on"))
    if kind not in ("integer", "number", "numbers") or about.get("choices"):
        return Text(about, writer, max_length=TEXT_BYTES, string_encoding="utf-8")
    properties = {"units": (about.get("unit") or "")[:7]}
    bounded = low is not None and high is not None
    if bounded:
        properties |= {f"lower_{use}_limit": low for use in ("ctrl", "disp")}
        properties |= {f"upper_{use}_limit": high for use in ("ctrl", "disp")}
    if kind == "numbers":
        return Numbers(about, writer, max_length=LIST_LENGTH, precision=4, **properties)
    if kind == "integer" and bounded and max(abs(about["min"]), about["max"]) <= LONG_MAX:
        return Integer(about, writer, **properties)
    return Number(about, writer, precision=0 if kind == "integer" else 4, **properties)
