// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <pmcsample/unwind_table.h>

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/model/index.h"
#include "code/unwind/machine.h"
#include "code/unwind/table.h"

namespace pmc::unwind {

/// Packs rules into a table, storing each distinct one once.
class TableBuilder {
 public:
  explicit TableBuilder(const Machine& machine = kThisMachine) : elf_machine_(machine.elf_machine) {}

  /// The rule holds from `begin` up to `end`. Stretches must come in order; what overlaps an earlier
  /// one is left out, and gaps are undescribed. Throws Error if the table becomes too large.
  void add(uint64_t begin, uint64_t end, const pmcs_unwind_rule& rule);

  /// The end of the last stretch.
  [[nodiscard]] uint64_t covered() const { return covered_; }

  /// Nothing if nothing was added.
  std::optional<Table> finish(CallSites calls = {});

 private:
  using RuleWords = std::array<uint32_t, sizeof(pmcs_unwind_rule) / sizeof(uint32_t)>;

  [[nodiscard]] size_t rule_count() const { return rules_.size() / RuleWords().size(); }
  void add_row(uint64_t offset, const pmcs_unwind_rule& rule);

  uint16_t elf_machine_;
  uint64_t covered_ = 0;
  uint64_t first_page_ = 0;
  std::vector<uint32_t> pages_;
  std::vector<uint32_t> rows_;
  std::vector<uint32_t> rules_;
  Index rule_numbers_;
};

}  // namespace pmc::unwind
