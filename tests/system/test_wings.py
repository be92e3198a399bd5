# SPDX-License-Identifier: GPL-2.0-or-later
"""The build shows each wing of daemon/ the headers of the wings that it may use, and no others."""
import json
import re
import shlex
import subprocess
from pathlib import Path

DAEMON = Path(__file__).resolve().parents[2] / "daemon"
USES = {
    "base": set(),
    "events": set(),
    "code": set(),
    "store": set(),
    "collect": {"events", "code", "store"},
    "query": {"events", "code", "store"},
    "present": {"query", "code"},
    "web": {"query", "present", "store"},
}
PROGRAMS = {"pmcd", "pmcctl", "symbolizer"}


def test_each_wing_sees_only_what_it_may_use(tmp_path):
    assert {folder.name for folder in DAEMON.iterdir() if folder.is_dir()} == USES.keys() | PROGRAMS
    subprocess.run(["cmake", "-S", DAEMON, "-B", tmp_path, "-G", "Ninja"], check=True, capture_output=True)
    seen = {}
    for entry in json.loads((tmp_path / "compile_commands.json").read_text()):
        target = re.search(r"CMakeFiles/pmc_(\w+)\.", entry["command"])
        if target and target[1] in USES:
            words = shlex.split(entry["command"].replace("-isystem ", "-I"))
            paths = [Path(word[2:]) for word in words if word.startswith("-I")]
            seen.setdefault(target[1], set()).update(
                wing for wing in USES.keys() | PROGRAMS for path in paths if (path / wing).is_dir())
    assert seen == {wing: uses | {"base", wing} for wing, uses in USES.items()}


def test_no_include_goes_round_the_include_path():
    sources = [*DAEMON.rglob("*.h"), *DAEMON.rglob("*.cpp")]
    assert sources
    assert [path for path in sources if re.search(r'#include ["<](/|[^">]*\.\./)', path.read_text())] == []
