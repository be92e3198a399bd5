// SPDX-License-Identifier: GPL-2.0-or-later
// One file's unwind table. docs/internals/unwinding.md has the format.
#pragma once

#include <pmcsample/unwind_short.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "code/unwind/call_sites.h"
#include "code/unwind/machine.h"

namespace pmc::unwind {

/// Says, for each file offset of code, how to find the caller. Immutable, so threads may share it.
class Table {
 public:
  /// Throws Error unless the words are a valid table.
  explicit Table(std::vector<uint32_t> words, CallSites calls = {});

  /// What PMCS_IOC_ADD_TABLE takes.
  [[nodiscard]] std::span<const std::byte> bytes() const { return std::as_bytes(std::span(words_)); }
  [[nodiscard]] const pmcs_unwind_header* header() const;
  [[nodiscard]] const std::vector<uint32_t>& words() const { return words_; }
  [[nodiscard]] const CallSites& calls() const { return calls_; }
  [[nodiscard]] size_t memory() const { return bytes().size() + calls_.memory(); }
  std::pair<std::vector<uint32_t>, CallSites> parts() && { return {std::move(words_), std::move(calls_)}; }

  /// As pmcs_unwind_lookup(). Each thread remembers its latest answers, since callers recur.
  [[nodiscard]] const pmcs_unwind_rule* rule_at(uint64_t file_offset) const;
  /// The same, with the rule's short form.
  const pmcs_unwind_rule* rule_at(uint64_t file_offset, pmcs_short_rule& short_rule) const;
  /// Tells each rule with the offsets for which it holds, in ascending order.
  void each_row(const std::function<void(uint64_t begin, uint64_t end, const pmcs_unwind_rule&)>& use) const;

 private:
  std::vector<uint32_t> words_;
  CallSites calls_;
  uint64_t serial_;  ///< Unlike its address, this is never another table's. Copies share it.
};

}  // namespace pmc::unwind
