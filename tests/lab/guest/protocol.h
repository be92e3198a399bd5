// SPDX-License-Identifier: GPL-2.0-or-later
// The messages between init and pmclab/channel.py: a Header, then `size` bytes.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MAX_PAYLOAD = 1 << 18 };

enum Kind {
  // From the host. Each is answered with DONE or FAILED.
  CREATE = 1,  // An empty file: its path, and its mode in `value`.
  APPEND,      // Bytes for the file last created.
  SET_CLOCK,   // Seconds since 1970 in `value`.
  RUN,         // Arguments, each ended by NUL, and the user's ID in `value`.
  // From the guest.
  DONE,    // After RUN, `value` is the exit status.
  FAILED,  // errno in `value`.
  STANDARD_OUTPUT,
  STANDARD_ERROR,
  KERNEL_LOG,  // One record of /dev/kmsg.
};

struct Header {
  uint32_t kind;
  uint32_t size;
  uint64_t value;
};

struct Message {
  struct Header header;
  char payload[MAX_PAYLOAD + 1];
};

// The one buffer for both directions, whose pages the emulator can always reach.
struct Message* message_create(void);
void message_receive(struct Message* message);
void message_send(struct Message* message, enum Kind kind, size_t size, uint64_t value);

// Sends what one read of a non-blocking descriptor gives, and returns that read's result.
long message_forward(struct Message* message, enum Kind kind, int descriptor);
