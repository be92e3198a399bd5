// SPDX-License-Identifier: GPL-2.0-or-later
// What a CPU can count, and how. Each architecture implements this once.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/model/event.h"

namespace pmc::events {

/// The CPUs that share one design.
struct Core {
  std::uint8_t type = 0;       ///< As Encoding::core_type.
  std::string label;           ///< "P-cores"; empty if all CPUs are alike.
  std::string pmu = "cpu";     ///< The kernel's name for their counters.
  std::vector<unsigned> cpus;  ///< Empty for all.
  std::uint32_t perf_type = PERF_TYPE_RAW;
};

/// An event by number: `config` as perf takes it, and fields to be added to that.
struct RawCode {
  std::uint64_t config = 0;
  std::uint64_t event = 0;
  std::uint64_t unit_mask = 0;
  std::uint64_t counter_mask = 0;
  bool edge = false;
  bool invert = false;
};

/// How one type of core counts an event. If its encoding names no counter, only the kernel's driver can.
struct Recipe {
  Encoding encoding;
  std::string meaning;  ///< Empty if the portable description says it all.
  std::string lacking;  ///< If not empty, why it cannot; the rest is then void.
};

class Processor : NonCopyable {
 public:
  virtual ~Processor() = default;

  /// "AMD EPYC 7763 (Zen 3)".
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual bool virtualized() const = 0;
  /// Never empty.
  [[nodiscard]] virtual const std::vector<Core>& cores() const = 0;

  [[nodiscard]] virtual Recipe portable(const Core& core, std::string_view name) const = 0;
  [[nodiscard]] virtual Recipe raw(const Core& core, const RawCode& code) const = 0;

  /// Whether the module can be given a different encoding for each of cores().
  [[nodiscard]] virtual bool module_tells_cores_apart() const { return true; }
  /// False where the kernel would accept a precise event, and take ordinary samples of it.
  [[nodiscard]] virtual bool may_be_precise() const { return true; }

  /// The name of the cores' top-down family; empty if they have none.
  [[nodiscard]] virtual std::string_view topdown_family(const Core& /*core*/) const { return ""; }
  /// The portable event that would sample loads precisely; empty if none would.
  [[nodiscard]] virtual std::string_view precise_loads() const { return ""; }

  /// A portable event, sampled with no skid.
  [[nodiscard]] virtual Recipe precise(const Core& /*core*/, std::string_view /*name*/) const {
    return {.lacking = "precise sampling needs Intel's PEBS or AMD's IBS"};
  }
};

std::unique_ptr<Processor> this_processor();

}  // namespace pmc::events
