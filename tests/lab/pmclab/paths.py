# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the lab's sources and products are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
MODEL = ROOT / "tests/lab/model"
GUEST = ROOT / "tests/lab/guest"
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pmcsample-lab"
