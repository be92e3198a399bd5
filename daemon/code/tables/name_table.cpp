// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/tables/name_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text/name_length.h"
#include "code/tables/plain_name.h"

namespace pmc::symbols {
namespace {

constexpr std::uint64_t kShortestStride = 64;
constexpr std::uint64_t kRangesInOneRead = 1024;
constexpr std::uint64_t kLongestIndex = 512;

}  // namespace

std::string explain_damage(const std::string& damage) {
  return "the file " + damage +
         (damage == kNoRoomForScratch ? "; free some in /var/tmp, or set TMPDIR"
                                      : "; reinstall or rebuild it");
}

NameTable::NameTable(const Bytes& table, std::string module_name)
    : module_name_(std::move(module_name)), size_(table.size()) {
  const auto trailer = table.get<NameTableTrailer>(size_ - sizeof(NameTableTrailer));
  std::uint64_t at = 0;
  const auto take = [&](std::uint64_t size) { return table.slice(std::exchange(at, at + size), size); };
  pool_ = take(trailer.pool_size);
  ranges_ = take(trailer.range_count * sizeof(SymbolRange));
  const Bytes segments = take(trailer.segment_count * sizeof(Segment));
  const Bytes reason = take(trailer.reason_size);
  if (at + sizeof trailer != size_ || trailer.segment_count > kMostSegments)
    throw BadFile("gave a malformed table of names");

  std::vector<Segment> loads(trailer.segment_count);
  segments.read(0, loads.data(), segments.size());
  layout_ = Layout(loads);
  unnamed_reason_ = text::cut_name(reason.c_string(0));
  stripped_ = trailer.stripped != 0;
  stride_ = std::max(kShortestStride, trailer.range_count / kLongestIndex + 1);
  for (std::uint64_t index = 0; index < trailer.range_count; index += stride_)
    index_.push_back(start_of(index));
}

std::uint64_t NameTable::memory() const {
  return sizeof *this + size_ - scratch_bytes() + index_.size() * sizeof(std::uint64_t) +
         layout_.loads().size() * sizeof(Segment) + module_name_.size() + unnamed_reason_.size();
}

std::uint64_t NameTable::start_of(std::uint64_t index) const {
  return ranges_.get<SymbolRange>(index * sizeof(SymbolRange)).start;
}

/// The searches are written out since the standard's may assume what nobody has checked: that all is in
/// order.
SymbolRange NameTable::last_range_up_to(std::uint64_t address, ReadBuffer& ranges) const {
  if (index_.empty()) return {};
  std::uint64_t low = 0;
  std::uint64_t high = index_.size();
  const auto narrow = [&](std::uint64_t width, const auto& start_at) {
    while (high - low > width) {
      const std::uint64_t middle = (low + high) / 2;
      (start_at(middle) <= address ? low : high) = middle;
    }
  };
  narrow(1, [&](std::uint64_t index) { return index_[index]; });
  low *= stride_;
  high = std::min(low + stride_, ranges_.size() / sizeof(SymbolRange));
  narrow(kRangesInOneRead, [&](std::uint64_t index) { return start_of(index); });
  ranges.read(low * sizeof(SymbolRange), (high - low) * sizeof(SymbolRange));
  const auto range_at = [&](std::uint64_t index) {
    return ranges.get<SymbolRange>(index * sizeof(SymbolRange));
  };
  narrow(1, [&](std::uint64_t index) { return range_at(index).start; });
  return range_at(low);
}

std::string NameTable::name_of(const SymbolRange& range) const {
  if (range.name == SymbolRange::kNameless) return {};
  std::string name = pool_.c_string(range.name & kNameBits);
  // Names that differ only beyond what is read lie in different places.
  const bool whole = name.size() < Bytes::kLongestName;
  if ((range.name & kStubBit) == 0) {
    name = plain_name(std::move(name));
  } else {
    name.resize(std::min(name.size(), name.find('@')));
    if (!name.empty()) name += kStubSuffix;
  }
  if (!whole && name.size() > text::kMaxNameLength) name += std::to_string(range.name);
  if ((range.name & kSharedBit) != 0 && !name.empty() &&
      name.size() + kSharedSuffix.size() <= text::kMaxNameLength)
    name += kSharedSuffix;
  return text::cut_name(name);
}

Function NameTable::function_at(std::uint64_t offset, std::uint64_t known_address) const {
  ReadBuffer buffer = ranges();
  return function_at(offset, known_address, buffer);
}

Function NameTable::function_at(std::uint64_t offset, std::uint64_t known_address, ReadBuffer& ranges) const {
  const auto address = known_address != 0 ? known_address : layout_.address_of(offset);
  if (!address) return bare_offset(offset, module_name_);
  try {
    SymbolRange range = last_range_up_to(*address, ranges);
    const std::uint64_t inside = *address - range.start;
    if (!range.holds(*address) || inside > offset || offset - inside > UINT64_MAX - range.size)
      range = {*address, 1};
    Function function{.start = offset - (*address - range.start), .size = range.size, .name = name_of(range)};
    function.named = !function.name.empty();
    if (!function.named) function.name = fmt::format("{}+{:#x}", module_name_, range.start);
    return function;
  } catch (const BadFile&) {
    return bare_offset(offset, module_name_);  // The scratch file's disk failed.
  }
}

}  // namespace pmc::symbols
