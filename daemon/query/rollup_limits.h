// SPDX-License-Identifier: GPL-2.0-or-later
// What a scan wants and roll-ups have dropped, and telling the user so.
#pragma once

#include <string>

#include "query/overview.h"
#include "store/contents.h"

namespace pmc::query {

class RollupLimits {
 public:
  RollupLimits() = default;
  /// `filtered` are the HitFields that the filter reads.
  RollupLimits(const Needs& needs, unsigned filtered);

  /// Whether a roll-up's groups are shown as their instructions, and so without their stacks.
  [[nodiscard]] bool shows_instructions() const { return shows_instructions_; }
  void do_without_instructions() { shows_instructions_ = false; }

  /// Whether any roll-up has what decides which of its samples are wanted,
  [[nodiscard]] bool may_answer() const;
  /// and whether this one does. Those of earlier releases have neither instructions nor loads.
  [[nodiscard]] bool answers(const store::Detail& detail) const;
  /// For one that does not. Returns the reason for its gap.
  std::string leave_out();

  /// Call it for each hit, with whether it has passed the filter.
  void count(const Hit& hit, bool passed) {
    if (!wants_offsets_ || (!passed && (hit.has_offset || !filters_offsets_))) return;
    (hit.has_offset ? with_offset_ : without_offset_) += hit.amount.samples;
  }
  void warn(Overview& overview) const;

 private:
  Population population_ = Population::samples;
  std::string lacking_;   ///< What the filter or the population needs and no roll-up has, such as "pids".
  unsigned dropped_ = 0;  ///< The HitFields that the visitor reads and no roll-up has.
  bool wants_offsets_ = false;
  bool filters_offsets_ = false;
  bool shows_instructions_ = false;
  bool left_out_ = false;
  std::uint64_t with_offset_ = 0;  ///< Samples or loads.
  std::uint64_t without_offset_ = 0;
};

}  // namespace pmc::query
