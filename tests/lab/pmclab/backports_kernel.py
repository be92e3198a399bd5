# SPDX-License-Identifier: GPL-2.0-or-later
"""The newest kernel in Debian's backports, which is Debian 13's and needs its compiler."""

from pathlib import Path

from . import debian, host, packaged_kernel
from .debian import Archive

RELEASE = "trixie"
# All that kbuild runs, since this replaces the whole of /usr during a build.
TOOLS = ["gcc", "make", "bash", "dash", "coreutils", "diffutils", "findutils", "grep", "sed",
         "libc6-dev", "libdw-dev", "libssl-dev", "libxxhash-dev", "mawk"]


def fetch(folder: Path) -> None:
    host.say("fetching the kernel in Debian 13's backports, and its compiler")
    mirror = debian.mirror()
    backports = Archive("backports", [f"deb {mirror} {RELEASE}-backports main"])
    packaged_kernel.unpack(backports, "amd64", folder)

    tools = folder / "tools"
    tools.mkdir()
    release = Archive(RELEASE, [f"deb {mirror} {RELEASE} main"])
    release.unpack(release.with_dependencies(TOOLS), tools)
    (tools / "usr/bin/awk").symlink_to("mawk")


def tool_prefix(folder: Path) -> tuple[str, ...]:
    """Runs a command with Debian 13's /usr, in a mount namespace of its own."""
    script = 'mount --bind "$0" /usr && exec "$@"'
    return "unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder / "tools/usr")
