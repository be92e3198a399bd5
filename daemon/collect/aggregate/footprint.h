// SPDX-License-Identifier: GPL-2.0-or-later
// How much memory windows take, which bounds each stage between the counting thread and the store.
#pragma once

#include <cstddef>

#include "collect/tally.h"

namespace pmc::aggregate {

/// A window that takes this much is ended early.
inline constexpr std::size_t kFullWindowBytes = 10U << 20U;

std::size_t bytes_of(const Stack& stack);
std::size_t bytes_of(const Task& task);
/// Without its stacks and tasks, so it takes constant time.
std::size_t flat_bytes_of(const Tally& tally);
std::size_t bytes_of(const Tally& tally);
/// With its names.
std::size_t bytes_of(const Window& window);

}  // namespace pmc::aggregate
