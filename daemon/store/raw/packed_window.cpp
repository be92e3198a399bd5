// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/raw/packed_window.h"

#include <bit>

#include "store/codec/section.h"
#include "store/raw/raw_fields.h"

namespace pmc::raw {
namespace {

/// No stored section has it.
constexpr store::Tag kPackedTag{};

template <typename T>
void each_packed_field(T& value, const auto& field) {
  if constexpr (Is<T, Count>) {
    auto& [key, samples, total, squares] = value;
    auto& [task, frame, stack, cpu, event, mode, context, flags] = key;
    [&](auto&... members) { (field(members), ...); }(task, frame, stack, cpu, event, mode, context, flags,
                                                     samples, total);
    if (samples > 1) field(squares);
  } else {
    each_field(value, [&](const char* /*name*/, auto& member) { field(member); });
    if constexpr (Is<T, Window>) field(value.counts);
  }
}

template <typename T>
void pack_value(store::Column& column, const T& value) {
  if constexpr (Is<T, std::string>) {
    column.put_text(value);
  } else if constexpr (Is<T, double>) {
    column.put(std::bit_cast<std::uint64_t>(value));
  } else if constexpr (std::is_scalar_v<T>) {
    column.put(static_cast<std::uint64_t>(value));
  } else if constexpr (Is<T, decltype(Marker::value)>) {
    column.put(value.index());
    if (value.index() == 1) pack_value(column, std::get<1>(value));
    if (value.index() == 2) pack_value(column, std::get<2>(value));
  } else if constexpr (std::ranges::range<T>) {
    if (!Is<T, Losses>) column.put(value.size());
    for (const auto& item : value) pack_value(column, item);
  } else {
    each_packed_field(value, [&](const auto& member) { pack_value(column, member); });
  }
}

template <typename T>
void unpack_value(store::Cursor& column, T& value) {
  if constexpr (Is<T, std::string>) {
    value = column.get_text();
  } else if constexpr (Is<T, double>) {
    value = std::bit_cast<double>(column.get());
  } else if constexpr (std::is_scalar_v<T>) {
    value = static_cast<T>(column.get());
  } else if constexpr (Is<T, decltype(Marker::value)>) {
    const std::uint64_t index = column.get();
    if (index == 1) unpack_value(column, value.template emplace<1>());
    if (index == 2) unpack_value(column, value.template emplace<2>());
  } else if constexpr (Is<T, Losses>) {
    for (std::uint64_t& lost : value) lost = column.get();
  } else if constexpr (std::ranges::range<T>) {
    for (std::uint64_t left = column.get(); left > 0; --left) unpack_value(column, value.emplace_back());
  } else {
    each_packed_field(value, [&](auto& member) { unpack_value(column, member); });
  }
}

}  // namespace

std::string pack_window(const Run& run, const Window& window) {
  store::Column column;
  pack_value(column, run);
  pack_value(column, window);
  std::string packed;
  store::add_section(packed, kPackedTag, {&column, 1});
  return packed;
}

std::pair<Run, Window> unpack_window(std::string_view packed) {
  const store::Section section(packed, kPackedTag);
  store::Cursor column = section.column(0);
  std::pair<Run, Window> unpacked;
  unpack_value(column, unpacked.first);
  unpack_value(column, unpacked.second);
  if (!column.at_end()) store::throw_damaged("a window has unknown fields");
  return unpacked;
}

}  // namespace pmc::raw
