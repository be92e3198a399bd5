// SPDX-License-Identifier: GPL-2.0-or-later
// The byte stream between init and the host. Each kind of machine has its own link_*.c.
#pragma once

#include <stddef.h>

// Call it once the system is ready. It may be the point at which the machine is saved.
void link_open(void);
// Comes before each request.
void link_wait(void);
// Both move all the bytes, which must be resident, or end the guest.
void link_receive(void* bytes, size_t size);
void link_send(const void* bytes, size_t size);
