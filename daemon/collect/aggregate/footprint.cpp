// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/aggregate/footprint.h"

namespace pmc::aggregate {
namespace {

/// What the allocator adds to a block.
constexpr std::size_t kBlockOverhead = 16;

template <typename Item>
std::size_t table_bytes(const std::vector<Item>& table) {
  return table.size() * sizeof(Item);
}

std::size_t name_bytes(const std::vector<Function>& functions) {
  std::size_t bytes = table_bytes(functions);
  for (const Function& function : functions) bytes += function.name.size() + kBlockOverhead;
  return bytes;
}

}  // namespace

std::size_t bytes_of(const Stack& stack) {
  return sizeof stack + kBlockOverhead + table_bytes(stack.frames);
}

std::size_t bytes_of(const Task& task) {
  // The counting thread holds one copy, and the window another.
  return 2 * (sizeof task + 2 * kBlockOverhead + task.cgroup.size() + task.container.size());
}

std::size_t flat_bytes_of(const Tally& tally) {
  const std::size_t of_counters = tally.rows.empty() ? 0 : table_bytes(tally.rows.front().counters);
  // Each location will have a frame, and at worst a function.
  return table_bytes(tally.window.counts) + table_bytes(tally.window.operations) +
         tally.locations.size() * (sizeof(CodeLocation) + sizeof(Frame) + sizeof(Function)) +
         tally.rows.size() * (sizeof(SampleRow) + of_counters);
}

std::size_t bytes_of(const Tally& tally) {
  std::size_t bytes = flat_bytes_of(tally);
  for (const Stack& stack : tally.window.stacks) bytes += bytes_of(stack);
  for (const Task& task : tally.window.tasks) bytes += bytes_of(task);
  return bytes;
}

std::size_t bytes_of(const Window& window) {
  std::size_t bytes = table_bytes(window.counts) + table_bytes(window.operations) +
                      table_bytes(window.frames) + table_bytes(window.late_frames) +
                      name_bytes(window.functions) + name_bytes(window.late_names);
  for (const Module& module : window.modules) {
    bytes += sizeof module + 4 * kBlockOverhead + module.identity.size() + module.name.size() +
             module.path.size() + module.unnamed_reason.size();
  }
  for (const Stack& stack : window.stacks) bytes += bytes_of(stack);
  for (const Task& task : window.tasks) bytes += bytes_of(task);
  return bytes;
}

}  // namespace pmc::aggregate
