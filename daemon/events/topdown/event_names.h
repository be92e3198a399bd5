// SPDX-License-Identifier: GPL-2.0-or-later
// The names under which top-down events are stored. They say all that a query needs to know, wherever it
// runs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/model/slots.h"
#include "events/topdown/family.h"

namespace pmc::events::topdown {

inline constexpr std::string_view kPreset = "topdown";
inline constexpr std::string_view kPrefix = "topdown.";

/// Whether it is a term or a turn clock. Those mean little alone, so they are shown only on request.
inline bool is_auxiliary(std::string_view event) {
  return event.starts_with(kPrefix);
}

/// An event's name, taken apart: "cycles" and ":u" for "cycles:up". A precise event has the same rate.
struct NameAndMode {
  std::string_view name;
  std::string_view mode;
  bool operator==(const NameAndMode&) const = default;
};
NameAndMode without_mode(std::string_view event);

/// "topdown.zen4.retired".
std::string term_event(const Family& family, std::string_view term);
/// Null unless the event is a term.
const Family* family_of(std::string_view event);
const Term* term_of(std::string_view event);

/// A turn clock holds the cycles that passed, on one type of core, while some events had their turn:
/// "topdown.turn(zen4.retired+instructions)". Where it has no term, the family's name stands in for one.
/// The events are given without their mode.
std::string clock_event(const std::vector<std::string_view>& events);
/// Whether the first is a clock of the second, in the same mode.
bool times(std::string_view clock, std::string_view event);
/// Whether it is a clock of that family's cores. Together those have all cycles of these cores.
bool is_clock_of(std::string_view clock, const Family& family);

}  // namespace pmc::events::topdown
