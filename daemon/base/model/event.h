// SPDX-License-Identifier: GPL-2.0-or-later
// An event, resolved for this machine and ready for a source to program.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/model/basics.h"

namespace pmc {

/// How one type of core counts an event.
struct Encoding {
  std::uint8_t core_type = 0;  ///< 0 for main or P-cores, 1 for E-cores, 2 for low-power E-cores.
  std::vector<unsigned> cpus;  ///< The CPUs of that type; empty for all.

  // For the `msr` backend.
  std::uint64_t select = 0;            ///< Event, unit mask, edge, invert and counter mask.
  std::uint32_t general_counters = 0;  ///< The general counters that can count it, a bit each.
  int fixed_counter = -1;              ///< The fixed counter that can, if any.
  bool paired = false;                 ///< Takes an even counter and the next one (AMD).

  // For perf_event_open and the `kernel` backend.
  std::uint32_t perf_type = 0;
  std::uint64_t perf_config = 0;
  std::uint64_t perf_config1 = 0;
  std::uint64_t perf_config2 = 0;

  /// How samples get the very instruction. IBS takes no counter, and can only follow a whole CPU.
  enum class Precision : std::uint8_t { none, pebs, ibs };
  Precision precision = Precision::none;
  std::uint64_t leader_config = 0;  ///< An event of the same type that must count beside it, or 0.
};

/// The `group` of an event that never rotates out.
inline constexpr std::uint32_t kEveryGroup = UINT32_MAX;

struct Event {
  std::string name;     ///< The portable name if it has one, with `:u` or `:k` if asked for.
  std::string meaning;  ///< What it really counts on this CPU.
  Unit unit = Unit::count;
  bool software = false;  ///< The kernel counts it, so it needs no counter.
  bool of_waits = false;  ///< It is time off a CPU. The scheduler tells of that, so it has no encoding.
  bool user = true;
  bool kernel = true;
  bool sampled = true;             ///< If not, its value only rides along in other events' samples.
  bool branches = false;           ///< Samples carry the last branches.
  std::uint64_t period = 0;        ///< Events for each sample, or 0 to follow `frequency`.
  std::uint32_t frequency = 0;     ///< Samples a second on a busy CPU.
  bool default_frequency = false;  ///< Nobody asked for that frequency, so it may be lowered.
  bool spare_counter = false;      ///< A second counter could count it, and displace no other event.
  std::uint32_t group = kEveryGroup;
  std::vector<Encoding> encodings;  ///< One for each core type that has the event.

  [[nodiscard]] Encoding::Precision precision() const {
    return encodings.empty() ? Encoding::Precision::none : encodings.front().precision;
  }
  [[nodiscard]] bool precise() const { return precision() != Encoding::Precision::none; }
};

/// An event that was asked for and cannot be had.
struct MissingEvent {
  std::string name;
  std::string reason;
};

}  // namespace pmc
