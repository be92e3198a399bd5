// SPDX-License-Identifier: GPL-2.0-or-later
// The syntax of `-e`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "events/libpfm.h"
#include "events/names.h"
#include "events/processor.h"
#include "events/topdown/family.h"

namespace pmc::events {

/// One of perf's cache events that has no portable name, for the kernel to encode.
struct CacheCode {
  std::uint64_t config = 0;
};

/// The place of the events that the preset `topdown` picks for the machine.
struct TopdownEvents {};

/// One of those.
struct TermCode {
  const topdown::Family* family = nullptr;
  std::uint64_t config = 0;
  std::string_view meaning;
};

/// One event as it was asked for, whether or not this machine has it.
struct Spec {
  std::string name;  ///< Without `:u`, `:k` or `:p`.
  std::variant<const PortableEvent*, RawCode, CacheCode, ModelEvent, TopdownEvents, TermCode> what;
  std::string pmu;  ///< Such as "cpu_atom", to count on those cores alone.
  bool user = true;
  bool kernel = true;
  bool precise = false;
  std::uint64_t period = 0;  ///< At most one of these two is set.
  std::uint32_t frequency = 0;
  const Preset* preset = nullptr;  ///< What brought it in, if it was not named.

  [[nodiscard]] std::string full_name() const;
  [[nodiscard]] Kind kind() const;
};

/// Splits at `separator`, but not between a pair of slashes. Trims the parts, and drops empty ones.
std::vector<std::string> split_outside_slashes(std::string_view text, char separator);

/// Expands presets and merges repeats. Throws UsageError.
std::vector<Spec> parse_specs(const std::vector<std::string>& words);

}  // namespace pmc::events
