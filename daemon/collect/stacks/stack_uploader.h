// SPDX-License-Identifier: GPL-2.0-or-later
// Gives the module the tables and ranges by which it walks stacks in place.
#pragma once

#include <pmcsample/stacks.h>

#include <deque>
#include <memory>
#include <unordered_map>
#include <vector>

#include "collect/naming/attribution.h"
#include "collect/source/device.h"
#include "collect/stacks/unwind_rules.h"

namespace pmc::collect {

/// For the counting thread. An upload that fails only means that the module goes on copying.
class StackUploader {
 public:
  struct Range {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t offset = 0;
    std::shared_ptr<const unwind::Table> table;  ///< Null for frame pointers.
    bool operator==(const Range&) const = default;
  };
  struct Upload {
    std::uint32_t generation = 0;
    std::uint64_t space = 0;  ///< The generation of the address space that it shows.
    Nanos replaced = INT64_MAX;
    std::vector<Range> ranges;
    bool has_generated_code = false;  ///< The module follows frame pointers through that.

    [[nodiscard]] const Range* find(std::uint64_t address) const;
  };

  StackUploader(Attribution& attribution, UnwindRules& rules, std::weak_ptr<source::Device> device)
      : attribution_(attribution), rules_(rules), device_(std::move(device)) {}

  /// What the module walked the sample's stack by; null if that is no longer known.
  const Upload* upload_of(const Sample& sample);
  /// Brings the module up to date on the sample's process.
  void refresh(const Sample& sample);
  void forget(std::uint32_t pid);
  /// Drops what has not been used for a while.
  void expire(Nanos now);

 private:
  struct Process {
    std::deque<Upload> uploads;  ///< Samples by the older ones may still be on their way.
    pmcs_process_key key{};
    bool in_module = false;
    Nanos sampled = 0;
    Nanos refresh_after = 0;
  };
  struct ModuleTable {
    std::shared_ptr<const unwind::Table> table;
    std::uint32_t id = 0;
    Nanos used = 0;
  };

  bool send(const source::Device& device, const Sample& sample, const Upload& upload);
  /// Its ID in the module, or 0 if it was refused.
  std::uint32_t send(const source::Device& device, const std::shared_ptr<const unwind::Table>& table,
                     Nanos now);
  void drop(unsigned long request, std::uint32_t id);

  Attribution& attribution_;
  UnwindRules& rules_;
  std::weak_ptr<source::Device> device_;
  std::unordered_map<std::uint32_t, Process> processes_;
  std::unordered_map<const unwind::Table*, ModuleTable> tables_;
  std::uint32_t last_id_ = 0;
};

}  // namespace pmc::collect
