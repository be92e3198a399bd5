// SPDX-License-Identifier: GPL-2.0-or-later
// From the events that a user typed to those that a source programs.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/model/event.h"

namespace pmc::events {

inline constexpr std::uint32_t kDefaultFrequency = 997;
/// For top-down's cycles, whose samples are shared out among the turns, and are in every one of its ratios.
inline constexpr std::uint32_t kTopdownCyclesFrequency = 2999;
inline constexpr std::size_t kMostEvents = 64;
inline constexpr std::size_t kCoreTypes = 4;

enum class Purpose : std::uint8_t {
  sample,  ///< Every event is sampled; those that do not fit together rotate.
  count,   ///< No event is sampled.
  trace,   ///< One group: the first event is sampled, and the others ride along.
};

struct Request {
  std::vector<std::string> events;  ///< The `-e` words as typed; none means `overview`.
  std::uint64_t period = 0;         ///< For events that name none; 0 to follow `frequency`.
  std::uint32_t frequency = 0;      ///< 0 for the default, or less if the kernel allows less.
  bool strict = false;              ///< A missing event is an error.
  Purpose purpose = Purpose::sample;
  bool branches = false;     ///< Samples carry the last branches; it is an error if none can.
  bool try_overflow = true;  ///< With `perf`, counters are sampled only if a trial overflow arrives.
};

/// What programs the counters: perf_event_open, or one of the module's backends.
enum class Driver : std::uint8_t { perf, msr, kernel, timer };

/// The counters of one type of core that may be used, a bit each.
struct Counters {
  std::uint32_t general = 0;
  std::uint32_t fixed = 0;
};

struct Capacity {
  Driver driver = Driver::perf;
  /// For `msr`, indexed like Encoding::core_type: 0 main or P-cores, 1 E-cores, 2 low-power E-cores.
  /// What the other drivers can do is found by trying.
  std::array<Counters, kCoreTypes> cores{};
};

struct Plan {
  std::vector<Event> events;  ///< In the order asked for; never empty.
  std::uint32_t groups = 1;   ///< With 1 nothing rotates, and every event is in kEveryGroup.
  std::vector<MissingEvent> missing;
  std::vector<std::string> notes;  ///< What else a reader of the figures must know.
};

/// Throws UsageError for what no machine could do, such as a mistyped name, and Error if no event
/// is left, or one is missing under `strict`. With `perf` and `kernel` it opens events for a moment,
/// so call it while no `msr` session holds the counters.
Plan plan(const Request& request, const Capacity& capacity);

class Probe;
class Processor;

/// The same, for any machine.
Plan plan(const Request& request, Driver driver, const Processor& processor, Probe& probe);

/// One line for each distinct reason: "cannot count a, b and c: REASON".
std::vector<std::string> describe_missing(const std::vector<MissingEvent>& missing);

struct Needs {
  bool hardware = false;       ///< Some event takes a counter.
  bool software = false;       ///< Some event was named that only perf_event_open offers: not cpu-clock.
  bool clock = false;          ///< cpu-clock was named: perf_event_open or the `timer` backend.
  bool waits = false;          ///< off-cpu was named, which every driver offers.
  bool kernel_driver = false;  ///< Branch records or a precise event: not the `msr` backend.
  bool load_latency = false;   ///< mem-loads was named, which only perf_event_open offers on every CPU.
  bool topdown = false;        ///< It takes precise loads if the driver has them.
};

/// Only parses, and throws UsageError as plan() does. The preset `all` counts as hardware alone: it
/// leaves out what a driver lacks.
Needs needs(const Request& request);

}  // namespace pmc::events
