// SPDX-License-Identifier: GPL-2.0-or-later
// What a machine offers, for `pmcctl list`.
#pragma once

#include <string>
#include <vector>

#include "events/probe.h"
#include "events/processor.h"

namespace pmc::events {

struct Offer {
  std::string name;
  std::vector<std::string> aliases;
  std::string description;  ///< What it counts here, or would count if it were here.
  bool software = false;
  Unit unit = Unit::count;
  std::string lacking;  ///< Why it is missing; empty if it is not.
  std::vector<Encoding> encodings;
};

/// Something that the CPU can add to samples.
struct Feature {
  std::string name;  ///< As it is typed.
  std::string description;
  std::string lacking;
};

struct Catalogue {
  std::string cpu;
  std::vector<Offer> events;  ///< Every portable event.
  std::vector<Feature> features;
  bool has_counters = false;
  std::vector<std::string> notes;
};

/// What the kernel's driver says that it can add to samples.
struct DriverRecords {
  bool branches = false;
  bool pebs = false;
};

/// An event that only other users of the counters, or this user's rights, stand in the way of is
/// not missing: a note tells of those. `has_driver` says whether the kernel lists a core PMU. That
/// and `records` are for when it cannot be asked.
Catalogue make_catalogue(const Processor& processor, Probe& probe, bool has_driver,
                         DriverRecords records = {});

Catalogue this_catalogue();

}  // namespace pmc::events
