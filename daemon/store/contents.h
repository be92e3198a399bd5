// SPDX-License-Identifier: GPL-2.0-or-later
// What a stored window holds. Names are left to the dictionaries, and stand here as IDs.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "base/model/error.h"
#include "base/model/window.h"

namespace pmc::store {

/// Counts a store's runs from 1.
using RunId = std::int64_t;
/// Counts a store's windows from 1, in the order they were written, whatever the clock did.
using WindowId = std::int64_t;
/// An entry of a dictionary. None has the ID 0.
using Id = std::uint32_t;

/// Stored bytes are not what was written.
class Damaged : public Error {
 public:
  using Error::Error;
};

/// How far a window has been rolled up. Stored by number.
enum class Level : std::uint8_t { window = 0, minute = 1, hour = 2 };

/// Some samples and their weights. Events that were counted but not sampled add to `total` alone.
struct Amount {
  std::uint64_t samples = 0;
  std::uint64_t total = 0;
  double squares = 0;  ///< The sum of the weights' squares: the variance of `total`.

  Amount& operator+=(const Amount& other) {
    samples += other.samples;
    total += other.total;
    squares += other.squares;
    return *this;
  }
};

/// What the CPU was in the middle of.
struct CpuState {
  Mode mode = Mode::user;
  Context context = Context::unknown;
  std::uint8_t flags = 0;
  auto operator<=>(const CpuState&) const = default;
};

/// What a roll-up keeps apart, and totals are exact for.
struct GroupKey {
  Id event = 0;
  Id owner = 0;
  CpuState state;
  Id code = 0;  ///< In a Detail, a function. In a Summary, the result of module_code().
  auto operator<=>(const GroupKey&) const = default;
};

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

struct EventLedger {
  Id event = 0;
  Nanos active = 0;
  EventCounters counters;
};

/// Everything about a window but its samples.
struct Ledger {
  Nanos duration = 0;
  std::uint64_t windows = 0;  ///< How many the sampler cut.
  std::uint64_t markers = 0;
  WindowCounters counters;
  std::vector<EventLedger> events;
  std::vector<CpuTime> cpu_times;  ///< Sorted, one for each CPU.
  std::vector<Gap> gaps;
};

/// A window by module: enough for most questions about long ranges.
struct Summary {
  Ledger ledger;
  std::vector<Group> groups;  ///< Sorted by key, each key once.
};

struct Thread {
  Id owner = 0;
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::string name;
  auto operator<=>(const Thread&) const = default;
};

/// One thread on one CPU.
struct Lane {
  std::uint32_t thread = 0;  ///< An index into the detail's threads.
  std::uint32_t cpu = 0;
  auto operator<=>(const Lane&) const = default;
};

/// An instruction that made a call.
struct Site {
  Id function = 0;           ///< 0 stands for rare callers that a roll-up folded away.
  std::uint64_t offset = 0;  ///< From the function's start.
  auto operator<=>(const Site&) const = default;
};

/// Stacks form a tree, and a stack is its innermost node. A parent comes before its children.
struct StackNode {
  std::uint32_t parent = 0;
  std::uint32_t site = 0;  ///< An index into the sites.
};

/// The tree's first two nodes are its roots. They have no parent and no site.
inline constexpr std::uint32_t kWholeRoot = 0;
inline constexpr std::uint32_t kTruncatedRoot = 1;
inline constexpr std::uint32_t kStackRoots = 2;

struct Stacks {
  std::vector<Site> sites;
  std::vector<StackNode> nodes;  ///< Empty if no sample has a stack.
};

/// A part of a group. Its total is off by less than a quarter of the group's mean weight.
struct Row {
  std::uint32_t group = 0;  ///< An index into the detail's groups.
  std::uint32_t lane = 0;
  std::uint32_t stack = kNoStack;
  std::uint64_t offset = 0;  ///< From the function's start.
  std::uint64_t samples = 0;
  std::uint64_t total = 0;
};

/// What tells branches or loads apart. They share the threads and lanes of their window's rows.
struct OperationKey {
  GroupKey group;
  std::uint64_t offset = 0;  ///< From the function's start.
  Outcome outcome = Outcome::branch;
  Site target;             ///< Of a branch.
  std::uint64_t data = 0;  ///< Of a load.
  std::uint32_t lane = 0;
  bool timed = false;  ///< The loads have a latency.
  auto operator<=>(const OperationKey&) const = default;
};

struct StoredOperation {
  OperationKey key;
  Amount amount;
  std::uint64_t latency = 0;  ///< The sum of the loads' cycles.
};

/// A window by function, and finer.
struct Detail {
  std::vector<Group> groups;    ///< Sorted by key, each key once.
  std::vector<Row> rows;        ///< Sorted by group and offset. None after a roll-up without stacks.
  std::vector<Thread> threads;  ///< Sorted.
  std::vector<Lane> lanes;      ///< Sorted. None after a roll-up, whose rows have no lane or offset.
  Stacks stacks;
  std::vector<StoredOperation> operations;  ///< Sorted by key. None after a roll-up.
};

/// Adds `part` to `sum`.
void add_ledger(Ledger& sum, const Ledger& part);
void add_summary(Summary& sum, const Summary& part);

/// Sorts groups, and adds up those with equal keys.
void coalesce_groups(std::vector<Group>& groups);

}  // namespace pmc::store
