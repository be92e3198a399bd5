// SPDX-License-Identifier: GPL-2.0-or-later
// A roll-up's instructions. Their amounts are coded as groups are, with a group for each of them.
#include <algorithm>
#include <array>

#include "store/codec/codec.h"

namespace pmc::store {

void encode_instructions(std::string& blob, const Detail& detail) {
  std::array<Column, 1> offsets;
  std::vector<Group> groups;
  groups.reserve(detail.instructions.size());
  InstructionKey last;
  for (const auto& [key, amount] : detail.instructions) {
    groups.push_back({key.group, amount});
    offsets[0].put(key.offset - (key.group == last.group ? last.offset : 0));
    last = key;
  }
  encode_groups(blob, Tag::instruction_amounts, groups);
  add_section(blob, Tag::instructions, offsets);
}

void decode_instructions(std::string_view blob, Detail& detail) {
  const Section section(blob, Tag::instructions);
  if (!section.found()) return;
  ColumnReader offsets = section.column(0);
  InstructionKey last;
  auto group = detail.groups.begin();
  Amount left;
  for (const auto& [key, amount] : decode_groups(blob, Tag::instruction_amounts)) {
    const bool same_group = !detail.instructions.empty() && key == last.group;
    if (!same_group) {
      group = std::ranges::find(group, detail.groups.end(), key, &Group::key);
      if (group == detail.groups.end()) throw_damaged("an instruction has no group");
      left = group->amount;
    }
    if (amount.samples > left.samples || amount.total > left.total)
      throw_damaged("instructions outweigh their group");
    left.samples -= amount.samples;
    left.total -= amount.total;
    last = {key, (same_group ? last.offset : 0) + offsets.get()};
    detail.instructions.push_back({last, amount});
  }
}

}  // namespace pmc::store
