// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace pmc::aggregate {

/// A hash that is long enough to stand for what was hashed. Its seed is secret, so nobody can aim at one.
using Fingerprint = std::array<std::uint64_t, 2>;
Fingerprint fingerprint_of(std::span<const std::uint64_t> words);

}  // namespace pmc::aggregate
