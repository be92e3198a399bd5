// SPDX-License-Identifier: GPL-2.0-or-later
// Branches and loads. Their amounts are coded as groups are, with a group for each of them.
#include <array>
#include <utility>

#include "store/codec/codec.h"

namespace pmc::store {
namespace {

enum OperationColumn : std::uint8_t {
  kOperationOffsets,
  kOperationOutcomes,
  kOperationThreadCpus,
  kTargetFunctions,
  kTargetOffsets,
  kDataAddresses,
  kLatencies,
  kOperationColumns
};

/// A roll-up's have sections of their own, which releases that expect a thread in each entry skip.
std::pair<Tag, Tag> operation_tags(const Detail& detail) {
  return detail.is_rolled_up() ? std::pair(Tag::rolled_operation_amounts, Tag::rolled_operations)
                               : std::pair(Tag::operation_amounts, Tag::operations);
}

}  // namespace

void encode_operations(std::string& blob, const Detail& detail) {
  std::array<Column, kOperationColumns> columns;
  std::vector<Group> groups;
  groups.reserve(detail.operations.size());
  const bool rolled_up = detail.is_rolled_up();
  std::uint64_t last_data = 0;
  for (const auto& [key, amount, latency] : detail.operations) {
    groups.push_back({key.group, amount});
    columns[kOperationOffsets].put(key.offset + (rolled_up ? 1 : 0));  // kNoOffset becomes 0.
    columns[kOperationOutcomes].put(static_cast<std::uint8_t>(key.outcome));
    if (!rolled_up) columns[kOperationThreadCpus].put(key.thread_cpu);
    if (is_branch(key.outcome)) {
      columns[kTargetFunctions].put_signed(std::uint64_t{key.target.function} - key.group.code);
      columns[kTargetOffsets].put(key.target.offset);
    } else {
      if (!rolled_up) columns[kDataAddresses].put_signed(key.data - std::exchange(last_data, key.data));
      columns[kLatencies].put(latency);
    }
  }
  const auto [amounts_tag, tag] = operation_tags(detail);
  encode_groups(blob, amounts_tag, groups);
  add_section(blob, tag, columns);
}

void decode_operations(std::string_view blob, Detail& detail) {
  const bool rolled_up = detail.is_rolled_up();
  const auto [amounts_tag, tag] = operation_tags(detail);
  const Section section(blob, tag);
  if (!section.found()) return;
  ColumnReader offsets = section.column(kOperationOffsets);
  ColumnReader outcomes = section.column(kOperationOutcomes);
  ColumnReader thread_cpus = section.column(kOperationThreadCpus);
  ColumnReader target_functions = section.column(kTargetFunctions);
  ColumnReader target_offsets = section.column(kTargetOffsets);
  ColumnReader addresses = section.column(kDataAddresses);
  ColumnReader latencies = section.column(kLatencies);
  std::uint64_t data = 0;
  for (const Group& group : decode_groups(blob, amounts_tag)) {
    auto& [key, amount, latency] = detail.operations.emplace_back(StoredOperation{{group.key}, group.amount});
    key.offset = offsets.get() - (rolled_up ? 1 : 0);
    const std::uint64_t outcome = outcomes.get();
    // An outcome from a later version is a level that this one cannot name.
    key.outcome = outcome < kOutcomeNames.size() ? static_cast<Outcome>(outcome) : Outcome::load;
    if (!rolled_up) key.thread_cpu = checked_index(thread_cpus.get(), detail.thread_cpus.size());
    if (is_branch(key.outcome)) {
      key.target = {key.group.code + static_cast<Id>(target_functions.get_signed()), target_offsets.get()};
    } else {
      if (!rolled_up) key.data = data += addresses.get_signed();
      latency = latencies.get();
      key.timed = latency != 0;
    }
  }
}

}  // namespace pmc::store
