// SPDX-License-Identifier: GPL-2.0-or-later
// The formats that libelf does not unpack, and the limits on all unpacking.
#pragma once

#include "code/tables/scratch.h"

namespace pmc::symbols {

/// Symbols and frame information shrink to a thirtieth at best. What shrinks far more was made to do harm.
inline constexpr std::uint64_t kMostPackingRatio = 100;

// All of these throw BadFile.

void check_unpacked_size(std::uint64_t size, std::uint64_t most);
/// The first MiB is free.
void check_packing_ratio(std::uint64_t unpacked, std::uint64_t packed, std::uint64_t most_ratio);
/// Zeros do not count as packed bytes, since they cost a sparse file nothing.
std::uint64_t count_nonzero(std::string_view packed);

std::string unpack_zstd(std::string_view packed, std::uint64_t size);
/// At most 256 MiB. A large result is appended to the work file.
Bytes unpack_xz(const Bytes& packed, const WorkFile& work_file);

}  // namespace pmc::symbols
