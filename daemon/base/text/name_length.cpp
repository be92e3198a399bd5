// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text/name_length.h"

#include <fmt/core.h>
#include <xxhash.h>

namespace pmc::text {

std::string cut_name(std::string_view name) {
  if (name.size() <= kMaxNameLength) return std::string(name);
  // Cut names are stored, and compared between builds, so the hash must stay the same in every release.
  const std::string ending = fmt::format("...[cut {:016x}]", XXH64(name.data(), name.size(), 0));
  std::size_t kept = kMaxNameLength - ending.size();
  // A character has at most three continuation bytes.
  for (int back = 0; back < 3 && (static_cast<unsigned char>(name[kept]) & 0xC0U) == 0x80U; ++back) --kept;
  return std::string(name.substr(0, kept)) + ending;
}

}  // namespace pmc::text
