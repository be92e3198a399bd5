// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbolizer.h"

#include <fmt/core.h>

#include "code/file_tables.h"
#include "code/identify_request.h"
#include "code/jit/parse_request.h"
#include "code/lines/line_table.h"
#include "code/worker/file_access.h"

namespace pmc::code {

struct Symbolizer::Parts {
  Parts(std::vector<std::string> dirs, bool unwind_tables)
      : debug_dirs(std::move(dirs)), files(workers, debug_dirs, unwind_tables) {}

  const symbols::Build& build_of(const Module& module) {
    if (last_module != module) last_build = symbols::find_build(module, FileAccess(debug_dirs, module));
    last_module = module;
    return last_build;
  }

  const std::vector<std::string> debug_dirs;
  std::atomic<TableId> last_id = 0;
  WorkerClient workers;
  FileTables files;

  std::optional<Module> last_module;
  symbols::Build last_build;
  std::map<TableId, lines::LineTable> line_tables;
};

Symbolizer::Symbolizer(std::vector<std::string> debug_dirs, bool unwind_tables)
    : parts_(std::make_unique<Parts>(std::move(debug_dirs), unwind_tables)) {}

Symbolizer::~Symbolizer() = default;

void Symbolizer::cancel() {
  parts_->workers.cancel();
}

Names Symbolizer::name(TableId id, std::span<const Lookup> lookups) {
  return parts_->files.name(id, lookups);
}

void Symbolizer::forget(TableId id) {
  parts_->files.forget(id);
}

TableId Symbolizer::new_id() {
  return ++parts_->last_id;
}

std::string Symbolizer::identify(const ProgramFile& file) try {
  const std::string build_id = parts_->workers.call(IdentifyRequest{Descriptor::borrow(file.fd)},
                                                    {Input::of_file(file.fd, file.path)});
  return build_id.empty() ? "" : std::string(kBuildIdPrefix) + build_id;
} catch (const WorkerError&) {
  return "";
}

LoadedFile Symbolizer::load(TableId id, const ProgramFile& file, int root) {
  return parts_->files.load(id, file, root);
}

LoadedFile Symbolizer::load_vdso(TableId id) {
  return parts_->files.load_vdso(id);
}

bool Symbolizer::fetch(TableId id, const ProgramFile& file) {
  return parts_->files.fetch(id, file);
}

std::vector<TableId> Symbolizer::trim(std::vector<FileUse> files) {
  return parts_->files.trim(std::move(files));
}

JitPiece Symbolizer::read_jit(const JitFile& file, const JitRequest& part) {
  // Such a file changes all the time, so it is known by its process.
  const bool dump = part.format == JitFormat::jitdump;
  std::string name = fmt::format("the {} of process {}", dump ? "jitdump" : "perf map", file.pid);
  Input input{file.owner, fmt::format("{} {}", name, file.started), std::move(name)};
  return parts_->workers.call(ParseJitRequest{Descriptor::borrow(file.fd), part}, {std::move(input)});
}

TableId Symbolizer::open_symbols(const Module& module, bool even_stripped) {
  const TableId id = new_id();
  return parts_->files.open_symbols(id, module, even_stripped) ? id : 0;
}

OpenedLines Symbolizer::open_lines(const Module& module) {
  const symbols::Build& build = parts_->build_of(module);
  const auto& [id, table] = *parts_->line_tables.try_emplace(new_id(), module, build).first;
  return {id, build.code.has_value(), table.problem()};
}

std::vector<lines::SourceLocation> Symbolizer::locate(TableId lines, std::span<const std::uint64_t> offsets) {
  lines::LineTable& table = parts_->line_tables.at(lines);
  std::vector<lines::SourceLocation> locations;
  for (const std::uint64_t offset : offsets) locations.push_back(table.at(offset));
  return locations;
}

lines::SourceFacts Symbolizer::source_facts(TableId lines, std::uint64_t offset, const std::string& path) {
  return parts_->line_tables.at(lines).facts(offset, path);
}

MachineCode Symbolizer::machine_code(const Module& module, std::uint64_t start, std::uint64_t size,
                                     std::uint64_t extra) try {
  const symbols::Build& build = parts_->build_of(module);
  if (!build.code) return {.problem = build.problem};
  const symbols::Bytes& file = build.code->bytes();
  std::string bytes = file.text(start, size);
  bytes += file.text(start + size, std::min(extra, file.size() - start - size));
  return {build.code->machine(), build.code->layout().address_of(start).value_or(start), std::move(bytes)};
} catch (const symbols::BadFile& damage) {
  return {.problem = fmt::format("{} {}; put the build that ran back there", module.path, damage.what())};
}

}  // namespace pmc::code
