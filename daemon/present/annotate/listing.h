// SPDX-License-Identifier: GPL-2.0-or-later
// A function's instructions, with their source and their samples.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "code/instruction.h"
#include "code/lines/source_location.h"
#include "query/function_samples.h"

namespace pmc::present {

using code::Syntax;

struct ListingOptions {
  std::vector<std::string> debug_dirs;
  std::vector<std::string> source_dirs;
  Syntax syntax = Syntax::att;
  bool public_sources = false;  ///< Outside `source_dirs`, only files that everyone may read are shown.
};

struct Instruction {
  std::uint64_t offset = 0;   ///< As Frame::offset.
  std::uint64_t address = 0;  ///< As the linker and objdump have it; without a file, the offset.
  std::string bytes;
  std::string text;                     ///< Empty if the code is not at hand.
  std::optional<std::uint64_t> target;  ///< The address that it jumps to or calls.
  std::string target_name;              ///< If that lies outside the function.
  bool jumped_to = false;
  lines::SourceLocation location;
  std::optional<std::string> source;  ///< The text of its line.
  std::vector<Amount> amounts;        ///< By event.
};

struct Listing {
  Module module;
  Function function;
  std::vector<query::EventColumn> events;
  /// In the order of their addresses. If the code is not at hand, only those that have samples.
  std::vector<Instruction> instructions;
  std::vector<std::string> warnings;
  /// "cause; remedy" if the code was in a file, and that very build cannot be found or decoded.
  std::string refusal;
};

/// Opens the module's file, its debug data and its sources, which may take a while.
Listing make_listing(const query::FunctionSamples& samples, const ListingOptions& options);

/// One source line's part of a listing.
struct LineSum {
  const Instruction* first = nullptr;
  std::vector<Amount> amounts;  ///< By event.
};

/// The lines that have samples, with most of the first event first.
std::vector<LineSum> sampled_lines(const Listing& listing);

bool has_samples(const std::vector<Amount>& amounts);

}  // namespace pmc::present
