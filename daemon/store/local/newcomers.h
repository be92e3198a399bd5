// SPDX-License-Identifier: GPL-2.0-or-later
// Which of a window's new owners and modules get an entry first, when there is no room for all.
#pragma once

#include <functional>
#include <variant>

#include "store/contents.h"

namespace pmc::store {

using OwnerOrModule = std::variant<Owner, Module>;

/// Whether users can make any number of its kind. Other entries are never refused or merged.
bool is_users(const Owner& owner);
bool is_users(const Module& module);

/// What stands for the owners, and the modules, that have no entry of their own.
Owner other_owners();
Module other_modules();

/// The window's owners and modules of users for which `is_new` holds. Cgroups take turns, and so do process
/// names, so whoever brings most waits longest. Each brings its most sampled first.
std::vector<OwnerOrModule> newcomers_in_turn(const Window& window,
                                             const std::function<bool(const OwnerOrModule&)>& is_new);

}  // namespace pmc::store
