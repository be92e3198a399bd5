// SPDX-License-Identifier: GPL-2.0-or-later
// One function's samples, instruction by instruction.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "query/history.h"

namespace pmc::query {

struct EventColumn {
  std::string name;
  Unit unit = Unit::count;
  bool precise = false;
  Amount amount;  ///< In the function, with the samples whose addresses a roll-up has dropped.
  Amount all;     ///< Anywhere.
  double active_seconds = 0;
};

struct FunctionSamples {
  Module module;
  Function function;
  std::vector<EventColumn> events;
  /// By Frame::offset, and then by event. Events at the end may be left off.
  std::map<std::uint64_t, std::vector<Amount>> by_offset;
  std::vector<std::string> warnings;
};

/// A function that has the name which was asked for.
struct OtherFunction {
  std::string module;
  std::string build;
  std::string function;
  std::uint64_t samples = 0;
  std::string flags;  ///< What chooses it: "--module libc.so.6".
};

struct FoundFunction {
  Overview overview;
  FunctionSamples samples;
  std::vector<OtherFunction> others;  ///< The most sampled first.
};

/// Of the functions that pass the history's filter, the most sampled one that has `name`, with its tag if it
/// has one, and starts at the offset `start`. Throws Error, with the nearest names, if there is none.
FoundFunction find_function(History& history, const std::string& name, std::optional<std::uint64_t> start);

}  // namespace pmc::query
