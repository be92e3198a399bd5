# SPDX-License-Identifier: GPL-2.0-or-later
"""Fetches Debian's packages from the machine's own mirrors, without installing them."""

import platform
import re
import time
from pathlib import Path

from . import cache, host
from .errors import LabError
from .paths import CACHE

RELEASE = "bookworm"
FRESH_SECONDS = 3600


def _host_release() -> str:
    system = platform.freedesktop_os_release()
    return system.get("VERSION_CODENAME", "") if system["ID"] == "debian" else ""


def is_host() -> bool:
    """Whether this machine has the release that the lab is built from."""
    return _host_release() == RELEASE and platform.machine() == "x86_64"


def mirrors() -> dict[str, str]:
    """The address of each suite of this machine's release that apt is set up for."""
    lines = host.run("apt-get", "indextargets", "--no-release-info", "--format",
                     "$(RELEASE) $(COMPONENT) $(REPO_URI)", "Identifier: Packages")
    release = _host_release()
    found: dict[str, str] = {}
    for suite, component, address in sorted(line.split(" ", 2) for line in lines.splitlines()):
        if suite in (release, f"{release}-updates", f"{release}-security") and component == "main":
            found.setdefault(suite, address)
    if release not in found:
        raise LabError("apt has no source for this machine's release of Debian; add one")
    return found


def mirror() -> str:
    """It has Debian's other releases too."""
    return mirrors()[_host_release()]


class Archive:
    """Some suites, seen through a private apt state that needs no privilege."""

    def __init__(self, name: str, sources: list[str], architecture: str = "amd64") -> None:
        self._state = CACHE / "apt" / name
        settings = {
            "Dir::Etc::SourceList": self._state / "sources.list",
            "Dir::Etc::SourceParts": self._state / "empty",
            "Dir::Etc::PreferencesParts": self._state / "empty",
            "Dir::State::Lists": self._state / "lists",
            "Dir::State::status": "/dev/null",
            "Dir::Cache": self._state / "cache",
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
        }
        self._options = [f"-o{setting}={value}" for setting, value in settings.items()]
        with cache.locked(self._state):
            self._update(sources)

    @classmethod
    def stable(cls, kind: str = "deb", architecture: str = "amd64") -> "Archive":
        sources = [f"{kind} {address} {suite} main" for suite, address in mirrors().items()]
        return cls(kind if architecture == "amd64" else f"{kind}-{architecture}", sources, architecture)

    def _update(self, sources: list[str]) -> None:
        updated = self._state / "updated"
        if updated.exists() and updated.stat().st_mtime > time.time() - FRESH_SECONDS:
            return
        for folder in ("empty", "lists/partial", "cache/archives/partial"):
            (self._state / folder).mkdir(parents=True, exist_ok=True)
        (self._state / "sources.list").write_text("\n".join(sources) + "\n")
        host.run("apt-get", *self._options, "update", "--error-on=any")
        updated.touch()

    def dependencies(self, package: str, pattern: str) -> list[str]:
        """Those that match the pattern, taking the first of any alternatives."""
        record = host.run("apt-cache", *self._options, "show", "--no-all-versions", package)
        field = re.search(r"^Depends: (.*)", record, re.MULTILINE)
        names = [item.split()[0] for item in field[1].split(",")] if field else []
        return [name for name in names if re.match(pattern, name)]

    def with_dependencies(self, packages: list[str]) -> list[str]:
        """All that installing these on an empty machine would install."""
        plan = host.run("apt-get", *self._options, "install", "--simulate",
                        "--no-install-recommends", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)

    def unpack(self, packages: list[str], folder: Path) -> None:
        host.run("apt-get", *self._options, "download", *packages, cwd=folder)
        for package in list(folder.glob("*.deb")):
            host.run("dpkg-deb", "--extract", package, folder)
            package.unlink()

    def unpack_source(self, package: str, folder: Path) -> Path:
        host.run("apt-get", *self._options, "source", "--only-source", package, cwd=folder)
        return next(path for path in folder.glob(f"{package}-*") if path.is_dir())


def unpacked(*packages: str) -> Path:
    """A folder with the files of these packages of Debian 12."""
    return cache.entry("packages", "+".join(packages),
                       lambda folder: Archive.stable().unpack(list(packages), folder))
