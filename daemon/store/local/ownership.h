// SPDX-License-Identifier: GPL-2.0-or-later
// Making sure that nobody has laid out a store's files for its writer to fill.
#pragma once

#include <string>

namespace pmc::store {

/// Throws Error if the folder, or anything under one of the store's names in it, is a stranger's.
/// Otherwise, a database that is missing or empty is left empty and private.
void claim_database(const std::string& dir);

}  // namespace pmc::store
