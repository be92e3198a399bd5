// SPDX-License-Identifier: GPL-2.0-or-later
// The answers that a served page asks for, each with just what it shows. They are JSON, as docs/api.md
// describes it. `event` is the name of the one to show, or empty for the usual one. All throw Error.
#pragma once

#include <string>

#include "query/browse/flame_view.h"
#include "query/request.h"

namespace pmc::present {

std::string error_view(const std::string& line);
std::string store_view(const query::Selection& selection, WallTime now);
std::string builds_view(const query::Selection& selection, WallTime now);
std::string timeline_view(const query::Selection& selection, WallTime now, const std::string& event,
                          const query::Key& key, std::size_t most_steps);
std::string flame_view(const query::Request& request, WallTime now, const std::string& event,
                       const query::FlameView& view);
std::string function_view(const query::Request& request, WallTime now, const std::string& module,
                          const std::string& function);

struct TableView {
  /// "self", "total", "samples", "change", "base", a key's name, or "rate:" and an event's.
  std::string order = "self";
  bool ascending = false;
  std::string search;  ///< Text in a label, or "/regex/". Neither heeds case.
};
std::string table_view(const query::Request& request, WallTime now, const std::string& event,
                       const TableView& view);

}  // namespace pmc::present
