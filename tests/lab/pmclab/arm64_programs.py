# SPDX-License-Identifier: GPL-2.0-or-later
"""Cross-builds pmcd and pmcctl."""

from pathlib import Path

from . import arm64_sysroot, cache, host
from .paths import BUILD, ROOT
from .toolchain import ARM64


def build() -> Path:
    """Brings them up to date, and returns their folder."""
    sysroot = arm64_sysroot.folder()
    output = BUILD / "lab" / sysroot.name
    # CMake runs pkg-config again whenever it reconfigures, which a build may do.
    environment = ["env", f"PKG_CONFIG_SYSROOT_DIR={sysroot}",
                   f"PKG_CONFIG_LIBDIR={sysroot}/usr/lib/{arm64_sysroot.TRIPLET}/pkgconfig:"
                   f"{sysroot}/usr/share/pkgconfig"]
    settings = {
        "BUILD_TYPE": "Quick", "SYSTEM_NAME": "Linux", "SYSTEM_PROCESSOR": "aarch64", "SYSROOT": sysroot,
        "C_COMPILER": ARM64.gcc, "CXX_COMPILER": ARM64.gxx,
        "LIBRARY_ARCHITECTURE": arm64_sysroot.TRIPLET, "COMPILE_WARNING_AS_ERROR": "ON", "SKIP_RPATH": "ON",
        "FIND_ROOT_PATH_MODE_PROGRAM": "NEVER", "FIND_ROOT_PATH_MODE_LIBRARY": "ONLY",
        "FIND_ROOT_PATH_MODE_INCLUDE": "ONLY",
        "EXE_LINKER_FLAGS": " ".join(f"-Wl,-rpath-link,{path}" for path in arm64_sysroot.library_folders()),
    }
    with cache.locked(output):
        if not (output / "build.ninja").exists():
            host.say("building pmcd and pmcctl for arm64, which takes some minutes the first time")
            host.run(*environment, "cmake", "-S", ROOT / "daemon", "-B", output, "-G", "Ninja",
                     *(f"-DCMAKE_{name}={value}" for name, value in settings.items()))
        host.run(*environment, "ninja", "-j", host.JOBS, "-C", output, "programs")
    return output / "bin"
