# SPDX-License-Identifier: GPL-2.0-or-later
"""own_sampler.py OUTPUT MODULE ARGUMENT...: runs a module, and writes its stacks as py-spy would.

It asks Python itself, on a timer. A signal waits for native code, so each stack is weighed by its time."""

import runpy
import signal
import sys
import time
from collections import Counter

STEP = 0.005
stacks = Counter()
last = time.process_time()


def take(_, frame):
    global last
    codes = []
    while frame:
        codes.append(frame.f_code)
        frame = frame.f_back
    text = ";".join(f"{code.co_name} ({code.co_filename})" for code in codes if code.co_filename != __file__)
    steps = int((time.process_time() - last) / STEP)
    stacks[text] += steps
    last += steps * STEP


output, *sys.argv = sys.argv[1:]
signal.signal(signal.SIGPROF, take)
signal.setitimer(signal.ITIMER_PROF, STEP, STEP)
try:
    runpy.run_module(sys.argv[0], run_name="__main__")
finally:
    signal.setitimer(signal.ITIMER_PROF, 0)
    with open(output, "w") as file:
        file.writelines(f"{text} {count}\n" for text, count in stacks.items())
