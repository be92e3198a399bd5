// SPDX-License-Identifier: GPL-2.0-or-later
// What a stored window holds. Names are left to the dictionaries, and stand here as IDs.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "base/model/error.h"
#include "base/model/stored.h"
#include "base/model/trie.h"

namespace pmc::store {

/// An entry of a dictionary. None has the ID 0.
using Id = std::uint32_t;

/// Stored bytes are not what was written.
class Damaged : public Error {
 public:
  using Error::Error;
};

/// The reason of the gap that a damaged window leaves.
inline constexpr const char* kDamagedReason = "stored data is damaged";

/// Windows that lie further apart, or overlap by more, do not follow one another.
inline constexpr Nanos kWidestSeam = 200 * kMillisecond;

/// What tells a run from all others.
using RunIdentity = std::tuple<std::string, std::string, WallTime>;
inline RunIdentity identity_of(const Run& run) {
  return {run.host, run.boot_id, run.started};
}

/// Stands for a run whose description is damaged.
StoredRun lost_run(RunId id, WallTime started);
bool is_lost(const Run& run);

struct StoredFunction {
  Function function;    ///< Its `module` is an ID.
  bool folded = false;  ///< It stands for the rare functions of its module.
};

/// What a roll-up keeps apart, and totals are exact for.
struct GroupKey {
  Id event = 0;
  Id owner = 0;
  CpuState state;
  Id code = 0;  ///< In a Detail, a function. In a Summary, the result of module_code().
  auto operator<=>(const GroupKey&) const = default;
};

/// A series is the groups that differ only in their code.
inline bool in_one_series(const GroupKey& a, const GroupKey& b) {
  return a.event == b.event && a.owner == b.owner && a.state == b.state;
}

struct Group {
  GroupKey key;
  Amount amount;
};

inline Id module_code(Id module, bool named) {
  return module * 2 + (named ? 0 : 1);
}
inline Id module_of_code(Id code) {
  return code / 2;
}
inline bool code_is_named(Id code) {
  return code % 2 == 0;
}

struct EventStats {
  Id event = 0;
  Nanos active = 0;
  EventCounters counters;
};

/// Everything about a window but its samples.
struct WindowStats {
  Nanos duration = 0;
  std::uint64_t windows = 0;  ///< How many the sampler cut.
  std::uint64_t markers = 0;
  WindowCounters counters;
  std::vector<EventStats> events;
  std::vector<CpuTime> cpu_times;  ///< Sorted, one for each CPU.
  std::vector<Gap> gaps;
  std::vector<std::string> notes;
};

/// A window by module: enough for most questions about long ranges.
struct Summary {
  WindowStats stats;
  std::vector<Group> groups;  ///< Sorted by key, each key once.
};

/// One thread on one CPU.
struct ThreadCpu {
  std::uint32_t thread = 0;  ///< An index into the detail's threads.
  std::uint32_t cpu = 0;
  auto operator<=>(const ThreadCpu&) const = default;
};

/// An instruction that made a call.
struct Site {
  Id function = 0;           ///< 0 stands for rare callers that a roll-up folded away.
  std::uint64_t offset = 0;  ///< From the function's start.
  auto operator<=>(const Site&) const = default;
};

/// Stands for a row's own function, in a stack that goes on below that to the instruction that was sampled.
inline constexpr Site kChargedSite{0, 1};

/// The roots of the stacks' trie.
inline constexpr std::uint32_t kWholeRoot = 0;
inline constexpr std::uint32_t kTruncatedRoot = 1;
inline constexpr std::uint32_t kStackRoots = 2;

struct Stacks {
  std::vector<Site> sites;
  std::vector<TrieNode> nodes;  ///< Their frames index the sites. Empty if no sample has a stack.
};

/// A part of a group. As it is stored, its total may be off by up to half of a usual sample's weight.
struct Row {
  std::uint32_t group = 0;  ///< An index into the detail's groups.
  std::uint32_t thread_cpu = 0;
  std::uint32_t stack = kNoStack;
  std::uint64_t offset = 0;  ///< From the function's start.
  std::uint64_t samples = 0;
  std::uint64_t total = 0;
  double squares = 0;

  [[nodiscard]] Amount amount() const { return {samples, total, squares}; }
};

/// Most totals of that event's rows are multiples of `step`.
struct WeightStep {
  Id event = 0;
  std::uint64_t step = 0;
};

/// Of loads whose instruction a roll-up has dropped.
inline constexpr std::uint64_t kNoOffset = UINT64_MAX;

struct InstructionKey {
  GroupKey group;
  std::uint64_t offset = 0;  ///< From the function's start.
  auto operator<=>(const InstructionKey&) const = default;
};

/// A part of a rolled-up group. It is independent of the group's rows, so it has no stack.
struct StoredInstruction {
  InstructionKey key;
  Amount amount;
};

/// What tells branches or loads apart. They share the threads and CPUs of their window's rows.
struct OperationKey {
  GroupKey group;
  std::uint64_t offset = 0;  ///< From the function's start.
  Outcome outcome = Outcome::branch;
  Site target;             ///< Of a branch.
  std::uint64_t data = 0;  ///< Of a load.
  std::uint32_t thread_cpu = 0;
  bool timed = false;              ///< The loads have a latency.
  std::uint32_t stack = kNoStack;  ///< Of a load: its callers.
  auto operator<=>(const OperationKey&) const = default;
};

struct StoredOperation {
  OperationKey key;
  Amount amount;
  std::uint64_t latency = 0;  ///< The sum of the loads' cycles.
};

/// A window by function, and finer.
struct Detail {
  std::vector<Group> groups;           ///< Sorted by key, each key once.
  std::vector<Row> rows;               ///< Sorted by group and offset. None after a roll-up without stacks.
  std::vector<Thread> threads;         ///< Sorted.
  std::vector<ThreadCpu> thread_cpus;  ///< Sorted. None after a roll-up.
  Stacks stacks;
  std::vector<StoredOperation> operations;  ///< Sorted by key. After a roll-up, only loads.
  std::vector<WeightStep> steps;            ///< Of the events whose weights were rounded.
  /// Only after a roll-up: the hottest, sorted by key. Those of a group add up to no more than it has.
  std::vector<StoredInstruction> instructions;

  /// For a detail that was decoded to Depth::rows or further.
  [[nodiscard]] bool is_rolled_up() const { return thread_cpus.empty(); }
};

/// How much of a Detail to read. Each of the first three includes those before it.
enum class Depth : std::uint8_t {
  groups,
  rows,  ///< And a roll-up's instructions.
  stacks,
  stacks_or_groups,  ///< Only groups if no sample has a stack.
  operations,        ///< Rows and operations, and no stacks.
  all,
};

/// Adds `part` to `sum`.
void add_stats(WindowStats& sum, const WindowStats& part);
void add_summary(Summary& sum, const Summary& part);

/// Adds up the items of a sorted list that have equal keys.
template <typename Item>
void add_equal_neighbours(std::vector<Item>& items) {
  std::size_t kept = 0;
  for (const Item& item : items) {
    if (kept == 0 || items[kept - 1].key != item.key) {
      items[kept++] = item;
    } else {
      items[kept - 1].amount += item.amount;
      if constexpr (std::is_same_v<Item, StoredOperation>) items[kept - 1].latency += item.latency;
    }
  }
  items.resize(kept);
}

template <typename Item>
void sort_and_add_up(std::vector<Item>& items) {
  std::ranges::sort(items, {}, &Item::key);
  add_equal_neighbours(items);
}

}  // namespace pmc::store
