// SPDX-License-Identifier: GPL-2.0-or-later
// Where in an explained function the cycles go, and which of its loads are waited for.
#pragma once

#include "query/explain/explain.h"

namespace pmc::query {

/// Only rows by function get any.
void add_hot_places(Explanation& explanation, const Selection& selection, bool reads_lines,
                    const ProfileSource& profile_of);

}  // namespace pmc::query
