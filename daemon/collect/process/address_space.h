// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "collect/tally.h"

namespace pmc::process {

/// A file as records of its mappings name it, or the vdso. All of its ranges share one.
struct FileName {
  std::uint32_t device_major = 0;
  std::uint32_t device_minor = 0;
  std::uint64_t inode = 0;
  std::uint64_t inode_generation = 0;
  std::string path;
  bool operator==(const FileName&) const = default;
};

/// Executable memory.
struct Range {
  static constexpr std::uint8_t kSnapshotsToSettle = 4;

  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;              ///< Of `start`, in the file.
  std::shared_ptr<const FileName> file;  ///< Null for anonymous memory.
  std::shared_ptr<Image> image;          ///< Null also until the file is opened.
  Nanos since = 0;                       ///< Before this, something else may have been there.
  Nanos seen = 0;                        ///< When it was mapped, or a snapshot showed it.
  /// Its process cannot unload it: the program, its loader, the vdso or the C library.
  bool permanent = false;
  /// If not 0, other code has been at this address, so it may change and change back between two snapshots.
  /// So many more must agree before they vouch for it.
  std::uint8_t unsettled = 0;
  bool sampled = false;

  /// Whether it has the same code as `other`, where they overlap.
  [[nodiscard]] bool agrees_with(const Range& other) const;
  /// The part of it between two addresses.
  [[nodiscard]] Range part(std::uint64_t from, std::uint64_t to) const;
};

/// The kernel reports no unmapping, so a range stays until another takes its place. Copies share their
/// ranges, and a change to one copies only the chunk that it touches, and the list of chunks.
class AddressSpace {
 public:
  static constexpr std::size_t kMostInChunk = 128;

  /// Replaces whatever it overlaps. This and unmap() return about how many bytes they allocated.
  std::size_t map(Range range);
  std::size_t unmap(std::uint64_t start, std::uint64_t end);
  [[nodiscard]] bool empty() const { return !index_ || index_->entries.empty(); }

  /// The first range that ends after `address`, or null. A change to it is seen by all copies of the space,
  /// so change only `image` and `sampled`.
  [[nodiscard]] Range* from(std::uint64_t address) const;
  [[nodiscard]] Range* find(std::uint64_t address) const {
    Range* range = from(address);
    return range != nullptr && range->start <= address ? range : nullptr;
  }
  /// In the order of their addresses. `visit` must not change the space.
  void each(const std::function<void(const Range&)>& visit) const;
  /// Those that stacks can be walked through, in order: anonymous memory and opened files. Of a very large
  /// space it gives only those that have been sampled, and never more than 1024.
  [[nodiscard]] std::vector<const Range*> walkable() const;

  /// Its part of the memory that it shares with its copies. `weigh` gives what a range refers to. It is
  /// called once for a range in each `census`, which is a number that the caller changes whenever spaces
  /// have.
  [[nodiscard]] std::size_t share_of_bytes(std::uint64_t census,
                                           const std::function<std::size_t(Range&)>& weigh) const;

 private:
  struct Weight {
    std::uint64_t census = 0;
    std::size_t bytes = 0;
  };
  struct Chunk {
    std::vector<Range> ranges;  ///< Sorted and disjoint, and never none.
    Weight weight;
  };
  struct Entry {
    std::uint64_t end = 0;  ///< Of the chunk's last range.
    std::shared_ptr<Chunk> chunk;
  };
  struct Index {
    std::vector<Entry> entries;
    Weight weight;
  };

  std::size_t replace(std::uint64_t start, std::uint64_t end, Range* with);

  std::shared_ptr<Index> index_;
};

}  // namespace pmc::process
