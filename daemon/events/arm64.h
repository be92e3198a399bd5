// SPDX-License-Identifier: GPL-2.0-or-later
// arm64 processors, whose PMUv3 counters only the kernel's driver programs.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "events/arm64_designs.h"
#include "events/processor.h"

namespace pmc::events::arm64 {

/// The CPUs that one of the kernel's PMUs serves.
struct Cluster {
  Core core;
  std::string design;              ///< "Neoverse-N1".
  std::set<std::uint16_t> listed;  ///< The common events that they say they count.
  Traits traits = 0;
  std::string_view topdown_family;
};

struct Description {
  std::vector<Cluster> clusters{Cluster{}};
  bool hypervisor = false;
};

/// What the kernel says of the machine, given where sysfs is.
Description read_description(const std::string& sysfs);

std::unique_ptr<Processor> make_processor(Description description);

}  // namespace pmc::events::arm64
