// SPDX-License-Identifier: GPL-2.0-or-later
// Attributes of DWARF entries.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <string_view>

namespace pmc::lines {

// Both also look in the entry that this one is an instance or the definition of.

/// Empty if it is missing. It lasts as long as the file is open.
inline std::string_view text_attribute(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
  return text == nullptr ? "" : text;
}

inline std::optional<Dwarf_Word> number_attribute(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

/// Entries that nest deeper are taken for damage.
inline constexpr int kDeepestEntry = 256;

}  // namespace pmc::lines
