// SPDX-License-Identifier: GPL-2.0-or-later
// Branches and loads, from the terms of the kernel's drivers. Both sources get them in those.
#pragma once

#include <cstdint>
#include <optional>

#include "base/model/operation.h"

namespace pmc::source {

/// Nothing for an entry that the driver has blanked.
std::optional<SampledOperation> branch_from(std::uint64_t from, std::uint64_t to, bool mispredicted,
                                            bool predicted);

/// `source` is a perf_mem_data_src. Nothing if it does not tell of a load.
std::optional<SampledOperation> load_from(std::uint64_t pc, std::uint64_t address, std::uint64_t source,
                                          std::uint32_t latency);

}  // namespace pmc::source
