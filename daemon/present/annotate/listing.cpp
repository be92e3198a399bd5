// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/annotate/listing.h"

#include <fmt/core.h>

#include <algorithm>

#include "code/lines/line_table.h"
#include "code/symbols/file_names.h"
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

std::string read_code(const query::FunctionSamples& samples, const symbols::ElfFile& file) {
  const Function& function = samples.function;
  std::uint64_t size = function.size;
  if (!samples.by_offset.empty() && samples.by_offset.rbegin()->first >= function.start + size) {
    size = std::min(samples.by_offset.rbegin()->first + kUnboundedTail, file.bytes().size()) - function.start;
  }
  if (size > kLargestFunction) throw Error(function.name + " is over 4 MiB long", "use report --by line");
  return file.bytes().text(function.start, size);
}

/// A sampled address is certain to start an instruction. So decoding takes up again at the next one,
/// after bytes of unknown meaning, and an instruction that would reach across one is not believed.
std::vector<Instruction> disassemble(const query::FunctionSamples& samples, const symbols::ElfFile& file,
                                     Syntax syntax) {
  const Disassembler disassembler(file.machine(), syntax);
  const std::uint64_t start = samples.function.start;
  const std::uint64_t base = file.layout().address_of(start).value_or(start);
  const std::string code = read_code(samples, file);
  std::vector<Instruction> instructions;
  for (std::size_t at = 0; at < code.size(); at += instructions.back().bytes.size()) {
    const auto next = samples.by_offset.upper_bound(start + at);
    const std::string_view room = std::string_view(code).substr(
        at, next == samples.by_offset.end() ? SIZE_MAX : next->first - start - at);
    Decoded decoded = disassembler.decode(room, base + at);
    const std::string bytes(room.substr(0, decoded.size));
    instructions.push_back({start + at, base + at, bytes, std::move(decoded.text), decoded.target});
    instructions.back().amounts = amounts_at(samples, start + at);
  }
  return instructions;
}

void follow_branches(Listing& listing, const symbols::Build& build) {
  const symbols::Layout layout = build.code->layout();
  std::optional<symbols::FileNames> names;
  std::vector<Instruction>& all = listing.instructions;
  for (Instruction& branch : all) {
    if (!branch.target) continue;
    const auto inside = std::ranges::lower_bound(all, *branch.target, {}, &Instruction::address);
    if (inside != all.end() && inside->address == *branch.target) {
      inside->jumped_to = true;
    } else if (const auto offset = layout.offset_of(*branch.target)) {
      if (!names) names.emplace(*build.code, build.debug);
      const Function callee = names->function_at(*offset, listing.module.name);
      if (!callee.named) continue;
      branch.target_name = callee.name;
      if (*offset != callee.start) branch.target_name += fmt::format("+0x{:x}", *offset - callee.start);
    }
  }
}

void add_source(Listing& listing, const symbols::Build& build, const ListingOptions& options) {
  lines::LineTable table(listing.module, build);
  if (!table.problem().empty()) listing.warnings.push_back("no source lines: " + table.problem());
  SourceFiles sources(options.source_dirs, table);
  for (Instruction& instruction : listing.instructions) {
    instruction.place = table.at(instruction.offset);
    instruction.source = sources.text_of(instruction.place.line, instruction.offset);
  }
  for (std::string& warning : sources.warnings()) listing.warnings.push_back(std::move(warning));
}

void list_file(Listing& listing, const query::FunctionSamples& samples, const ListingOptions& options) {
  const symbols::Build build = symbols::find_build(samples.module, options.debug_dirs);
  if (!build.code) throw Error(build.problem);
  listing.instructions = disassemble(samples, *build.code, options.syntax);
  follow_branches(listing, build);
  add_source(listing, build, options);
}

const char* why_no_code(ModuleKind kind) {
  if (kind == ModuleKind::jit) return "JIT code is gone with its process";
  if (kind == ModuleKind::unsampled) return "these events were counted, but not sampled";
  if (kind == ModuleKind::vdso) return "the vdso is in no file";
  if (kind == ModuleKind::unknown) return "the file that held this code is unknown";
  return "the kernel rewrites its code as it runs, and no file holds what ran";
}

void warn_of_rollups(Listing& listing) {
  std::uint64_t all = 0;
  std::uint64_t placed = 0;
  for (const query::EventColumn& event : listing.events) all += event.amount.samples;
  for (const Instruction& instruction : listing.instructions) {
    for (const Amount& amount : instruction.amounts) placed += amount.samples;
  }
  if (placed >= all) return;
  listing.warnings.push_back(
      fmt::format("{} of the function's {} samples are in rolled-up history, and so at no instruction",
                  all - placed, all));
}

}  // namespace

Listing make_listing(const query::FunctionSamples& samples, const ListingOptions& options) {
  Listing listing{samples.module, samples.function, samples.events, {}, samples.warnings};
  if (samples.module.kind != ModuleKind::file) {
    listing.warnings.push_back(
        fmt::format("no source or disassembly, only sampled offsets: {}", why_no_code(samples.module.kind)));
  } else if (!samples.by_offset.empty()) {
    try {
      list_file(listing, samples, options);
    } catch (const symbols::BadFile& damage) {
      listing.refusal =
          fmt::format("{} {}; put the build that ran back there", samples.module.path, damage.what());
    } catch (const Error& error) {
      listing.refusal = error.what();
    }
  }
  if (listing.instructions.empty()) listing.instructions = sampled_offsets(samples);
  warn_of_rollups(listing);
  if (!std::ranges::all_of(listing.events, &query::EventColumn::precise)) {
    listing.warnings.emplace_back(query::kSkidWarning);
  }
  return listing;
}

std::vector<LineSum> sampled_lines(const Listing& listing) {
  std::vector<LineSum> sums;
  std::map<std::pair<std::string_view, std::uint32_t>, std::size_t> places;
  for (const Instruction& instruction : listing.instructions) {
    const lines::Line& line = instruction.place.line;
    if (!line.known() || !has_samples(instruction.amounts)) continue;
    const auto [place, added] = places.try_emplace({line.file, line.number}, sums.size());
    if (added) sums.push_back({&instruction, std::vector<Amount>(listing.events.size())});
    for (std::size_t event = 0; event < listing.events.size(); ++event) {
      sums[place->second].amounts[event] += instruction.amounts[event];
    }
  }
  std::ranges::stable_sort(sums, std::greater(),
                           [](const LineSum& sum) { return sum.amounts.front().total; });
  return sums;
}

double share_in(const Amount& amount, const query::EventColumn& event) {
  return amount.total == 0 ? 0 : static_cast<double>(amount.total) / static_cast<double>(event.amount.total);
}

bool has_samples(const std::vector<Amount>& amounts) {
  return std::ranges::any_of(amounts, [](const Amount& amount) { return amount.samples > 0; });
}

}  // namespace pmc::present
