// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbolizer.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "code/cfi/compile.h"
#include "code/worker/debuginfod.h"
#include "code/lines/line_table.h"
#include "code/symbols/file_names.h"
#include "code/symbols/jit_follower.h"

namespace pmc::code {
namespace {

using symbols::BadFile;
using symbols::Bytes;
using symbols::ElfFile;
using symbols::FileNames;

/// Above the first limit, the names of idle files are dropped; above the second, any. With unwind
/// tables beside the names, both are doubled.
constexpr std::size_t kNamesMemory = 12U << 20U;
constexpr std::size_t kMostNamesMemory = 40U << 20U;
/// Reading a larger table leaves enough free memory behind to give it back to the kernel.
constexpr std::size_t kTrimHeapAbove = 512U << 10U;

std::string file_name(const ProgramFile& file) {
  return file.path.substr(file.path.rfind('/') + 1);
}

}  // namespace

struct Symbolizer::Parts {
  struct HeldFile {
    std::shared_ptr<const FileNames> names;
    std::string identity;
    std::size_t unwind_bytes = 0;  ///< The caller keeps the unwind table for as long as the names are held.

    [[nodiscard]] std::size_t memory() const { return names ? names->memory() + unwind_bytes : 0; }
  };

  /// A copy of the entry, so that it is used without the mutex. It is empty if there is none.
  template <typename Held>
  Held find(const std::map<TableId, Held>& held, TableId id) {
    const std::lock_guard lock(mutex);
    const auto found = held.find(id);
    return found != held.end() ? found->second : Held();
  }

  void hold(TableId id, LoadedFile& result, FileNames names, const ElfFile& code, const ElfFile* debug,
            unwind::Origin origin) {
    try {
      if (unwind_tables) result.unwind_table = unwind::compile(code, debug, origin);
    } catch (const Error&) {
      // The names are of use without it.
    }
    if (names.memory() > kTrimHeapAbove) malloc_trim(0);
    result.loaded = true;
    HeldFile file{std::make_shared<FileNames>(std::move(names)), result.identity,
                  result.unwind_table ? result.unwind_table->bytes().size() : 0};
    const std::lock_guard lock(mutex);
    files[id] = std::move(file);
  }

  /// Only the last build is kept open, since a query may meet more modules than it can have descriptors.
  const symbols::Build& build_of(const Module& module) {
    if (last_module != module) last_build = symbols::find_build(module, debug_dirs);
    last_module = module;
    return last_build;
  }

  const std::vector<std::string> debug_dirs;
  const bool unwind_tables;
  std::atomic<TableId> last_id = 0;
  std::atomic<std::size_t> jit_memory = 0;

  std::mutex mutex;  ///< Guards the next two, and is never held while a file is read.
  std::map<TableId, HeldFile> files;
  std::map<TableId, std::shared_ptr<symbols::JitNames>> runtimes;

  // For the thread that asks about stored modules.
  std::optional<Module> last_module;
  symbols::Build last_build;
  std::map<TableId, lines::LineTable> line_tables;
};

Symbolizer::Symbolizer(std::vector<std::string> debug_dirs, bool unwind_tables)
    : parts_(new Parts{std::move(debug_dirs), unwind_tables}) {}

Symbolizer::~Symbolizer() = default;

Names Symbolizer::name(TableId id, std::span<const Lookup> lookups) {
  if (const auto runtime = parts_->find(parts_->runtimes, id)) return runtime->name(lookups);
  const auto file = parts_->find(parts_->files, id).names;
  if (!file) return {.indices = std::vector(lookups.size(), Names::kAbsent)};
  Names names{.unnamed_reason = file->unnamed_reason()};
  for (const Lookup& lookup : lookups) {
    if (names.functions.empty() ||
        lookup.offset - names.functions.back().start >= names.functions.back().size)
      names.functions.push_back(file->function_at(lookup.offset, lookup.address));
    names.indices.push_back(names.functions.size() - 1);
  }
  return names;
}

void Symbolizer::forget(TableId id) {
  std::unique_lock lock(parts_->mutex);
  const std::pair forgotten(parts_->files.extract(id), parts_->runtimes.extract(id));
  lock.unlock();  // Freeing names may close a scratch file.
}

TableId Symbolizer::new_id() {
  return ++parts_->last_id;
}

LoadedFile Symbolizer::load(TableId id, const ProgramFile& file, int root) {
  LoadedFile result;
  try {
    const Bytes bytes = Bytes::of_borrowed(file.fd, file.size);
    result.not_elf = !ElfFile::has_magic(bytes);
    const ElfFile code(bytes);
    result.identity = code.identity();
    const symbols::DebugFile debug =
        symbols::find_debug_file({code.build_id(), &code, file.path, root, parts_->debug_dirs});
    FileNames names(&code, debug, file_name(file));
    result.may_fetch = names.stripped() && debuginfod_configured();
    parts_->hold(id, result, std::move(names), code, debug.file ? &*debug.file : nullptr,
                 unwind::Origin::file);
  } catch (const BadFile& damage) {
    result.problem = fmt::format("the file {}; reinstall or rebuild it", damage.what());
  }
  return result;
}

LoadedFile Symbolizer::load_vdso(TableId id) {
  LoadedFile result;
  try {
    const ElfFile code = symbols::own_vdso();
    result.identity = code.identity();
    parts_->hold(id, result, FileNames(&code, {}, "[vdso]"), code, nullptr, unwind::Origin::vdso);
  } catch (const BadFile& damage) {
    result.problem = fmt::format("the vdso {}; see which function calls it", damage.what());
  }
  return result;
}

bool Symbolizer::fetch(TableId id, const ProgramFile& file) try {
  const ElfFile code(Bytes::of_borrowed(file.fd, file.size));
  const std::string build_id = code.build_id();
  if (parts_->find(parts_->files, id).identity != std::string(kBuildIdPrefix) + build_id) return false;
  const symbols::DebugFile debug{fetch_from_debuginfod(build_id, Artifact::debug_file)};
  if (!debug.file) return false;
  auto names = std::make_shared<const FileNames>(&code, debug, file_name(file));
  if (code.build_id() != build_id) return false;  // It was rewritten meanwhile.
  const std::lock_guard lock(parts_->mutex);
  const auto held = parts_->files.find(id);
  if (held != parts_->files.end()) held->second.names.swap(names);
  return held != parts_->files.end();
} catch (const BadFile&) {
  return false;
}

std::vector<TableId> Symbolizer::trim(std::vector<FileUse> files) {
  const std::size_t factor = parts_->unwind_tables ? 2 : 1;
  std::unique_lock lock(parts_->mutex);
  std::size_t memory = 0;
  for (const auto& [id, held] : parts_->files) memory += held.memory();
  lock.unlock();
  if (memory <= factor * kNamesMemory) return {};
  std::vector<TableId> forgotten;
  std::ranges::sort(files, {}, &FileUse::last_sample);
  for (const FileUse& file : files) {
    if (memory <= factor * (file.idle ? kNamesMemory : kMostNamesMemory)) continue;
    memory -= std::min(memory, parts_->find(parts_->files, file.id).memory());
    forget(forgotten.emplace_back(file.id));
  }
  std::ranges::sort(forgotten);
  return forgotten;
}

void Symbolizer::read_jit(TableId id, const JitUpdate& update) {
  auto runtime = parts_->find(parts_->runtimes, id);
  if (!runtime) {
    runtime = std::make_shared<symbols::JitNames>(parts_->jit_memory);
    const std::lock_guard lock(parts_->mutex);
    parts_->runtimes[id] = runtime;
  }
  runtime->read(update);
}

TableId Symbolizer::open_symbols(const Module& module, bool even_stripped) {
  const symbols::Build& build = parts_->build_of(module);
  const ElfFile* code = build.code ? &*build.code : nullptr;
  if (!build.debug.file && (code == nullptr || (!even_stripped && !code->section_of_type(SHT_SYMTAB))))
    return 0;
  auto names = std::make_shared<const FileNames>(code, build.debug, module.name);
  const TableId id = new_id();
  const std::lock_guard lock(parts_->mutex);
  parts_->files[id].names = std::move(names);
  return id;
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
  const Bytes& file = build.code->bytes();
  std::string bytes = file.text(start, size);
  bytes += file.text(start + size, std::min(extra, file.size() - start - size));
  return {build.code->machine(), build.code->layout().address_of(start).value_or(start), std::move(bytes)};
} catch (const BadFile& damage) {
  return {.problem = fmt::format("{} {}; put the build that ran back there", module.path, damage.what())};
}

}  // namespace pmc::code
