// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/table_builder.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/model/error.h"

namespace pmc::unwind {
namespace {

using HeaderWords = std::array<uint32_t, sizeof(pmcs_unwind_header) / sizeof(uint32_t)>;

constexpr size_t kMaxRules = 1 << 16;
constexpr uint64_t kMaxOffset = uint64_t{UINT32_MAX} << PMCS_UNWIND_PAGE_BITS;
/// For pages, rows and rules, beside the header and the entry that closes the pages.
constexpr size_t kMaxWords = PMCS_UNWIND_MAX_BYTES / sizeof(uint32_t) - HeaderWords().size() - 1;

}  // namespace

void TableBuilder::add(uint64_t begin, uint64_t end, const pmcs_unwind_rule& rule) {
  begin = std::max(begin, covered_);
  if (begin >= end || end > kMaxOffset) return;
  if (rows_.empty()) {
    first_page_ = begin >> PMCS_UNWIND_PAGE_BITS;
  } else if (begin > covered_) {
    add_row(covered_, {});
  }
  add_row(begin, rule);
  covered_ = end;
}

void TableBuilder::add_row(uint64_t offset, const pmcs_unwind_rule& rule) {
  const auto words = std::bit_cast<RuleWords>(rule);
  const uint32_t number = rule_numbers_.find_or_add(
      std::accumulate(words.begin(), words.end(), uint64_t{0}, mix),
      [&](uint32_t known) { return std::equal(words.begin(), words.end(), &rules_[known * words.size()]); });
  if (number == rule_count()) rules_.insert(rules_.end(), words.begin(), words.end());
  if (!rows_.empty() && (rows_.back() & PMCS_UNWIND_RULE_MASK) == number) return;

  const uint64_t page_count = (offset >> PMCS_UNWIND_PAGE_BITS) - first_page_ + 1;
  if (rule_count() > kMaxRules) throw Error("it has over 65536 kinds of frame");
  if (page_count + rows_.size() + rules_.size() >= kMaxWords)
    throw Error("its unwind table would pass 16 MiB");
  pages_.resize(page_count, rows_.size());
  rows_.push_back(PMCS_UNWIND_ROW(offset, number));
}

std::optional<Table> TableBuilder::finish(CallSites calls) {
  if (rows_.empty()) return std::nullopt;
  add_row(covered_, {});
  const auto header = std::bit_cast<HeaderWords>(pmcs_unwind_header{
      .magic = PMCS_UNWIND_MAGIC,
      .version = PMCS_UNWIND_VERSION,
      .machine = elf_machine_,
      .first_page = static_cast<uint32_t>(first_page_),
      .page_count = static_cast<uint32_t>(pages_.size()),
      .row_count = static_cast<uint32_t>(rows_.size()),
      .rule_count = static_cast<uint32_t>(rule_count()),
  });
  pages_.push_back(rows_.size());

  std::vector<uint32_t> words(header.size() + pages_.size() + rows_.size() + rules_.size());
  auto out = std::ranges::copy(header, words.begin()).out;
  for (const auto* part : {&pages_, &rows_, &rules_}) out = std::ranges::copy(*part, out).out;
  return Table(std::move(words), std::move(calls));
}

}  // namespace pmc::unwind
