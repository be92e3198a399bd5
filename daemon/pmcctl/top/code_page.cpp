// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/top/code_page.h"

#include <algorithm>

namespace pmc::top {

CodePage::CodePage(const query::FunctionSamples& samples, present::ListingOptions options)
    : options_(std::move(options)), listing_(present::make_listing(samples, options_)) {}

void CodePage::update(query::FunctionSamples samples) {
  std::vector<present::Instruction>& instructions = listing_.instructions;
  if (instructions.empty() || instructions.front().text.empty()) {
    // Without the code, the rows are the sampled addresses themselves.
    samples.module = listing_.module;
    samples.function = listing_.function;
    listing_ = present::make_listing(samples, options_);
    return;
  }
  listing_.events = std::move(samples.events);
  for (present::Instruction& instruction : instructions)
    instruction.amounts.assign(listing_.events.size(), {});
  for (const auto& [offset, amounts] : samples.by_offset) {
    const auto after = std::ranges::upper_bound(instructions, offset, {}, &present::Instruction::offset);
    if (after == instructions.begin()) continue;
    for (std::size_t event = 0; event < amounts.size(); ++event)
      std::prev(after)->amounts[event] += amounts[event];
  }
}

present::TextListing CodePage::text(std::size_t width) const {
  return present::text_listing(listing_, {width});
}

std::string CodePage::remark() const {
  if (!listing_.refusal.empty()) return listing_.refusal;
  return listing_.warnings.empty() ? "" : listing_.warnings.front();
}

}  // namespace pmc::top
