# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs in versions that Debian lacks."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest


def from_conda_forge(*packages):
    """The folder in which packages like `go-nocgo=1.26` are installed, at their first use."""
    package = "+".join(packages)
    if not shutil.which("micromamba"):
        pytest.skip(f"needs micromamba, for {package}")
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pmcsample/conda"
    cache.mkdir(parents=True, exist_ok=True)
    folder = cache / package.replace("=", "-")
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            subprocess.run(["micromamba", "create", "-qy", "-p", folder, "--override-channels", "-c",
                            "conda-forge", *packages], check=True, timeout=600)
            (folder / "installed").touch()
    return folder
