// SPDX-License-Identifier: GPL-2.0-or-later
// An unwind table as it is kept from one run to the next. It is a cache, so one that does not fit is compiled
// again.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "code/unwind/table.h"

namespace pmc::code {

/// The bytes that are kept for the build with that identity, or none.
using ReadKeptTable = std::function<std::string(const std::string& identity)>;

/// Stands for all that a table depends on beside its build: the symbolizer's own file, and what the
/// symbolizer says of the frame information. It is never 0.
std::uint64_t table_recipe(std::string_view sources);

std::string pack_table(const unwind::Table& table, std::uint64_t recipe);
/// Nothing if it is damaged, or of another recipe.
std::optional<unwind::Table> unpack_table(std::string bytes, std::uint64_t recipe);

}  // namespace pmc::code
