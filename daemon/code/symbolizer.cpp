// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbolizer.h"

#include <fmt/core.h>

#include "code/file_tables.h"
#include "code/identify_request.h"
#include "code/jit/parse_request.h"
#include "code/runtimes/requests.h"
#include "code/stored_modules.h"
#include "code/worker/file_access.h"

namespace pmc::code {
namespace {

Input input_of(const RuntimeMemory& memory) {
  return {.owner = memory.user,
          .name = fmt::format("the memory of process {}", memory.pid),
          .compartment = memory.compartment};
}

}  // namespace

struct Symbolizer::Parts {
  Parts(std::vector<std::string> dirs, bool unwind_tables)
      : debug_dirs(std::move(dirs)), files(workers, debug_dirs, unwind_tables) {}

  const std::vector<std::string> debug_dirs;
  std::atomic<TableId> last_id = 0;
  WorkerClient workers;
  FileTables files;

  StoredModules stored{workers, debug_dirs};
};

Symbolizer::Symbolizer(std::vector<std::string> debug_dirs, bool unwind_tables)
    : parts_(std::make_unique<Parts>(std::move(debug_dirs), unwind_tables)) {}

Symbolizer::~Symbolizer() {
  cancel();  // Names may still be with a worker, though nobody waits for them.
}

void Symbolizer::cancel() {
  parts_->workers.cancel();
}

Names Symbolizer::name(TableId id, std::span<const Lookup> lookups, Wait wait) {
  return parts_->files.name(id, lookups, wait);
}

void Symbolizer::demangle(TableId id, std::uint32_t owner, Names& names, Wait wait) {
  parts_->files.demangle(id, owner, names, wait);
}

void Symbolizer::forget(TableId id) {
  parts_->files.forget(id);
}

TableId Symbolizer::new_id() {
  return ++parts_->last_id;
}

std::string Symbolizer::identify(const ProgramFile& file) try {
  return parts_->workers.call(IdentifyRequest{Descriptor::borrow(file.fd)},
                              {Input::of_file(file.fd, file.path)});
} catch (const WorkerError&) {
  return "";
}

LoadedFile Symbolizer::load(TableId id, const ProgramFile& file, int root, Nanos deadline,
                            const ReadKeptTable& kept) {
  return parts_->files.load(id, file, root, deadline, kept);
}

std::optional<os::Fd> Symbolizer::open_debug_file(const ProgramFile& file, int root) try {
  FileAccess access(parts_->debug_dirs, file.fd, file.path, root);
  Descriptor last;
  const auto open = [&](const FileRequest& request) {
    FileAnswer answer = request.kind == FileRequest::Kind::debug_file ? access(request) : FileAnswer();
    last = answer.file;
    return answer;
  };
  const bool found = parts_->workers.call(DebugFileRequest{Descriptor::borrow(file.fd)},
                                          {Input::of_file(file.fd, file.path), open});
  return found && last ? last.duplicate() : os::Fd();
} catch (const WorkerError& error) {
  return error.temporary() ? std::nullopt : std::optional(os::Fd());
}

LoadedFile Symbolizer::load_vdso(TableId id) {
  return parts_->files.load_vdso(id);
}

bool Symbolizer::fetch(TableId id, const ProgramFile& file) {
  return parts_->files.fetch(id, file);
}

std::vector<TableId> Symbolizer::trim(const std::vector<FileUse>& files) {
  return parts_->files.trim(files);
}

JitPiece Symbolizer::read_jit(const JitFile& file, const JitRequest& part) {
  // Such a file changes all the time, so it is known by its process.
  const bool dump = part.format == JitFormat::jitdump;
  std::string name = fmt::format("the {} of process {}", dump ? "jitdump" : "perf map", file.pid);
  Input input{file.owner, fmt::format("{} {}", name, file.started), std::move(name)};
  return parts_->workers.call(
      ParseJitRequest{Descriptor::borrow(file.fd), part,
                      file.memory >= 0 ? Descriptor::borrow(file.memory) : Descriptor()},
      {std::move(input)});
}

Trampolines Symbolizer::find_trampolines(const JitFile& file, std::uint64_t start) {
  std::string name = fmt::format("the code of process {}", file.pid);
  Input input{file.owner, fmt::format("{} {}", name, file.started), std::move(name)};
  return parts_->workers.call(FindTrampolinesRequest{Descriptor::borrow(file.memory), start},
                              {std::move(input)});
}

runtimes::Recognition Symbolizer::recognise_runtime(const ProgramFile& file, std::uint64_t mapped_offset) {
  return parts_->workers.call(RecogniseRequest{Descriptor::borrow(file.fd), mapped_offset},
                              {Input::of_file(file.fd, file.path)});
}

runtimes::Attachment Symbolizer::attach_runtime(const RuntimeMemory& memory,
                                                const runtimes::Recognition& file, std::uint64_t bias) {
  return parts_->workers.call(AttachRequest{Descriptor::borrow(memory.fd), file, bias}, {input_of(memory)});
}

runtimes::Answers Symbolizer::name_runtime_code(const RuntimeMemory& memory,
                                                const runtimes::Attachment& attachment,
                                                const std::vector<runtimes::Question>& questions) {
  return parts_->workers.call(
      RuntimeNamesRequest{Descriptor::borrow(memory.fd), attachment.layout, attachment.facts, questions},
      {input_of(memory)});
}

TableId Symbolizer::open_symbols(const Module& module, bool even_stripped, Nanos deadline) {
  const TableId id = new_id();
  return parts_->files.open_symbols(id, module, even_stripped, deadline) ? id : 0;
}

OpenedLines Symbolizer::open_lines(const Module& module) {
  return parts_->stored.open_lines(new_id(), module);
}

const std::string& Symbolizer::lines_problem(TableId lines) {
  return parts_->stored.lines_problem(lines);
}

std::vector<lines::SourceLocation> Symbolizer::locate(TableId lines, std::span<const std::uint64_t> offsets) {
  return parts_->stored.locate(lines, offsets);
}

lines::SourceFacts Symbolizer::source_facts(TableId lines, std::uint64_t offset, const std::string& path) {
  return parts_->stored.source_facts(lines, offset, path);
}

MachineCode Symbolizer::machine_code(const Module& module, std::uint64_t start, std::uint64_t size,
                                     std::uint64_t extra) {
  return parts_->stored.machine_code(module, start, size, extra);
}

std::vector<DecodedInstruction> Symbolizer::disassemble(const MachineCode& code,
                                                        std::vector<std::uint64_t> starts, Syntax syntax) {
  return parts_->stored.disassemble(code, std::move(starts), syntax);
}

}  // namespace pmc::code
