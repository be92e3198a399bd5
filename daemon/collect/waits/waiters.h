// SPDX-License-Identifier: GPL-2.0-or-later
// The table of threads that a scheduler's hook keeps, as the daemon sees it.
#pragma once

#include <pmcsample/waits.h>

#include <atomic>
#include <optional>
#include <span>
#include <vector>

// As <pmcsample/wait_step.h> asks for.
struct pmcs_waiters {
  std::span<pmcs_waiter> slots;
};

inline pmcs_waiter* pmcs_waiter_at(pmcs_waiters* table, __u32 hash) {
  return &table->slots[hash & (table->slots.size() - 1)];
}

inline bool pmcs_waiter_take(pmcs_waiter* waiter, __u32 tid) {
  waiter->tid = tid;
  return true;
}

inline void pmcs_waiter_set_since(pmcs_waiter* waiter, __u64 since) {
  waiter->since = since;
}

inline void pmcs_waiter_free(pmcs_waiter* waiter) {
  waiter->tid = 0;
}

#include <pmcsample/wait_step.h>

namespace pmc::waits {

/// How many slots this machine's threads need, with room to grow.
std::uint32_t slots_for_this_machine();

/// A copy of a slot that the kernel may be writing to. Its `since` is 0 unless the rest is of that wait.
pmcs_waiter copy_of(pmcs_waiter& slot);

/// The same by thread; nothing if it has no slot.
std::optional<pmcs_waiter> find_waiter(pmcs_waiters table, std::uint32_t tid);

}  // namespace pmc::waits
