// SPDX-License-Identifier: GPL-2.0-or-later
// Settings of the C library's allocator.
#pragma once

#include <malloc.h>

namespace pmc::os {

/// Has large buffers go back to the system as they are freed, and all threads reuse one another's small ones.
/// By default each thread keeps the most that it ever held. Call it before any thread starts.
inline void keep_heap_small() {
  constexpr int kLargeBuffer = 128 * 1024;
  mallopt(M_MMAP_THRESHOLD, kLargeBuffer);
  mallopt(M_ARENA_MAX, 1);
}

/// Has freed buffers of a few MiB reused, for a program that trims its heap when it pauses. Fresh pages cost
/// more than most work that is done in them.
inline void reuse_heap() {
  constexpr int kLargeBuffer = 2 * 1024 * 1024;
  mallopt(M_MMAP_THRESHOLD, kLargeBuffer);
  mallopt(M_TRIM_THRESHOLD, 2 * kLargeBuffer);
}

/// Gives the pages of the small blocks that have been freed back to the system.
inline void trim_heap() {
  malloc_trim(0);
}

}  // namespace pmc::os
