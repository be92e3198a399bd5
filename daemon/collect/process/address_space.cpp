// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/address_space.h"

#include <algorithm>

namespace pmc::process {
namespace {

/// What the allocator and a shared pointer add to a chunk or an index.
constexpr std::size_t kHolderBytes = 96;

void replace_in(std::vector<Range>& ranges, std::uint64_t start, std::uint64_t end, Range* with) {
  auto first = std::ranges::upper_bound(ranges, start, {}, &Range::end);
  const auto last = std::ranges::lower_bound(ranges, end, {}, &Range::start);
  if (with != nullptr && last - first == 1 && first->start == start && first->end == end) {
    *first = std::move(*with);
    return;
  }
  std::vector<Range> pieces;
  if (first != last && first->start < start) pieces.push_back(first->part(first->start, start));
  if (with != nullptr) pieces.push_back(std::move(*with));
  if (first != last && last[-1].end > end) pieces.push_back(last[-1].part(end, last[-1].end));
  first = ranges.erase(first, last);
  ranges.insert(first, std::move_iterator(pieces.begin()), std::move_iterator(pieces.end()));
}

}  // namespace

// Records and /proc can differ on a file's device, and its path can change, but hardly both.
bool Range::agrees_with(const Range& other) const {
  if (!file || !other.file) return file == other.file;
  const bool same_device =
      file->device_major == other.file->device_major && file->device_minor == other.file->device_minor;
  return start - offset == other.start - other.offset && file->inode == other.file->inode &&
         ((same_device && file->inode != 0) || file->path == other.file->path);
}

Range Range::part(std::uint64_t from, std::uint64_t to) const {
  Range piece = *this;
  piece.start = std::max(start, from);
  piece.end = std::min(end, to);
  piece.offset += piece.start - start;
  return piece;
}

std::size_t AddressSpace::map(Range range) {
  return range.end > range.start ? replace(range.start, range.end, &range) : 0;
}

std::size_t AddressSpace::unmap(std::uint64_t start, std::uint64_t end) {
  const Range* first = from(start);
  return end > start && first != nullptr && first->start < end ? replace(start, end, nullptr) : 0;
}

std::size_t AddressSpace::replace(std::uint64_t start, std::uint64_t end, Range* with) {
  std::size_t allocated = 2 * sizeof(Range);
  if (index_.use_count() != 1) {
    index_ = index_ ? std::make_shared<Index>(*index_) : std::make_shared<Index>();
    allocated += kHolderBytes + index_->entries.size() * sizeof(Entry);
  }
  std::vector<Entry>& entries = index_->entries;
  if (entries.empty()) entries.push_back({0, std::make_shared<Chunk>()});
  auto first = std::min(std::ranges::upper_bound(entries, start, {}, &Entry::end), entries.end() - 1);
  const auto last = std::min(std::ranges::lower_bound(entries, end, {}, &Entry::end), entries.end() - 1);
  if (first->chunk.use_count() != 1) {
    first->chunk = std::make_shared<Chunk>(*first->chunk);
    allocated += kHolderBytes + 2 * first->chunk->ranges.size() * sizeof(Range);
  }
  std::vector<Range>& ranges = first->chunk->ranges;
  if (last != first) {
    ranges.insert(ranges.end(), last->chunk->ranges.begin(), last->chunk->ranges.end());
    allocated += last->chunk->ranges.size() * sizeof(Range);
    entries.erase(first + 1, last + 1);
  }
  replace_in(ranges, start, end, with);

  if (ranges.empty()) {
    entries.erase(first);
    return allocated;
  }
  first->end = ranges.back().end;
  while (ranges.size() > kMostInChunk) {
    const auto moved = ranges.end() - kMostInChunk / 2;
    Entry upper{first->end, std::make_shared<Chunk>()};
    upper.chunk->ranges.assign(std::move_iterator(moved), std::move_iterator(ranges.end()));
    ranges.erase(moved, ranges.end());
    ranges.shrink_to_fit();
    first->end = ranges.back().end;
    first = entries.insert(first + 1, std::move(upper)) - 1;
  }
  return allocated;
}

Range* AddressSpace::from(std::uint64_t address) const {
  if (!index_) return nullptr;
  const auto entry = std::ranges::upper_bound(index_->entries, address, {}, &Entry::end);
  if (entry == index_->entries.end()) return nullptr;
  return &*std::ranges::upper_bound(entry->chunk->ranges, address, {}, &Range::end);
}

void AddressSpace::each(const std::function<void(const Range&)>& visit) const {
  if (!index_) return;
  for (const Entry& entry : index_->entries) std::ranges::for_each(entry.chunk->ranges, std::cref(visit));
}

std::vector<const Range*> AddressSpace::walkable() const {
  constexpr std::size_t kMostWalkable = 1024;
  std::vector<const Range*> ranges;
  each([&](const Range& range) {
    if (range.image || !range.file) ranges.push_back(&range);
  });
  if (ranges.size() > kMostWalkable)
    std::erase_if(ranges, [](const Range* range) { return !range->sampled; });
  ranges.resize(std::min(ranges.size(), kMostWalkable));
  return ranges;
}

std::size_t AddressSpace::share_of_bytes(std::uint64_t census,
                                         const std::function<std::size_t(Range&)>& weigh) const {
  if (!index_) return 0;
  if (index_->weight.census != census) {
    index_->weight = {census, kHolderBytes + index_->entries.capacity() * sizeof(Entry)};
    for (const auto& [end, chunk] : index_->entries) {
      if (chunk->weight.census != census) {
        chunk->weight = {census, kHolderBytes + chunk->ranges.capacity() * sizeof(Range)};
        for (Range& range : chunk->ranges) chunk->weight.bytes += weigh(range);
      }
      index_->weight.bytes += chunk->weight.bytes / static_cast<std::size_t>(chunk.use_count());
    }
  }
  return index_->weight.bytes / static_cast<std::size_t>(index_.use_count());
}

}  // namespace pmc::process
