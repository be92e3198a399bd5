# SPDX-License-Identifier: GPL-2.0-or-later
"""split.py MODE SECONDS: spends 75% of its time under `Cart.heavy` and 25% under `Cart.light`."""

import asyncio
import os
import sys
import threading
import time
import zlib


def spin(rounds):
    total = 0
    for number in range(rounds):
        total += number * number  # the hot line
    return total


class Cart:
    def heavy(self):
        return spin(3 * self.rounds)

    def light(self):
        return spin(self.rounds)


def common(cart):
    # A round of one length could fall in step with the sampling clock.
    cart.rounds = 5000 + time.perf_counter_ns() % 10000
    cart.heavy()  # calls heavy
    cart.light()


def repeat(step):
    """For so much CPU time, with that of children, so that a busy machine gives as many samples."""
    end = sum(os.times()[:4]) + float(sys.argv[2])
    while sum(os.times()[:4]) < end:
        step()


def plain():
    repeat(lambda: common(Cart()))


def threads():
    workers = [threading.Thread(target=plain) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def producer():
    while True:
        yield common(Cart())


def generators():
    def relay():
        yield from producer()

    repeat(relay().__next__)


async def handler():
    await asyncio.sleep(0)
    for _ in range(10):
        common(Cart())


def coroutines():
    async def request():
        await handler()

    loop = asyncio.new_event_loop()
    repeat(lambda: loop.run_until_complete(request()))


def forked():
    """Each worker lives for a moment only."""
    def round_of_worker():
        child = os.fork()
        if child == 0:
            for _ in range(100):
                common(Cart())
            os._exit(0)
        os.waitpid(child, 0)

    repeat(round_of_worker)


def squeeze(data):
    return zlib.compress(data, 9)


def extension():
    """zlib lets go of the interpreter while it works."""
    data = bytes(number * number % 251 for number in range(1000)) + os.urandom(200000)
    repeat(lambda: squeeze(data))


def fetch(file):
    return os.read(file, 1 << 22)


def kernel():
    file = os.open("/dev/urandom", os.O_RDONLY)
    repeat(lambda: fetch(file))


def callback():
    """The C library's qsort calls back into Python."""
    import ctypes

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(first, second):
        common(Cart())
        return 0

    def sort():
        ctypes.CDLL(None).qsort((ctypes.c_int * 8)(), 8, 4, compare)

    repeat(sort)


def greenlets():
    import greenlet

    def inner():
        while True:
            common(Cart())
            main.switch()

    main = greenlet.getcurrent()
    repeat(greenlet.greenlet(inner).switch)


def dropped():
    """As a server's worker does. Its own user may then no longer trace it."""
    os.setuid(65534)
    plain()


globals()[sys.argv[1]]()
