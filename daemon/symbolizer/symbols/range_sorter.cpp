// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/range_sorter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace pmc::symbols {
namespace {

constexpr auto kSortsBefore = [](const SymbolRange& a, const SymbolRange& b) {
  if (a.start != b.start) return a.start < b.start;
  return a.size != b.size ? a.size > b.size : a.name < b.name;
};
constexpr auto kHeadSortsAfter = [](const auto& a, const auto& b) { return kSortsBefore(b.range, a.range); };

/// A radix sort by the start. With std::sort, sorting is the largest part of loading a library.
void sort_ranges(std::vector<SymbolRange>& ranges) {
  constexpr unsigned kDigitBits = 11;
  constexpr std::size_t kDigits = 1U << kDigitBits;
  if (ranges.size() < kDigits / 8) {
    std::ranges::sort(ranges, kSortsBefore);
    return;
  }
  std::uint64_t varying = 0;
  for (const SymbolRange& range : ranges) varying |= range.start ^ ranges.front().start;
  std::vector<SymbolRange> other(ranges.size());
  while (varying != 0) {
    const int shift = std::countr_zero(varying);
    varying &= ~((kDigits - 1) << shift);
    std::array<std::uint32_t, kDigits> places{};
    for (const SymbolRange& range : ranges) ++places[(range.start >> shift) % kDigits];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    for (const SymbolRange& range : ranges) other[places[(range.start >> shift) % kDigits]++] = range;
    ranges.swap(other);
  }
  for (auto first = ranges.begin(); first != ranges.end();) {
    auto last = first + 1;
    while (last != ranges.end() && last->start == first->start) ++last;
    if (last - first > 1) std::sort(first, last, kSortsBefore);
    first = last;
  }
}

}  // namespace

SymbolRange SortedRanges::Run::take() {
  constexpr std::uint64_t kBufferBytes = 8192;
  if (next == buffer.size()) {
    const std::uint64_t size = std::min(kBufferBytes, unread.size());
    if (size == 0) return kNoMoreRanges;
    buffer.resize(size / sizeof(SymbolRange));
    unread.read(0, buffer.data(), size);
    unread = unread.slice(size, unread.size() - size);
    next = 0;
  }
  return buffer[next++];
}

SortedRanges::SortedRanges(const std::vector<Bytes>& runs, std::vector<SymbolRange> last_run) {
  for (const Bytes& run : runs) runs_.push_back({.unread = run});
  if (!last_run.empty()) runs_.push_back({.buffer = std::move(last_run)});
  for (std::size_t run = 0; run < runs_.size(); ++run) heap_.push_back({runs_[run].take(), run});
  std::ranges::make_heap(heap_, kHeadSortsAfter);
}

SymbolRange SortedRanges::take() {
  if (heap_.empty()) return kNoMoreRanges;
  if (heap_.size() > 1) std::ranges::pop_heap(heap_, kHeadSortsAfter);
  Head& head = heap_.back();
  const SymbolRange taken = std::exchange(head.range, runs_[head.run].take());
  if (head.range.size == 0) {
    heap_.pop_back();
  } else if (heap_.size() > 1) {
    std::ranges::push_heap(heap_, kHeadSortsAfter);
  }
  return taken;
}

void RangeSorter::add(std::uint64_t start, std::uint64_t size, std::uint32_t name) {
  if (ranges_.size() == run_length_) {
    const std::uint64_t offset = scratch_.size();
    if (offset / sizeof(SymbolRange) + run_length_ > kMostFunctions) throw BadFile(kTooManyFunctions);
    sort_ranges(ranges_);
    scratch_.append(
        Bytes({reinterpret_cast<const char*>(ranges_.data()), run_length_ * sizeof(SymbolRange)}, nullptr));
    run_offsets_.push_back(offset);
    ranges_.clear();
  }
  add_range(ranges_, start, size, name);
}

SortedRanges RangeSorter::sorted(const Bytes& runs) && {
  std::vector<Bytes> own;
  for (const std::uint64_t offset : run_offsets_)
    own.push_back(runs.slice(offset, run_length_ * sizeof(SymbolRange)));
  sort_ranges(ranges_);
  return {own, std::move(ranges_)};
}

}  // namespace pmc::symbols
