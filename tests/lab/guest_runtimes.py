# SPDX-License-Identifier: GPL-2.0-or-later
"""Puts a Python or a JVM into a guest."""

import re
import shutil
import subprocess
from pathlib import Path

from language_runtimes import jdk_of, python_of
from languages import PROGRAMS, compile_java

LIBRT = Path("/lib/x86_64-linux-gnu/librt.so.1")
JVM_FLAGS = "-Xmx64m -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints -Xbatch"


def install_python(guest, package):
    """Returns its command."""
    python = python_of(package)
    guest.put(python.program.resolve(), "/opt/bin/python3")
    (encodings,) = {path.resolve() for path in python.prefix.glob(f"lib/python3.{python.minor}*/encodings")}
    for module in encodings.glob("*.py"):
        if re.fullmatch(r"__init__|aliases|utf_8|latin_1|ascii|_.*", module.stem):
            guest.put(module, f"/opt/lib/{encodings.parent.name}/encodings/{module.name}")
    for name in ("codecs", "io", "abc"):
        guest.put(encodings.parent / f"{name}.py", f"/opt/lib/{encodings.parent.name}/{name}.py")
    guest.put(PROGRAMS, "/app")
    return "env PYTHONHOME=/opt /opt/bin/python3 -S"


def install_java(guest, package, folder):
    home = (jdk_of(package) / "java").resolve().parents[1]
    if (home / "jmods").exists():
        subprocess.run([home / "bin/jlink", "--add-modules", "java.base", "--output", folder / "jre"],
                       check=True)
    else:
        shutil.copytree(home, folder / "jre",
                        ignore=shutil.ignore_patterns("*.zip", "*.jsa", "ct.sym", "libawt*"))
    for part in ("bin/java", "lib"):
        guest.put(folder / "jre" / part, f"/opt/jre/{part}")
    guest.put(LIBRT, str(LIBRT))  # Without it, JDK 11 has no monotonic clock.
    guest.put(compile_java(folder / "classes"), "/app")
    return f"/opt/jre/bin/java {JVM_FLAGS} -cp /app"
