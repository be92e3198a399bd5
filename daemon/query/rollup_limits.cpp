// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/rollup_limits.h"

#include <fmt/core.h>

#include "query/keys.h"

namespace pmc::query {
namespace {

const char* lacking_in_rollups(Population population, unsigned filtered) {
  if (population == Population::branches) return "branches";
  if ((filtered & kDataField) != 0) return "data addresses";
  if ((filtered & kPidField) != 0) return "pids";
  if ((filtered & kThreadField) != 0) return "threads";
  return (filtered & kCpuField) != 0 ? "CPUs" : "";
}

}  // namespace

RollupLimits::RollupLimits(const Needs& needs, unsigned filtered)
    : population_(needs.population),
      lacking_(lacking_in_rollups(needs.population, filtered)),
      filters_offsets_((filtered & kOffsetField) != 0) {
  if (needs.grain != Grain::instruction) return;
  dropped_ = needs.fields & (kPidField | kThreadField | kCpuField | kDataField);
  shows_instructions_ = wants_offsets_ = ((needs.fields | filtered) & kOffsetField) != 0;
}

bool RollupLimits::may_answer() const {
  return lacking_.empty() && (shows_instructions_ || !filters_offsets_);
}

bool RollupLimits::answers(const store::Detail& detail) const {
  if (!detail.instructions.empty() || detail.groups.empty()) return true;
  return population_ == Population::loads ? !detail.operations.empty() : !filters_offsets_;
}

std::string RollupLimits::leave_out() {
  left_out_ = true;
  if (!lacking_.empty()) return "rolled up, and so without " + lacking_;
  return population_ == Population::loads ? "rolled up without its loads"
                                          : "rolled up without these addresses";
}

void RollupLimits::warn(Overview& overview) const {
  std::vector<std::string>& warnings = overview.warnings;
  if (left_out_ && !lacking_.empty()) {
    const bool by_process = lacking_ == "pids" || lacking_ == "threads";
    warnings.push_back("rolled-up history keeps no " + lacking_ + ", and is left out" +
                       (by_process ? "; --process can read it" : ""));
  } else if (left_out_ && !may_answer()) {
    warnings.emplace_back("rolled-up history keeps no addresses or lines for this view, and is left out");
  } else if (left_out_) {
    warnings.push_back(fmt::format("history that was rolled up without any {} is left out",
                                   population_ == Population::loads ? "loads" : "addresses or lines"));
  }
  if (overview.coarsest == RollupLevel::window) return;
  if (dropped_ != 0) {
    warnings.push_back(fmt::format(
        "part of this range is rolled up and keeps no {}; a later --since avoids it",
        (dropped_ & kDataField) != 0 ? "data addresses, threads, pids or CPUs" : "threads, pids or CPUs"));
  }
  if (without_offset_ == 0) return;
  const char* const noun = population_ == Population::loads ? "loads" : "samples";
  const std::string some =
      filters_offsets_
          ? fmt::format("{} {} have none to match the filter by", without_offset_, noun)
          : fmt::format("{} of {} {} have none", without_offset_, with_offset_ + without_offset_, noun);
  warnings.push_back(fmt::format(
      "rolled-up history keeps only the hottest addresses and lines: {}; a later --since avoids it", some));
}

}  // namespace pmc::query
