// SPDX-License-Identifier: GPL-2.0-or-later
// Which events AMD's IBS and Intel's PEBS sample with no skid, and how.
#pragma once

#include <string_view>

#include "events/x86_designs.h"

namespace pmc::events::x86 {

Recipe ibs_recipe(const Description& machine, std::string_view name);
Recipe pebs_recipe(const Processor& processor, const Core& core, Designs design, std::string_view name);

}  // namespace pmc::events::x86
