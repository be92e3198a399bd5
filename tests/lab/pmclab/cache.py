# SPDX-License-Identifier: GPL-2.0-or-later
"""Folders that are made once and then never change, shared by all of a user's checkouts."""

import fcntl
import hashlib
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .paths import CACHE

UNUSED_SECONDS = 7 * 24 * 3600


def digest(*parts: object) -> str:
    """A key for these values. A path stands for the names and contents of its files."""
    state = hashlib.sha256()
    for part in parts:
        if not isinstance(part, Path):
            state.update(repr(part).encode())
            continue
        for file in sorted(part.rglob("*")) if part.is_dir() else [part]:
            if file.is_file():
                state.update(file.name.encode() + hashlib.sha256(file.read_bytes()).digest())
    return state.hexdigest()[:16]


def stamp(file: Path) -> tuple[str, int, int]:
    """Stands for a large file's contents in a digest."""
    status = file.stat()
    return str(file), status.st_size, status.st_mtime_ns


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def entry(kind: str, key: str, make: Callable[[Path], None], keep: int = 100) -> Path:
    """The folder for this key, filled by `make` unless it is complete already.

    Making one evicts those of its kind that are long unused or beyond the `keep` last used.
    """
    folder = CACHE / kind / key
    with locked(folder):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            _evict(folder.parent, keep)
        (folder / ".complete").touch()
    return folder


def _evict(parent: Path, keep: int) -> None:
    with locked(parent):
        uses = sorted((mark.stat().st_mtime, mark) for mark in parent.glob("*/.complete"))
        for rank, (used, mark) in enumerate(reversed(uses)):
            if rank >= keep or used < time.time() - UNUSED_SECONDS:
                mark.unlink()
                shutil.rmtree(mark.parent, ignore_errors=True)
