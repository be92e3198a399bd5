# SPDX-License-Identifier: GPL-2.0-or-later
"""Sleeps briefly and often, beside a thread that never gets its lock. Prints how long that took."""

import _thread
import sys
import time


def stuck(lock):
    lock.acquire()


def naps():
    began = time.monotonic_ns() - time.thread_time_ns()
    for _ in range(500):
        time.sleep(0.001)
    return time.monotonic_ns() - time.thread_time_ns() - began


def main():
    lock = _thread.allocate_lock()
    lock.acquire()
    _thread.start_new_thread(stuck, (lock,))
    time.sleep(1)
    print(naps(), flush=True)
    sys.stdin.read()


main()
