// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/annotate/listing.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "present/annotate/source_files.h"
#include "query/overview.h"

namespace pmc::present {
namespace {

constexpr std::uint64_t kLargestFunction = 4U << 20U;
/// How much is shown of code whose bounds are unknown, after its last sample.
constexpr std::uint64_t kUnboundedTail = 32;

std::vector<Amount> amounts_at(const query::FunctionSamples& samples, std::uint64_t offset) {
  const auto found = samples.by_offset.find(offset);
  std::vector<Amount> amounts = found == samples.by_offset.end() ? std::vector<Amount>() : found->second;
  amounts.resize(samples.events.size());
  return amounts;
}

std::vector<Instruction> sampled_offsets(const query::FunctionSamples& samples) {
  std::vector<Instruction> instructions;
  for (const auto& entry : samples.by_offset) {
    instructions.push_back({.offset = entry.first, .address = entry.first});
    instructions.back().amounts = amounts_at(samples, entry.first);
  }
  return instructions;
}

code::MachineCode read_code(const query::FunctionSamples& samples, code::Symbolizer& symbolizer) {
  const Function& function = samples.function;
  const std::uint64_t last = samples.by_offset.rbegin()->first;
  const bool bounded = last < function.start + function.size;
  const std::uint64_t size = bounded ? function.size : last - function.start;
  if (size > kLargestFunction) throw Error(function.name + " is over 4 MiB long", "use report --by line");
  code::MachineCode code =
      symbolizer.machine_code(samples.module, function.start, size, bounded ? 0 : kUnboundedTail);
  if (!code.problem.empty()) throw Error(code.problem);
  return code;
}

/// A sampled address is certain to start an instruction. So decoding takes up again at the next one,
/// after bytes of unknown meaning, and an instruction that would reach across one is not believed.
std::vector<Instruction> disassemble(const query::FunctionSamples& samples, code::Symbolizer& symbolizer,
                                     Syntax syntax) {
  const code::MachineCode code = read_code(samples, symbolizer);
  const std::uint64_t start = samples.function.start;
  std::vector<std::uint64_t> sampled;
  for (const auto& entry : samples.by_offset) {
    if (entry.first >= start) sampled.push_back(entry.first - start);
  }
  std::vector<Instruction> instructions;
  std::size_t at = 0;
  for (auto& [size, text, target] : symbolizer.disassemble(code, std::move(sampled), syntax)) {
    instructions.push_back(
        {start + at, code.address + at, code.bytes.substr(at, size), std::move(text), target});
    instructions.back().amounts = amounts_at(samples, start + at);
    at += size;
  }
  return instructions;
}

void follow_branches(Listing& listing, code::Symbolizer& symbolizer) {
  std::vector<Instruction>& all = listing.instructions;
  std::vector<Instruction*> leaving;
  std::vector<code::Lookup> targets;
  for (Instruction& branch : all) {
    if (!branch.target) continue;
    const auto inside = std::ranges::lower_bound(all, *branch.target, {}, &Instruction::address);
    if (inside != all.end() && inside->address == *branch.target) {
      inside->jumped_to = true;
    } else {
      leaving.push_back(&branch);
      // With the address for an offset, the callee's start is an address too.
      targets.push_back({.offset = *branch.target, .address = *branch.target});
    }
  }
  if (targets.empty()) return;
  const code::Names names = symbolizer.name(symbolizer.open_symbols(listing.module, true), targets);
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const Function* callee = names.of(index);
    if (callee == nullptr || !callee->named) continue;
    const std::uint64_t inside = targets[index].address - callee->start;
    leaving[index]->target_name = callee->name + (inside != 0 ? fmt::format("+0x{:x}", inside) : "");
  }
}

/// Source text is shown only where a build can tell that it is the right text.
void add_source(Listing& listing, code::Symbolizer& symbolizer, const ListingOptions& options) {
  const code::OpenedLines opened = symbolizer.open_lines(listing.module);
  std::vector<std::uint64_t> offsets;
  for (const Instruction& instruction : listing.instructions) offsets.push_back(instruction.offset);
  std::vector<lines::SourceLocation> locations = symbolizer.locate(opened.id, offsets);
  SourceFiles sources(options.source_dirs, options.public_sources, symbolizer, opened.id);
  for (std::size_t index = 0; index < offsets.size(); ++index) {
    Instruction& instruction = listing.instructions[index];
    instruction.location = std::move(locations[index]);
    if (!opened.build_found) continue;
    instruction.source = sources.text_of(instruction.location.line, instruction.offset);
    // Without the build's facts, any text would pass for its source.
    if (!symbolizer.lines_problem(opened.id).empty()) instruction.source.reset();
  }
  if (const std::string& problem = symbolizer.lines_problem(opened.id); !problem.empty())
    listing.warnings.push_back("no source lines: " + problem);
  for (std::string& warning : sources.warnings()) listing.warnings.push_back(std::move(warning));
}

/// Interpreted code is listed line by line, and whole if its source is found.
void list_script(Listing& listing, const query::FunctionSamples& samples, code::Symbolizer& symbolizer,
                 const ListingOptions& options) {
  const Function& function = samples.function;
  const code::TableId lines = symbolizer.open_lines(listing.module).id;
  std::vector<std::uint64_t> numbers;
  for (const auto& entry : samples.by_offset) numbers.push_back(entry.first);
  SourceFiles sources(options.source_dirs, options.public_sources, symbolizer, lines);
  const bool has_lines = function.start != 0 && !numbers.empty() && numbers.front() >= function.start;
  const std::vector<std::string> script =
      has_lines ? sources.script_of(listing.module.path, function, numbers) : std::vector<std::string>();
  if (!script.empty()) {
    const std::uint64_t last =
        std::max(numbers.back(), std::min<std::uint64_t>(function.start + function.size - 1, script.size()));
    numbers.resize(last - function.start + 1);
    std::iota(numbers.begin(), numbers.end(), function.start);
  }
  const std::vector<lines::SourceLocation> locations = symbolizer.locate(lines, numbers);
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    Instruction& line =
        listing.instructions.emplace_back(Instruction{.offset = numbers[index], .address = numbers[index]});
    line.amounts = amounts_at(samples, numbers[index]);
    line.location = locations[index];
    if (!script.empty()) line.source = script[numbers[index] - 1];
  }
  for (std::string& warning : sources.warnings()) listing.warnings.push_back(std::move(warning));
}

void warn_of_rollups(Listing& listing) {
  std::uint64_t all = 0;
  std::uint64_t placed = 0;
  for (const query::EventColumn& event : listing.events) all += event.amount.samples;
  for (const Instruction& instruction : listing.instructions) {
    for (const Amount& amount : instruction.amounts) placed += amount.samples;
  }
  if (placed >= all) return;
  listing.warnings.push_back(fmt::format(
      "{} of the function's {} samples are in rolled-up history that has dropped their instruction",
      all - placed, all));
}

}  // namespace

Listing make_listing(const query::FunctionSamples& samples, const ListingOptions& options) {
  Listing listing{samples.module, samples.function, samples.events, {}, samples.warnings};
  const ModuleTraits& traits = traits_of(samples.module.kind);
  code::Symbolizer symbolizer(options.debug_dirs);
  if (samples.module.kind == ModuleKind::interpreted) {
    list_script(listing, samples, symbolizer, options);
    warn_of_rollups(listing);
    return listing;
  }
  if (!traits.in_file) {
    listing.warnings.push_back(
        fmt::format("no source or disassembly, only sampled offsets: {}", traits.why_no_code));
  } else if (!samples.by_offset.empty()) {
    try {
      listing.instructions = disassemble(samples, symbolizer, options.syntax);
      follow_branches(listing, symbolizer);
    } catch (const Error& error) {
      listing.refusal = error.what();
    }
  }
  if (listing.instructions.empty()) listing.instructions = sampled_offsets(samples);
  if (traits.has_lines && listing.refusal.empty() && !samples.by_offset.empty())
    add_source(listing, symbolizer, options);
  warn_of_rollups(listing);
  if (!std::ranges::all_of(listing.events, &query::EventColumn::precise)) {
    listing.warnings.emplace_back(query::kSkidWarning);
  }
  return listing;
}

std::vector<LineSum> sampled_lines(const Listing& listing) {
  std::vector<LineSum> sums;
  std::map<std::pair<std::string_view, std::uint32_t>, std::size_t> indices;
  for (const Instruction& instruction : listing.instructions) {
    const lines::Line& line = instruction.location.line;
    if (!line.known() || !has_samples(instruction.amounts)) continue;
    const auto [index, added] = indices.try_emplace({line.file, line.number}, sums.size());
    if (added) sums.push_back({&instruction, std::vector<Amount>(listing.events.size())});
    for (std::size_t event = 0; event < listing.events.size(); ++event) {
      sums[index->second].amounts[event] += instruction.amounts[event];
    }
  }
  std::ranges::stable_sort(sums, std::greater(),
                           [](const LineSum& sum) { return sum.amounts.front().total; });
  return sums;
}

bool has_samples(const std::vector<Amount>& amounts) {
  return std::ranges::any_of(amounts, [](const Amount& amount) { return amount.samples > 0; });
}

}  // namespace pmc::present
