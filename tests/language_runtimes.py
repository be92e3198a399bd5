# SPDX-License-Identifier: GPL-2.0-or-later
"""The Pythons and JVMs that tests run: Debian's in the usual run, and conda-forge's in the thorough one."""

import shutil
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import pytest
from conda import from_conda_forge
from languages import PROGRAMS

DEBIAN = "debian"
CONDA_PYTHONS = [*(f"python=3.{minor}" for minor in range(9, 16)),
                 "python-freethreading=3.13", "python-freethreading=3.14"]
CONDA_JDKS = ["openjdk=11", "openjdk=21", "openjdk=25"]


def cases(others):
    return [DEBIAN, *(pytest.param(other, marks=pytest.mark.thorough) for other in others)]


class Python(namedtuple("Python", "program minor prefix is_free_threaded")):
    def method(self, name):
        """Before 3.11, code does not know its class."""
        return name if self.minor >= 11 else name.rpartition(".")[2]


def python_of(package, *more):
    prefix = Path(sys.base_prefix) if package == DEBIAN else from_conda_forge(package, *more)
    program = prefix / "bin/python3"
    minor = subprocess.check_output([program, "-c", "import sys; print(sys.version_info[1])"])
    return Python(program, int(minor), prefix, "freethreading" in package)


def embedding(python, folder):
    """The same Python as a shared library. Its environment must have PYTHONHOME."""
    libraries = [*python.prefix.glob(f"lib/libpython3.{python.minor}*.so.1.0"),
                 *python.prefix.glob(f"lib/*/libpython3.{python.minor}.so.1.0")]
    subprocess.run(["cc", "-o", folder / "host", PROGRAMS / "embed.c", libraries[0],
                    f"-Wl,-rpath,{libraries[0].parent}"], check=True)
    return folder / "host"


def jdk_of(package):
    """The folder of its programs."""
    if package == DEBIAN:
        return Path(shutil.which("javac")).resolve().parent
    return from_conda_forge(package) / "bin"
