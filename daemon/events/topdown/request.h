// SPDX-License-Identifier: GPL-2.0-or-later
// The events that `-e topdown` stands for on one machine.
#pragma once

#include <vector>

#include "events/plan.h"
#include "events/processor.h"
#include "events/spec.h"

namespace pmc::events::topdown {

struct Wanted {
  /// Each of these sets is of use only as a whole. There is one for each family, and none on other CPUs.
  std::vector<std::vector<Spec>> level1;
  std::vector<Spec> optional;  ///< Level 2, and the evidence.
  std::vector<Spec> plain;     ///< What must do without level 1.
  std::optional<Spec> loads;
};

/// All have the modes and the rate of `asked`. Only what is sampled goes beyond level 1.
Wanted wanted_events(const Spec& asked, const Processor& processor, Purpose purpose);

}  // namespace pmc::events::topdown
