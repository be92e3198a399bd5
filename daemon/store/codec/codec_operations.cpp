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

}  // namespace

void encode_operations(std::string& blob, const Detail& detail) {
  std::array<Column, kOperationColumns> columns;
  std::vector<Group> groups;
  groups.reserve(detail.operations.size());
  std::uint64_t last_data = 0;
  for (const auto& [key, amount, latency] : detail.operations) {
    groups.push_back({key.group, amount});
    columns[kOperationOffsets].put(key.offset);
    columns[kOperationOutcomes].put(static_cast<std::uint8_t>(key.outcome));
    columns[kOperationThreadCpus].put(key.thread_cpu);
    if (is_branch(key.outcome)) {
      columns[kTargetFunctions].put_signed(std::uint64_t{key.target.function} - key.group.code);
      columns[kTargetOffsets].put(key.target.offset);
    } else {
      columns[kDataAddresses].put_signed(key.data - std::exchange(last_data, key.data));
      columns[kLatencies].put(latency);
    }
  }
  encode_groups(blob, Tag::operation_amounts, groups);
  add_section(blob, Tag::operations, columns);
}

void decode_operations(std::string_view blob, Detail& detail) {
  const Section section(blob, Tag::operations);
  if (!section.found()) return;
  ColumnReader offsets = section.column(kOperationOffsets);
  ColumnReader outcomes = section.column(kOperationOutcomes);
  ColumnReader thread_cpus = section.column(kOperationThreadCpus);
  ColumnReader target_functions = section.column(kTargetFunctions);
  ColumnReader target_offsets = section.column(kTargetOffsets);
  ColumnReader addresses = section.column(kDataAddresses);
  ColumnReader latencies = section.column(kLatencies);
  std::uint64_t data = 0;
  for (const Group& group : decode_groups(blob, Tag::operation_amounts)) {
    auto& [key, amount, latency] = detail.operations.emplace_back(StoredOperation{{group.key}, group.amount});
    key.offset = offsets.get();
    const std::uint64_t outcome = outcomes.get();
    // An outcome from a later version is a level that this one cannot name.
    key.outcome = outcome < kOutcomeNames.size() ? static_cast<Outcome>(outcome) : Outcome::load;
    key.thread_cpu = checked_index(thread_cpus.get(), detail.thread_cpus.size());
    if (is_branch(key.outcome)) {
      key.target = {key.group.code + static_cast<Id>(target_functions.get_signed()), target_offsets.get()};
    } else {
      key.data = data += addresses.get_signed();
      latency = latencies.get();
      key.timed = latency != 0;
    }
  }
}

}  // namespace pmc::store
