// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/elf/archive.h"

#include <algorithm>

namespace pmc::symbols {

// Only a page's start can be mapped, and only a member that is not compressed has its magic there. So no
// directory need be read. A member is taken to reach as far as the next.
std::vector<ArchiveMember> mappable_members(const Bytes& archive) {
  constexpr std::uint64_t kPage = 4096;
  constexpr std::uint64_t kMostSearchedBytes = 2ULL << 30U;
  constexpr std::size_t kMostMembers = 256;
  if (archive.size() <= kPage || archive.text(0, 4) != "PK\x03\x04") return {};
  std::vector<std::uint64_t> starts;
  for (std::uint64_t at = kPage;
       at < std::min(archive.size(), kMostSearchedBytes) && starts.size() < kMostMembers; at += kPage) {
    if (ElfFile::has_magic(archive.slice(at, archive.size() - at))) starts.push_back(at);
  }
  starts.push_back(archive.size());
  std::vector<ArchiveMember> members;
  for (std::size_t i = 0; i + 1 < starts.size(); ++i) {
    try {
      members.push_back({starts[i], ElfFile(archive.slice(starts[i], starts[i + 1] - starts[i]))});
    } catch (const BadFile&) {
      // The others are still of use.
    }
  }
  return members;
}

}  // namespace pmc::symbols
