// SPDX-License-Identifier: GPL-2.0-or-later
// The link through calls to the lab's own emulator, which need no driver.
#include "lab_calls.h"
#include "link.h"

#include <unistd.h>

void link_open(void) {
  lab_call(LAB_BOOTED, 0, 0);
}

void link_wait(void) {
  while (!lab_call(LAB_WAIT, 0, 0)) {
    usleep(1000);
  }
}

void link_receive(void* bytes, size_t size) {
  lab_call(LAB_RECEIVE, (uintptr_t)bytes, size);
}

void link_send(const void* bytes, size_t size) {
  lab_call(LAB_SEND, (uintptr_t)bytes, size);
}
