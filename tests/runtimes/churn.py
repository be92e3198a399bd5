# SPDX-License-Identifier: GPL-2.0-or-later
"""churn.py SECONDS: makes, runs and frees functions that differ only in their names, as fast as it can.

It prints each one's number, the address of its code, and when it began and ended."""

import gc
import sys
import time

SOURCE = """
def made_{0:06}(rounds):
    total = 0
    for number in range(rounds):
        total += number
"""

end = time.monotonic() + float(sys.argv[1])
runs = []
while time.monotonic() < end:
    number = len(runs)
    names = {}
    exec(compile(SOURCE.format(number), f"made_{number:06}.py", "exec"), names)
    function = names.pop(f"made_{number:06}")
    began = time.monotonic_ns()
    function(30000)
    while number % 40 == 0 and time.monotonic_ns() < began + 1.2e8:  # A few last long enough to be named.
        function(30000)
    runs.append((number, id(function.__code__), began, time.monotonic_ns()))
    del function
    gc.collect(0)  # A free-threaded build frees code only then.
for run in runs:
    print(*run)
