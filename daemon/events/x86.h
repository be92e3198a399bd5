// SPDX-License-Identifier: GPL-2.0-or-later
// Intel's and AMD's processors.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "events/processor.h"

namespace pmc::events::x86 {

enum class Vendor : std::uint8_t { other, intel, amd, hygon };

/// By the twelve letters of CPUID's leaf 0, such as "GenuineIntel".
Vendor vendor_named(std::string_view signature);

inline constexpr std::uint8_t kMainCore = 0;
inline constexpr std::uint8_t kEfficientCore = 1;
inline constexpr std::uint8_t kLowPowerCore = 2;

/// What CPUID and the kernel say of a machine.
struct Description {
  Vendor vendor = Vendor::other;
  unsigned family = 0;
  unsigned model = 0;
  std::uint32_t absent_architectural = 0;  ///< Leaf 0xA's EBX: a bit for each event that is not there.
  bool hypervisor = false;
  bool smt = false;  ///< Some cores have two threads online.
  std::string brand;
  std::vector<Core> cores{Core{}};
  std::uint32_t ibs_op_type = 0;  ///< The perf types of AMD's IBS units; 0 without them.
  std::uint32_t ibs_fetch_type = 0;
};

std::unique_ptr<Processor> make_processor(Description description);

}  // namespace pmc::events::x86
