# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs programs on the host, keeping standard output for the guest."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from .errors import LabError

JOBS = os.environ.get("JOBS") or str(len(os.sched_getaffinity(0)))


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Returns the command's output; its messages are shown only if it fails."""
    words = [str(word) for word in command]
    # Debian's tools, whatever else is on the PATH, and no part in a calling make's job control.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    environment.update(PATH="/usr/bin:/bin:/usr/sbin:/sbin", LC_ALL="C")
    try:
        done = subprocess.run(words, cwd=cwd, env=environment, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, errors="replace")
    except FileNotFoundError as error:
        raise LabError(f"{words[0]} is missing: run scripts/install-packages build lab") from error
    if done.returncode != 0:
        last_lines = done.stdout.splitlines()[-40:] + done.stderr.splitlines()[-60:]
        raise LabError("\n".join([f"{shlex.join(words)} failed:", *(line[:500] for line in last_lines)]))
    return done.stdout
