// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace pmc::text {

/// The greatest length of a name, in bytes.
inline constexpr std::size_t kMaxNameLength = 4096;

/// A name that fits is unchanged. A longer one keeps its start, in whole UTF-8 characters, and ends in
/// "...[cut HASH]". The hash is of the whole name, so names that differ stay different.
std::string cut_name(std::string_view name);

}  // namespace pmc::text
