"""Writing and checking files by the rules of the program. See docs/reference/files.md."""

import contextlib
import importlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ._errors import Error, InputError

FORMAT = 1  # of recordings


def library(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as cause:
        raise Error(f"this needs {name}; install this package with its extra, [{extra}]") from cause


def refuse_later_format(header: Any, path: object) -> None:
    version = header.get("FORMAT")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, but this package reads up to {FORMAT}; update it"
        )


def _is_in_finished_set(target: Path) -> bool:
    try:
        return json.loads(target.with_name("set.json").read_bytes())["finished"] is True
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _refuse_protected(target: Path) -> None:
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is not an ordinary file; give the name of one to write")
    if target.exists() and target.suffix.lower() == ".ini":
        raise InputError(f"{target}: a configuration is never replaced; give another name")
    if _is_in_finished_set(target):
        raise InputError(f"{target}: a calibration set is never changed; give another name")


@contextlib.contextmanager
def draft(path: Path, overwrite: bool) -> Iterator[str]:
    """A name to write, whose file takes its place at `path` once the block has ended well."""
    target = Path(os.path.realpath(path))
    _refuse_protected(target)
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} exists already; give another name, or overwrite=True")
    with tempfile.TemporaryDirectory(prefix=".aortc-", dir=target.parent) as scratch:
        written = f"{scratch}/draft.fits"
        yield written
        if not overwrite:  # fails if one has appeared meanwhile; not every disk has hard links
            target.touch(exist_ok=False)
        os.replace(written, target)


def verify_checksums(hdus: Any, path: Path) -> None:
    """astropy gives 0 for a sum that is wrong, and 2 for none."""
    for hdu in hdus:
        if 0 in (hdu.verify_datasum(), hdu.verify_checksum()):
            raise InputError(f"{path}: {hdu.name} has changed since its checksum was written")
