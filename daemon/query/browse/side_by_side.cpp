// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/browse/side_by_side.h"

namespace pmc::query {
namespace {

/// Without stacks, so many times as much is read.
constexpr std::uint64_t kCostOfStacks = 2;

}  // namespace

SideBySide::SideBySide(const Request& request, WallTime now, const Breakdown& breakdown) {
  Selection before = request.base.value();
  Selection after = request.selection;
  Breakdown asked = breakdown;
  base_.emplace(before, now);
  now_.emplace(after, now);
  if (base_->is_previewed() || now_->is_previewed()) {
    asked.totals = Totals::none;
    before.preview_bytes = after.preview_bytes =
        std::min(after.preview_bytes, UINT64_MAX / kCostOfStacks) * kCostOfStacks;
    base_.emplace(before, now);
    now_.emplace(after, now);
  }
  comparison = compare(*base_, *now_, asked, request.per, {}, &matching);
}

}  // namespace pmc::query
