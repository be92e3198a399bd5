// SPDX-License-Identifier: GPL-2.0-or-later
// Boils a window down to its large functions, for a scan that needs no more.
#pragma once

#include "store/contents.h"

namespace pmc::query {

/// Adds up each event's groups by function, whoever owned them, and keeps those with at least `least_part` of
/// it. Idle CPUs stay apart.
void keep_large_functions(std::vector<store::Group>& groups, double least_part);

}  // namespace pmc::query
