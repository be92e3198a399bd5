// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/column_layout.h"

#include "store/codec/section.h"

namespace pmc::store {
namespace {

/// A half byte with this value stands for the next byte of the second part, or for nothing if that has ended.
constexpr unsigned kLargeByte = 15;
/// Below this size, a second code table costs more than a layout saves.
constexpr std::size_t kShortestLaidOut = 600;

bool goes_on(char byte) {
  return static_cast<std::uint8_t>(byte) >= 0x80;
}

ColumnParts split_bytes(std::string_view column) {
  ColumnParts parts;
  parts.first.reserve(column.size());
  bool within_number = false;
  for (const char byte : column) {
    (within_number ? parts.second : parts.first) += byte;
    within_number = goes_on(byte);
  }
  return parts;
}

std::string join_bytes(std::string_view first, std::string_view second) {
  std::string column(first.size() + second.size(), '\0');
  auto out = column.begin();
  auto rest = second.begin();
  for (char byte : first) {
    *out++ = byte;
    while (goes_on(byte) && rest != second.end()) *out++ = byte = *rest++;
  }
  if (rest != second.end()) throw_damaged("a column's parts do not match");
  return column;
}

ColumnParts pair_bytes(std::string_view column) {
  ColumnParts parts{std::string((column.size() + 1) / 2, '\0')};
  const auto half = [&](std::size_t index) -> unsigned {
    if (index == column.size()) return kLargeByte;
    const auto byte = static_cast<std::uint8_t>(column[index]);
    if (byte < kLargeByte) return byte;
    parts.second += column[index];
    return kLargeByte;
  };
  for (std::size_t pair = 0; pair < parts.first.size(); ++pair) {
    const unsigned low = half(2 * pair);
    parts.first[pair] = static_cast<char>(low | half(2 * pair + 1) << 4U);
  }
  return parts;
}

std::string unpair_bytes(std::string_view first, std::string_view second) {
  std::string column(2 * first.size(), '\0');
  auto out = column.begin();
  auto large = second.begin();
  const auto add = [&](unsigned half) {
    if (half != kLargeByte) {
      *out++ = static_cast<char>(half);
    } else if (large != second.end()) {
      *out++ = *large++;
    }
  };
  for (const char pair : first) {
    add(static_cast<std::uint8_t>(pair) % 16U);
    add(static_cast<std::uint8_t>(pair) / 16U);
  }
  if (large != second.end()) throw_damaged("a column's parts do not match");
  column.erase(out, column.end());
  return column;
}

}  // namespace

ColumnLayout best_layout(std::string_view column) {
  constexpr std::size_t kMostProbes = 1024;
  if (column.size() < kShortestLaidOut) return ColumnLayout::plain;
  const std::size_t stride = column.size() / kMostProbes | 1U;
  std::size_t probes = 0;
  std::size_t tiny = 0;
  std::size_t continued = 0;
  for (std::size_t at = 0; at < column.size(); at += stride, ++probes) {
    tiny += static_cast<std::uint8_t>(column[at]) < 3 ? 1 : 0;
    continued += goes_on(column[at]) ? 1 : 0;
  }
  if (10 * continued > probes) return ColumnLayout::split;
  return 3 * tiny > 2 * probes ? ColumnLayout::paired : ColumnLayout::plain;
}

ColumnParts lay_out(std::string_view column, ColumnLayout layout) {
  if (layout == ColumnLayout::split) return split_bytes(column);
  return layout == ColumnLayout::paired ? pair_bytes(column) : ColumnParts{std::string(column)};
}

std::string restore_column(ColumnLayout layout, std::string_view first, std::string_view second) {
  if (layout == ColumnLayout::split) return join_bytes(first, second);
  if (layout == ColumnLayout::paired) return unpair_bytes(first, second);
  if (layout != ColumnLayout::plain) throw_damaged("a column has no valid layout");
  return std::string(first);
}

}  // namespace pmc::store
