// SPDX-License-Identifier: GPL-2.0-or-later
// Java's names, and the compressed numbers of HotSpot's tables.
#include <algorithm>

#include "base/text/name_length.h"
#include "code/runtimes/hotspot/hotspot.h"

namespace pmc::runtimes::hotspot {
namespace {

/// Takes one type off a signature, and gives it without its package.
std::string take_type(std::string_view& signature) {
  constexpr std::string_view kLetters = "BCDFIJSZ";
  constexpr std::array kPrimitives{"byte", "char", "double", "float", "int", "long", "short", "boolean"};
  std::string brackets;
  for (; signature.starts_with('['); signature.remove_prefix(1)) brackets += "[]";
  if (signature.empty()) return brackets;
  const std::size_t primitive = kLetters.find(signature.front());
  const std::size_t end =
      primitive != std::string_view::npos ? 1 : std::min(signature.find(';'), signature.size() - 1) + 1;
  const std::string_view type = signature.substr(0, end);
  signature.remove_prefix(end);
  if (primitive != std::string_view::npos) return kPrimitives.at(primitive) + brackets;
  const std::size_t slash = type.rfind('/');
  const std::size_t start = slash == std::string_view::npos ? 1 : slash + 1;
  return std::string(type.substr(start, type.size() - std::min(type.size(), start + 1))) + brackets;
}

}  // namespace

std::string method_name(std::string_view holder, std::string_view name, std::string_view signature) {
  // The name of a hidden class, such as a lambda's, ends in its address, which differs in every run.
  std::string whole(holder.substr(0, std::min(holder.find("+0x"), holder.find("/0x"))));
  std::ranges::replace(whole, '/', '.');
  whole.append(".").append(name).append("(");
  signature = signature.substr(0, signature.find(')')).substr(signature.starts_with('(') ? 1 : 0);
  while (!signature.empty() && whole.size() <= text::kMaxNameLength) {
    whole += take_type(signature);
    if (!signature.empty()) whole += ", ";
  }
  return text::cut_name(whole + ")");
}

std::uint32_t CompressedStream::take() {
  constexpr unsigned kFirstHigh = 192;
  constexpr unsigned kLongest = 5;
  std::uint32_t sum = 0;
  for (unsigned index = 0; index < kLongest; ++index) {
    const unsigned byte = take_byte();
    sum += (byte - excluded_) << (6 * index);
    if (byte < kFirstHigh) break;
  }
  return sum;
}

std::int32_t CompressedStream::take_signed() {
  const std::uint32_t value = take();
  return static_cast<std::int32_t>(value >> 1U ^ -(value & 1U));
}

std::vector<LineRow> decode_lines(CompressedStream stream) {
  constexpr unsigned kLongForm = 0xFF;
  constexpr std::size_t kMostRows = 32768;
  std::vector<LineRow> rows;
  LineRow row;
  for (unsigned steps = stream.take_byte(); steps != 0 && rows.size() < kMostRows;
       steps = stream.take_byte()) {
    row.position += steps == kLongForm ? stream.take_signed() : steps >> 3U;
    row.line += steps == kLongForm ? stream.take_signed() : steps & 7U;
    rows.push_back(row);
  }
  std::ranges::stable_sort(rows, {}, &LineRow::position);
  return rows;
}

}  // namespace pmc::runtimes::hotspot
