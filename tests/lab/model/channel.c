// SPDX-License-Identifier: GPL-2.0-or-later
// A byte stream between the guest's init and the host, over a socket that QEMU inherits.
//
// Time stands still in the guest while it waits for the host, so a waiting guest costs nothing and
// behaves the same however slow the host is.
#include "model.h"

#include "qemu/error-report.h"
#include "qemu/main-loop.h"
#include "sysemu/cpu-timers.h"
#include "sysemu/runstate.h"

#include <poll.h>

static bool waiting;  // Guarded by QEMU's global lock.

static int host_socket(void) {
  return lab_setting("LAB_CHANNEL");
}

static void resume(void* unused) {
  qemu_set_fd_handler(host_socket(), NULL, NULL, NULL);
  vm_start();
}

static void pause_until_readable(void* unused) {
  if (!waiting || !runstate_is_running()) {
    return;
  }
  vm_stop(RUN_STATE_PAUSED);
  // The CPUs ran on until they had all stopped, and may have found a request meanwhile.
  if (waiting) {
    waiting = false;
    qemu_set_fd_handler(host_socket(), resume, NULL, NULL);
  } else {
    vm_start();
  }
}

bool channel_wait(void) {
  if (icount_enabled()) {
    return true;  // One thread runs all CPUs and the clock, so a blocking read stops them.
  }
  struct pollfd socket = {.fd = host_socket(), .events = POLLIN};
  bool readable = poll(&socket, 1, 0) > 0;
  qemu_mutex_lock_iothread();
  if (!readable && !waiting) {
    aio_bh_schedule_oneshot(qemu_get_aio_context(), pause_until_readable, NULL);
  }
  waiting = !readable;
  qemu_mutex_unlock_iothread();
  return readable;
}

void channel_booted(void) {
  qemu_mutex_lock_iothread();
  vm_stop(RUN_STATE_PAUSED);
  qemu_mutex_unlock_iothread();
}

static void copy(CPUState* cpu, uint64_t address, void* bytes, size_t size, bool to_guest) {
  if (cpu_memory_rw_debug(cpu, address, bytes, size, to_guest) != 0) {
    error_report("the guest's channel buffer is not resident");
    _exit(EXIT_FAILURE);
  }
}

void channel_receive(CPUState* cpu, uint64_t address, size_t size) {
  g_autofree char* bytes = g_malloc(size);
  for (size_t done = 0; done < size;) {
    ssize_t got = read(host_socket(), bytes + done, size - done);
    if (got > 0) {
      done += got;
    } else if (got == 0 || errno != EINTR) {
      _exit(EXIT_SUCCESS);  // The host has finished with this guest.
    }
  }
  copy(cpu, address, bytes, size, true);
}

void channel_send(CPUState* cpu, uint64_t address, size_t size) {
  g_autofree char* bytes = g_malloc(size);
  copy(cpu, address, bytes, size, false);
  if (qemu_write_full(host_socket(), bytes, size) != size) {
    _exit(EXIT_SUCCESS);
  }
}
