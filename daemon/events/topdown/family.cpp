// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/topdown/family.h"

#include <algorithm>
#include <iterator>

namespace pmc::events::topdown {

std::span<const Family> families() {
  static const std::vector<Family> kAll = [] {
    std::vector<Family> all = intel_families();
    std::ranges::move(amd_families(), std::back_inserter(all));
    std::ranges::move(neoverse_families(), std::back_inserter(all));
    return all;
  }();
  return kAll;
}

const Family& no_family() {
  static const Family kNone{.formulas = {0, 0, 0, 0}};
  return kNone;
}

const Family* find_family(std::string_view name) {
  const auto found = std::ranges::find(families(), name, &Family::name);
  return found == families().end() ? nullptr : &*found;
}

}  // namespace pmc::events::topdown
