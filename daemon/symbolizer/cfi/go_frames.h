// SPDX-License-Identifier: GPL-2.0-or-later
// Rules for Go's functions, from the sizes of their frames in the runtime's own table.
#pragma once

#include "code/unwind/call_sites.h"
#include "symbolizer/cfi/table_builder.h"
#include "symbolizer/symbols/go_table.h"

namespace pmc::unwind {

/// All members may throw Error.
class GoFrames {
 public:
  GoFrames(const symbols::ElfFile& file, symbols::GoTable functions, const Machine& machine);

  /// Where Go's code lies in the file.
  [[nodiscard]] const symbols::FileRange& code() const { return code_; }
  void add_rules(TableBuilder& table);
  /// Call it after add_rules().
  void add_hidden_callers(CallSites& calls);

 private:
  [[nodiscard]] uint64_t offset_of(uint64_t address) const { return address - address_ + code_.offset; }
  [[nodiscard]] pmcs_unwind_rule rule_for(int32_t frame_size) const;
  void add_switch(const symbols::GoTable::Function& function, TableBuilder& table);

  const symbols::ElfFile& file_;
  symbols::GoTable functions_;
  const Machine machine_;
  uint64_t address_;
  symbols::FileRange code_;
  std::vector<uint64_t> frameless_switches_;  ///< Their offsets.
};

}  // namespace pmc::unwind
