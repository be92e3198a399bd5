# SPDX-License-Identifier: GPL-2.0-or-later
"""Raw streams whose contents the tests know by construction."""

import json

SECOND = 10**9
START = 1798070400  # 2026-12-24 00:00:00 UTC


def stream_of(windows=1, start=START, seconds=10, samples=10, window=None, **run):
    """Each window has `samples` samples of a millisecond. `window` and `run` replace fields."""
    length = seconds * SECOND
    lines = [{"type": "run", "format": "pmcsample-raw", "version": 1, "started": start * SECOND,
              "host": "made-up", "boot_id": "0", "source": "perf", "backend": "perf", **run}]
    for index in range(windows):
        lines.append({
            "type": "window", "samples": samples, "from": start * SECOND + index * length,
            "monotonic_from": index * length, "duration": length,
            "events": [{"name": "cpu-clock", "unit": "ns", "frequency": 1000, "active": length}],
            "modules": [{"kind": "file", "identity": "build-id:01", "name": "made-up"}],
            "functions": [{"module": 0, "start": 4096, "size": 64, "name": "work", "named": True}],
            "frames": [{"function": 0, "offset": 4100}],
            "tasks": [{"pid": 7, "tid": 7, "process": "made-up"}], **(window or {})})
        lines += [{"type": "sample", "time": index * length + (number + 1) * length // samples,
                   "weight": 10**6, "event": 0, "task": 0, "frame": 0} for number in range(samples)]
    return "".join(json.dumps(line) + "\n" for line in [*lines, {"type": "end"}])
