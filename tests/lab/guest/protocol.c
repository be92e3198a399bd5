// SPDX-License-Identifier: GPL-2.0-or-later
#include "protocol.h"

#include "link.h"

#include <err.h>
#include <sys/mman.h>
#include <unistd.h>

struct Message* message_create(void) {
  // Shared, because the emulator's writes would not break copy-on-write after a fork.
  void* pages = mmap(NULL, sizeof(struct Message), PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE | MAP_LOCKED, -1, 0);
  if (pages == MAP_FAILED) {
    err(1, "mmap");
  }
  return pages;
}

void message_receive(struct Message* message) {
  link_wait();
  link_receive(&message->header, sizeof message->header);
  link_receive(message->payload, message->header.size);
  message->payload[message->header.size] = '\0';
}

void message_send(struct Message* message, enum Kind kind, size_t size, uint64_t value) {
  message->header = (struct Header){.kind = kind, .size = size, .value = value};
  link_send(message, sizeof message->header + size);
}

long message_forward(struct Message* message, enum Kind kind, int descriptor) {
  long size = read(descriptor, message->payload, MAX_PAYLOAD);
  if (size > 0) {
    message_send(message, kind, size, 0);
  }
  return size;
}
