// SPDX-License-Identifier: GPL-2.0-or-later
// Copies of stacks are large, and live for one round. Allocating each anew takes a tenth of a sample's cost.
#pragma once

#include <memory>

#include "base/model/record.h"

namespace pmc::source {

/// An empty stack. The memory of its slice is kept for reserve_slice() when it goes. Any thread may call.
std::shared_ptr<SampledStack> make_stack();

/// Gives the stack an empty slice with room for so many bytes.
void reserve_slice(SampledStack& stack, std::size_t bytes);

}  // namespace pmc::source
