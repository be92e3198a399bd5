// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace pmc::symbols {

/// A program header.
struct Segment {
  std::uint32_t type = 0;
  std::uint32_t flags = 0;
  std::uint64_t offset = 0;
  std::uint64_t address = 0;
  std::uint64_t size = 0;  ///< In the file.
};

inline constexpr std::uint64_t kMostSegments = 1024;

/// Converts offsets in a file to link-time addresses, which nm, objdump and DWARF use.
class Layout {
 public:
  Layout() = default;
  explicit Layout(const std::vector<Segment>& segments);
  [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t offset) const;
  [[nodiscard]] const std::vector<Segment>& loads() const { return loads_; }

 private:
  std::vector<Segment> loads_;
};

}  // namespace pmc::symbols
