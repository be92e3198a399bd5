// SPDX-License-Identifier: GPL-2.0-or-later
// Lines and machine code of stored modules.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "code/query_requests.h"
#include "symbolizer/disassembly/disassembler.h"
#include "symbolizer/lines/line_table.h"
#include "symbolizer/operations.h"

namespace pmc::symbolizer {
namespace {

struct OpenTable {
  OpenTable(const Module& module, const symbols::Build& build)
      : table(module, build, ask_client), build_found(build.code.has_value()) {}

  lines::LineTable table;
  bool build_found;
};

/// They stay open for the next call, and go when the client ends this process.
std::map<std::pair<std::string, std::string>, OpenTable> open_tables;

OpenTable& table_of(const Module& module) {
  const std::pair key(module.identity, module.path);
  if (const auto found = open_tables.find(key); found != open_tables.end()) return found->second;
  return open_tables.try_emplace(key, module, symbols::find_build(module, ask_client)).first->second;
}

void cut(std::string& text) {
  text.resize(std::min({text.size(), text.find('\0'), code::kLongestReplyText}));
}

void cut(lines::Line& line) {
  cut(line.file);
  cut(line.short_file);
}

code::OpenedLines open_lines(const code::OpenLinesRequest& request) {
  // An earlier query may have had other folders, or the debug file may have been installed since.
  open_tables.erase({request.module.identity, request.module.path});
  const OpenTable& open = table_of(request.module);
  code::OpenedLines opened{0, open.build_found, open.table.problem()};
  cut(opened.problem);
  return opened;
}

std::vector<lines::SourceLocation> locate(const code::LocateRequest& request) {
  lines::LineTable& table = table_of(request.module).table;
  std::vector<lines::SourceLocation> locations;
  for (const std::uint64_t offset : request.offsets) {
    lines::SourceLocation& location = locations.emplace_back(table.at(offset));
    cut(location.line);
    for (lines::Inlined& call : location.inlined) {
      cut(call.function);
      cut(call.called_at);
    }
  }
  return locations;
}

lines::SourceFacts source_facts(const code::SourceFactsRequest& request) {
  lines::SourceFacts facts = table_of(request.module).table.facts(request.offset, request.path);
  for (lines::Declaration& declaration : facts.declarations) cut(declaration.name);
  for (std::string& path : facts.namesakes) cut(path);
  return facts;
}

code::MachineCode machine_code(const code::MachineCodeRequest& request) {
  const auto& [module, start, size, extra] = request;
  code::MachineCode code;
  try {
    const symbols::Build build = symbols::find_build(module, ask_client);
    if (build.code) {
      const symbols::Bytes& file = build.code->bytes();
      std::string bytes = file.text(start, size);
      bytes += file.text(start + size, std::min(extra, file.size() - start - size));
      return {build.code->machine(), build.code->layout().address_of(start).value_or(start),
              std::move(bytes)};
    }
    code.problem = build.problem;
  } catch (const symbols::BadFile& damage) {
    code.problem = fmt::format("{} {}; put the build that ran back there", module.path, damage.what());
  }
  cut(code.problem);
  return code;
}

std::vector<code::DecodedInstruction> disassemble(const code::DisassembleRequest& request) {
  const Disassembler disassembler(request.code.machine, request.syntax);
  const std::string_view bytes = request.code.bytes;
  std::vector<code::DecodedInstruction> instructions;
  for (std::size_t at = 0; at < bytes.size(); at += instructions.back().size) {
    const auto next = std::ranges::upper_bound(request.starts, at);
    const std::string_view room = bytes.substr(at, next == request.starts.end() ? SIZE_MAX : *next - at);
    instructions.push_back(disassembler.decode(room, request.code.address + at));
  }
  return instructions;
}

}  // namespace

void add_query_operations(Operations& operations) {
  operations.add(open_lines);
  operations.add(locate);
  operations.add(source_facts);
  operations.add(machine_code);
  operations.add(disassemble);
}

}  // namespace pmc::symbolizer
