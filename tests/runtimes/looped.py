# SPDX-License-Identifier: GPL-2.0-or-later
"""looped.py readable|unmapped: spins in a frame that is its own caller, in Python 3.11."""

import ctypes
import os
import sys
import time


def word_at(address):
    return ctypes.c_uint64.from_address(address)


def spin():
    frame = word_at(id(sys._getframe()) + 24).value
    word_at(frame + 48).value = frame
    if sys.argv[1] == "unmapped":
        word_at(id(spin.__code__) + 128).value = 4096
    end = time.process_time() + 0.8
    while time.process_time() < end:
        pass
    os._exit(0)


spin()
