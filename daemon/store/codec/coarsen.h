// SPDX-License-Identifier: GPL-2.0-or-later
// Keeping one window from filling the store.
#pragma once

#include <functional>
#include <string>

#include "store/contents.h"

namespace pmc::store {

/// The name of the thread that stands for an owner's rare threads.
inline constexpr const char* kOtherThreadsName = "[other threads]";

/// Encodes a window's detail in about `allowed` bytes at most. If it takes more, the owners that take most
/// lose detail: their rare stacks or threads first, and at last their rare functions, for which `fold` gives
/// the module's common entry. Every sample and every total by owner and module stays.
std::string encode_within(Detail detail, std::uint64_t allowed, const std::function<Id(Id function)>& fold);

}  // namespace pmc::store
