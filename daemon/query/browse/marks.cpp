// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/browse/marks.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace pmc::query {
namespace {

auto value_of(const Module& module) {
  return std::tuple<std::string_view, std::string_view, std::string_view>(module.identity, module.name,
                                                                          module.path);
}

auto value_of(const Code& code) {
  return std::tuple(code.start, std::string_view(code.name), value_of(*code.module));
}

/// A matching goes by addresses, and each History has its own.
Matching for_frames(const Matching& matching, std::span<const TreeFrame> frames) {
  std::map<decltype(value_of(Module())), const std::string*> modules;
  std::map<decltype(value_of(Code())), const std::string*> functions;
  std::set<decltype(value_of(Module()))> rebuilt;
  for (const auto& [module, name] : matching.modules) modules[value_of(*module)] = &name;
  for (const auto& [code, name] : matching.functions) functions[value_of(*code)] = &name;
  for (const Module* module : matching.rebuilt) rebuilt.insert(value_of(*module));
  Matching own;
  for (const TreeFrame& frame : frames) {
    if (frame.origin == nullptr) continue;
    if (const auto name = modules.find(value_of(*frame.origin)); name != modules.end())
      own.modules[frame.origin] = *name->second;
    if (rebuilt.contains(value_of(*frame.origin))) own.rebuilt.insert(frame.origin);
    if (const auto name = frame.code ? functions.find(value_of(*frame.code)) : functions.end();
        name != functions.end())
      own.functions[frame.code] = *name->second;
  }
  return own;
}

}  // namespace

std::vector<const RowChange*> rows_of_frames(std::span<const TreeFrame> frames, const EventComparison& event,
                                             const Matching& matching) {
  const auto label = [&](const RowChange& row, std::string_view key) {
    const auto place = std::ranges::find(event.keys, key, &Key::name);
    return place == event.keys.end() ? "" : label_text(row.labels[place - event.keys.begin()]);
  };
  std::map<std::pair<std::string, std::string>, const RowChange*> rows;
  for (const RowChange& row : event.rows) {
    const RowChange*& kept = rows[{label(row, "module"), label(row, "function")}];
    if (kept == nullptr || (row.significant && !kept->significant)) kept = &row;
  }
  const Matching own = for_frames(matching, frames);
  std::vector<const RowChange*> found;
  for (const TreeFrame& frame : frames) {
    const auto row = frame.kind != TreeFrame::Kind::code
                         ? rows.end()
                         : rows.find({own.module_name(*frame.origin),
                                      frame.code != nullptr ? own.function_name(*frame.code) : ""});
    found.push_back(row == rows.end() ? nullptr : row->second);
  }
  return found;
}

}  // namespace pmc::query
