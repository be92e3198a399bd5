// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/unwind/table.h"

#include <pmcsample/unwind_table.h>

#include <atomic>

#include "base/model/error.h"
#include "base/model/index.h"

namespace pmc::unwind {
namespace {

std::atomic<uint64_t> tables_made = 0;

}  // namespace

Table::Table(std::vector<uint32_t> words, CallSites calls)
    : words_(std::move(words)), calls_(std::move(calls)), serial_(++tables_made) {
  if (!pmcs_unwind_table_is_sound(header(), bytes().size())) throw Error("the unwind table is malformed");
}

const pmcs_unwind_header* Table::header() const {
  return reinterpret_cast<const pmcs_unwind_header*>(words_.data());
}

const pmcs_unwind_rule* Table::rule_at(uint64_t file_offset) const {
  pmcs_short_rule unused{};
  return rule_at(file_offset, unused);
}

const pmcs_unwind_rule* Table::rule_at(uint64_t file_offset, pmcs_short_rule& short_rule) const {
  constexpr size_t kAnswers = 8192;
  constexpr ptrdiff_t kNoRule = -1;
  struct Answer {
    uint64_t table = 0;
    uint64_t offset = 0;
    ptrdiff_t rule = kNoRule;
    pmcs_short_rule short_rule{};
  };
  thread_local std::vector<Answer> answers(kAnswers);
  const pmcs_unwind_rule* rules = pmcs_unwind_rules(header());
  Answer& answer = answers[mix(serial_, file_offset) % kAnswers];
  if (answer.table != serial_ || answer.offset != file_offset) {
    const pmcs_unwind_rule* rule = pmcs_unwind_lookup(header(), file_offset);
    answer = {serial_, file_offset, rule != nullptr ? rule - rules : kNoRule};
    pmcs_shorten(rule, &answer.short_rule);
  }
  short_rule = answer.short_rule;
  return answer.rule != kNoRule ? rules + answer.rule : nullptr;
}

void Table::each_row(const std::function<void(uint64_t, uint64_t, const pmcs_unwind_rule&)>& use) const {
  const uint32_t* pages = pmcs_unwind_pages(header());
  const uint32_t* rows = pmcs_unwind_rows(header());
  uint64_t begin = 0;
  for (uint64_t page = 0; page < header()->page_count; ++page) {
    for (uint32_t row = pages[page]; row < pages[page + 1]; ++row) {
      const uint64_t offset =
          (header()->first_page + page) << PMCS_UNWIND_PAGE_BITS | rows[row] >> PMCS_UNWIND_RULE_BITS;
      if (row > 0) use(begin, offset, pmcs_unwind_rules(header())[rows[row - 1] & PMCS_UNWIND_RULE_MASK]);
      begin = offset;
    }
  }
}

}  // namespace pmc::unwind
