// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstddef>

#include "collect/source/source.h"

namespace pmc::source {

/// The size that both sources ask for, for each CPU's ring of samples.
std::size_t sample_ring_bytes(const StackSettings& stacks);

}  // namespace pmc::source
