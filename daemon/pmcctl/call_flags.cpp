// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/call_flags.h"

#include "base/text/quantity.h"

namespace pmc::pmcctl {
namespace {

constexpr double kLeastShareAsText = 0.01;

}  // namespace

void CallFlags::declare(cli::Command& command) {
  command.choice("--sort", {"self", "total"}, "Rank code by its own events, or with its callees' (self)",
                 sort_);
  command.flag("--tree", tree_, "Show the call tree; as text, the branches of 1% and more");
  command.option("--callers", "FUNCTION", "Show who calls this function", non_empty(callers_));
  command.option("--callees", "FUNCTION", "Show what this function calls", non_empty(callees_));
  command.option("--depth", "N", "Follow calls only this far (all the way)",
                 [this](const std::string& count) { depth_ = text::parse_count(count); });
}

std::optional<query::CallQuery> CallFlags::query(const QueryFlags& flags) const {
  const int views = (tree_ ? 1 : 0) + (callers_.empty() ? 0 : 1) + (callees_.empty() ? 0 : 1);
  if (views > 1) throw UsageError("--tree, --callers and --callees are three reports", "give one of them");
  if (views == 0) {
    if (depth_) throw UsageError("a table has no --depth", "add --tree, --callers or --callees");
    return std::nullopt;
  }
  if (sort_ == "self") throw UsageError("a tree is always ranked by total", "leave --sort out");
  const query::Breakdown breakdown = flags.breakdown();
  if (breakdown.loads) throw UsageError("loads have no stacks", "leave out --memory, or the tree");
  query::CallQuery query{.function = callers_ + callees_};
  if (!tree_) query.view = callers_.empty() ? query::CallView::callees : query::CallView::callers;
  query.shape = query::shape_for(flags.keys().empty() && breakdown.step == 0 ? flags.keys() : breakdown.by,
                                 breakdown.bucket);
  query.depth = depth_.value_or(SIZE_MAX);
  query.limit = flags.limit().value_or(0);
  if (!flags.limit() && flags.format() == "text") query.least_share = kLeastShareAsText;
  return query;
}

}  // namespace pmc::pmcctl
