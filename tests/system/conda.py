# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs in versions that Debian lacks."""

import fcntl
import os
import shutil
from pathlib import Path

import pytest
from product import run


def from_conda_forge(package):
    """The folder in which a package like `go-nocgo=1.26` is installed, at its first use."""
    if not shutil.which("micromamba"):
        pytest.skip(f"needs micromamba, for {package}")
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pmcsample/conda"
    cache.mkdir(parents=True, exist_ok=True)
    folder = cache / package.replace("=", "-")
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            run("micromamba", "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge",
                package, timeout=600)
            (folder / "installed").touch()
    return folder
