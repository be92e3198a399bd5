// SPDX-License-Identifier: GPL-2.0-or-later
// The link through a virtio port, for a stock emulator.
#include "link.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

static const char kPort[] = "/dev/vport0p1";
static int port = -1;

// The driver adds the port, and then learns that the host is there, some time after it is loaded.
void link_open(void) {
  while ((port = open(kPort, O_RDWR | O_CLOEXEC)) < 0) {
    usleep(1000);
  }
}

void link_wait(void) {
  struct pollfd watched = {.fd = port, .events = POLLIN};
  while (poll(&watched, 1, -1) < 0 || !(watched.revents & POLLIN)) {
    usleep(1000);
  }
}

void link_receive(void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t got = read(port, (char*)bytes + done, size - done);
    if (got <= 0) {
      err(1, "cannot read %s", kPort);
    }
    done += got;
  }
}

void link_send(const void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t sent = write(port, (const char*)bytes + done, size - done);
    if (sent <= 0) {
      err(1, "cannot write %s", kPort);
    }
    done += sent;
  }
}
