// SPDX-License-Identifier: GPL-2.0-or-later
// A window: everything that was counted in one stretch of time, complete in itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/model/counters.h"
#include "base/model/event.h"
#include "base/model/frame.h"
#include "base/model/operation.h"

namespace pmc {

/// How the windows between one start and its stop were sampled.
struct Run {
  WallTime started = 0;
  std::string host;
  std::string boot_id;
  std::string kernel;   ///< Its release.
  std::string cpu;      ///< The model's name.
  std::string source;   ///< "kmod" or "perf".
  std::string backend;  ///< "msr", "kernel" or "timer" on the module; "perf" on the perf source.
  std::string reason;   ///< Why those two, and the command that unlocks better ones.
  std::string scope;    ///< What was sampled, in words: "the whole machine", "pid 42".
  std::vector<MissingEvent> missing;
  std::vector<std::string> notes;  ///< What else a reader of the figures must know.
  bool sees_interrupts = false;    ///< Samples tell interrupt contexts and kInterruptsOff.
  bool sees_preemption = false;    ///< Samples tell kPreemptionOff.
  bool sees_branches = false;      ///< Windows hold operations that are branches.
  bool sees_loads = false;         ///< Windows hold operations that are loads.
};

/// How an event was sampled.
struct EventKind {
  std::string name;
  std::string meaning;
  Unit unit = Unit::count;
  std::uint64_t period = 0;  ///< As configured: a period, or else a frequency.
  std::uint32_t frequency = 0;
  bool precise = false;  ///< Samples name the very instruction, with no skid.
  auto operator<=>(const EventKind&) const = default;
};

/// One event in one window.
struct EventSpan {
  EventKind kind;
  Nanos active = 0;  ///< The wall time for which it was counting.
  EventCounters counters;
  bool operator==(const EventSpan&) const = default;
};

/// The callers of a sampled instruction, innermost first.
struct Stack {
  std::vector<std::uint32_t> frames;  ///< Indices into the window's frames.
  bool truncated = false;
  bool operator==(const Stack&) const = default;
};

/// The `stack` of a count that was sampled without one.
inline constexpr std::uint32_t kNoStack = UINT32_MAX;

/// What tells one count from another. The indices are into the window's tables.
struct CountKey {
  std::uint32_t task = 0;
  std::uint32_t frame = 0;
  std::uint32_t stack = kNoStack;
  std::uint32_t cpu = 0;
  std::uint16_t event = 0;
  Mode mode = Mode::user;
  Context context = Context::unknown;
  std::uint8_t flags = 0;
  bool operator==(const CountKey&) const = default;
};

struct Count {
  CountKey key;
  std::uint64_t samples = 0;
  std::uint64_t total = 0;  ///< The sum of their weights.
  double squares = 0;       ///< The sum of the weights' squares; 0 takes the weights as equal.
  bool operator==(const Count&) const = default;
};

/// Branches or loads that are alike. A load has its sample's weight, and a sample's branches share it.
struct Operation {
  Count
      count;  ///< Its frame is the instruction's, only loads have a stack, and its `samples` are operations.
  Outcome outcome = Outcome::branch;
  std::uint32_t target = 0;   ///< Of a branch: an index into the window's frames.
  std::uint64_t data = 0;     ///< Of a load: its address in the process; 0 if unknown or the kernel's.
  std::uint64_t latency = 0;  ///< Of loads: the sum of their cycles.
  bool operator==(const Operation&) const = default;
};

/// Where one CPU's time went, by the kernel's own accounting.
struct CpuTime {
  std::uint32_t cpu = 0;
  Nanos user = 0;
  Nanos kernel = 0;
  Nanos idle = 0;
  bool operator==(const CpuTime&) const = default;
};

struct Marker {
  WallTime time = 0;
  std::string name;
  std::variant<std::monostate, std::int64_t, std::string> value;
  std::uint32_t pid = 0;
  std::uint32_t uid = 0;
  bool trusted = false;  ///< From root or the store's owner: it cut a window and can name a range.
  bool operator==(const Marker&) const = default;
};

/// A stretch of a run in which nothing was sampled.
struct Gap {
  WallTime from = 0;
  Nanos duration = 0;
  std::string reason;
  bool operator==(const Gap&) const = default;
};

/// Tables may hold equal entries twice, and counts equal keys: readers add them up.
struct Window {
  WallTime from = 0;         ///< By the wall clock, which may step either way between windows.
  Nanos monotonic_from = 0;  ///< Never steps within one boot.
  Nanos duration = 0;        ///< On the monotonic clock.
  std::vector<EventSpan> events;
  std::vector<Module> modules;
  std::vector<Function> functions;
  std::vector<Frame> frames;
  std::vector<Stack> stacks;
  std::vector<Task> tasks;
  std::vector<Count> counts;
  std::vector<Operation> operations;
  std::vector<CpuTime> cpu_times;
  std::vector<Marker> markers;
  WindowCounters counters;
  std::vector<Gap> gaps;
  /// Names that have come for generated code since earlier windows held it: each is for the
  /// function of that module, start and size that was not `named`.
  std::vector<Function> late_names;
  /// The frames of code that earlier windows held in pending modules.
  std::vector<LateFrame> late_frames;
  std::vector<std::string> notes;  ///< What a reader of these samples must know.
  bool operator==(const Window&) const = default;
};

inline const Module& module_of_frame(const Window& window, std::uint32_t frame) {
  return window.modules.at(window.functions.at(window.frames.at(frame).function).module);
}

/// The place in its stack of the frame that a count is charged to, unless that is its own.
std::optional<std::size_t> charged_caller(const Window& window, const CountKey& key);
/// That frame, or its own.
std::uint32_t charged_frame(const Window& window, const CountKey& key);

/// Adds those that are new, up to a handful in all.
void add_notes(std::vector<std::string>& notes, const std::vector<std::string>& more);

/// Adds `part` to the entry of its CPU. `times` are sorted by CPU.
void add_cpu_time(std::vector<CpuTime>& times, const CpuTime& part);

/// Extends `whole` by the window that the same sampler cut after it.
void merge(Window& whole, Window piece);

}  // namespace pmc
