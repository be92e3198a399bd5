// SPDX-License-Identifier: GPL-2.0-or-later
// How much room functions and their names may take, on disk and in memory, and who goes without.
#pragma once

#include <algorithm>
#include <cstdint>

namespace pmc::store {

/// The bytes that functions and their names may take of a size limit.
inline std::uint64_t function_share(std::uint64_t max_size) {
  return max_size / 4;
}

/// A module that uses less of the share than this is never refused a name for what others use.
inline std::uint64_t assured_part(std::uint64_t share) {
  return share / 8;
}

/// What one module's functions would take if it shared no name.
struct ModuleUse {
  std::uint64_t function_bytes = 0;  ///< Without their names.
  std::uint64_t bytes = 0;
  bool operator==(const ModuleUse&) const = default;
};

/// What a module may still add.
enum class Allowance : std::uint8_t {
  names,    ///< Functions with any name.
  offsets,  ///< Functions whose name is stored already, and bare offsets.
  nothing,
};

/// A module may grow until it uses as much as is still free, so one alone takes half of the share.
inline Allowance allowance_of(const ModuleUse& module, std::uint64_t used, std::uint64_t share) {
  const std::uint64_t most = std::max(share - std::min(share, used), assured_part(share));
  if (module.bytes < most) return Allowance::names;
  return module.function_bytes < most ? Allowance::offsets : Allowance::nothing;
}

/// The name of the entry that stands for the functions of a module that got no entry, or lost theirs.
inline constexpr const char* kNotKeptName = "[functions not kept]";

inline constexpr const char* kOverShareReason =
    "it has more names than its part of the store holds, so the rest are read from its file if that is at "
    "hand; raise --max-size";

}  // namespace pmc::store
