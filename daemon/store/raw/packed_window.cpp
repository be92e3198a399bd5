// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/raw/packed_window.h"

#include "store/codec/section.h"
#include "store/raw/raw_fields.h"

namespace pmc::raw {
namespace {

/// No stored section has it.
constexpr store::Tag kPackedTag{};

/// `T` is const for packing.
template <typename T>
void transfer_packed(auto& column, T& value) {
  const auto all = [&](auto&... members) { (transfer_packed(column, members), ...); };
  if constexpr (Is<T, Count>) {
    auto& [task, frame, stack, cpu, event, mode, context, flags] = value.key;
    all(task, frame, stack, cpu, event, mode, context, flags, value.samples, value.total);
    if (value.samples > 1) all(value.squares);
  } else if constexpr (Is<T, Operation>) {
    // Its fields leave out a stack that it lacks, which suits only what names them.
    each_field(value, [&](std::string_view name, auto& member) {
      if (name != "stack") all(member);
    });
    all(value.count.key.stack);
  } else if constexpr (Is<T, decltype(Marker::value)>) {
    std::size_t index = value.index();
    all(index);
    if constexpr (!std::is_const_v<T>) value = std::array<T, 3>{T(), T(std::int64_t{0}), T("")}.at(index);
    if (index == 1) all(std::get<1>(value));
    if (index == 2) all(std::get<2>(value));
  } else if constexpr (!std::is_class_v<T> || Is<T, std::string> || Is<T, Losses>) {
    store::transfer(column, value);
  } else if constexpr (std::ranges::range<T>) {
    std::size_t size = value.size();
    all(size);
    for (std::size_t index = 0; index < size; ++index) {
      if constexpr (!std::is_const_v<T>) value.emplace_back();
      all(value[index]);
    }
  } else {
    each_field(value, [&](std::string_view /*name*/, auto& member) { all(member); });
    if constexpr (Is<T, Window>) all(value.counts);
  }
}

}  // namespace

std::string pack_window(const Run& run, const Window& window) {
  store::Column column;
  transfer_packed(column, run);
  transfer_packed(column, window);
  std::string packed;
  store::add_section(packed, kPackedTag, {&column, 1});
  return packed;
}

std::pair<Run, Window> unpack_window(std::string_view packed) {
  const store::Section section(packed, kPackedTag);
  store::ColumnReader column = section.column(0);
  std::pair<Run, Window> unpacked;
  transfer_packed(column, unpacked.first);
  transfer_packed(column, unpacked.second);
  if (!column.at_end()) store::throw_damaged("a window has unknown fields");
  return unpacked;
}

}  // namespace pmc::raw
