// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/waiters.h"

#include <algorithm>
#include <bit>

#include "base/os/file.h"
#include "base/text/fields.h"

namespace pmc::waits {

std::uint32_t slots_for_this_machine() {
  constexpr std::uint64_t kLeastSlots = 1U << 16U;
  constexpr std::uint64_t kSlotsForEachThread = 8;
  const std::string load = os::read_line("/proc/loadavg");
  const std::uint64_t threads = text::number_in(std::string_view(load).substr(load.find('/') + 1));
  return std::bit_ceil(
      std::clamp<std::uint64_t>(threads * kSlotsForEachThread, kLeastSlots, PMCS_MAX_WAITERS));
}

pmcs_waiter copy_of(pmcs_waiter& slot) {
  const auto load = [](auto& field) { return std::atomic_ref(field).load(std::memory_order_acquire); };
  const __u64 since = load(slot.since);
  pmcs_waiter copy{load(slot.tid),   load(slot.pid),   since,
                   load(slot.ready), load(slot.ran),   0,
                   load(slot.cpu),   load(slot.flags), load(slot.ignored)};
  if (load(slot.since) != since) copy.since = 0;
  return copy;
}

std::optional<pmcs_waiter> find_waiter(pmcs_waiters table, std::uint32_t tid) {
  pmcs_waiter* slot = pmcs_waiter_find(&table, tid);
  return slot != nullptr ? std::optional(copy_of(*slot)) : std::nullopt;
}

}  // namespace pmc::waits
