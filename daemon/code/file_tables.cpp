// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/file_tables.h"

#include <elf.h>
#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>

#include "code/worker/debuginfod.h"
#include "code/worker/file_access.h"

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

FileTables::HeldFile FileTables::find(TableId id) {
  const std::lock_guard lock(mutex_);
  const auto found = files_.find(id);
  return found != files_.end() ? found->second : HeldFile();
}

void FileTables::hold(TableId id, LoadedFile& result, FileNames names, const ElfFile& code,
                      const ElfFile* debug, unwind::Origin origin) {
  try {
    if (unwind_tables_) result.unwind_table = unwind::compile(code, debug, origin);
  } catch (const Error&) {
    // The names are of use without it.
  }
  if (names.memory() > kTrimHeapAbove) malloc_trim(0);
  result.loaded = true;
  HeldFile file{std::make_shared<FileNames>(std::move(names)), result.identity,
                result.unwind_table ? result.unwind_table->bytes().size() : 0};
  const std::lock_guard lock(mutex_);
  files_[id] = std::move(file);
}

Names FileTables::name(TableId id, std::span<const Lookup> lookups) {
  const auto file = find(id).names;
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

void FileTables::forget(TableId id) {
  std::unique_lock lock(mutex_);
  const auto forgotten = files_.extract(id);
  lock.unlock();  // Freeing names may close a scratch file.
}

LoadedFile FileTables::load(TableId id, const ProgramFile& file, int root) {
  LoadedFile result;
  try {
    const Bytes bytes = Bytes::of_borrowed(file.fd, file.size);
    result.not_elf = !ElfFile::has_magic(bytes);
    const ElfFile code(bytes);
    result.identity = code.identity();
    const symbols::DebugFile debug =
        symbols::find_debug_file(code.build_id(), &code, FileAccess(debug_dirs_, file.fd, file.path, root));
    FileNames names(&code, debug, file_name(file));
    result.may_fetch = names.stripped() && debuginfod_configured();
    hold(id, result, std::move(names), code, debug.file ? &*debug.file : nullptr, unwind::Origin::file);
  } catch (const BadFile& damage) {
    result.problem = fmt::format("the file {}; reinstall or rebuild it", damage.what());
  }
  return result;
}

LoadedFile FileTables::load_vdso(TableId id) {
  LoadedFile result;
  try {
    const ElfFile code = symbols::own_vdso();
    result.identity = code.identity();
    hold(id, result, FileNames(&code, {}, "[vdso]"), code, nullptr, unwind::Origin::vdso);
  } catch (const BadFile& damage) {
    result.problem = fmt::format("the vdso {}; see which function calls it", damage.what());
  }
  return result;
}

bool FileTables::fetch(TableId id, const ProgramFile& file) try {
  const ElfFile code(Bytes::of_borrowed(file.fd, file.size));
  const std::string build_id = code.build_id();
  if (find(id).identity != std::string(kBuildIdPrefix) + build_id) return false;
  const symbols::DebugFile debug{symbols::try_elf(fetch_from_debuginfod(build_id, Artifact::debug_file))};
  if (!debug.file || debug.file->build_id() != build_id) return false;
  auto names = std::make_shared<const FileNames>(&code, debug, file_name(file));
  if (code.build_id() != build_id) return false;  // It was rewritten meanwhile.
  const std::lock_guard lock(mutex_);
  const auto held = files_.find(id);
  if (held != files_.end()) held->second.names.swap(names);
  return held != files_.end();
} catch (const BadFile&) {
  return false;
}

std::vector<TableId> FileTables::trim(std::vector<FileUse> files) {
  const std::size_t factor = unwind_tables_ ? 2 : 1;
  std::unique_lock lock(mutex_);
  std::size_t memory = 0;
  for (const auto& [id, held] : files_) memory += held.memory();
  lock.unlock();
  if (memory <= factor * kNamesMemory) return {};
  std::vector<TableId> forgotten;
  std::ranges::sort(files, {}, &FileUse::last_sample);
  for (const FileUse& file : files) {
    if (memory <= factor * (file.idle ? kNamesMemory : kMostNamesMemory)) continue;
    memory -= std::min(memory, find(file.id).memory());
    forget(forgotten.emplace_back(file.id));
  }
  std::ranges::sort(forgotten);
  return forgotten;
}

bool FileTables::open_symbols(TableId id, const Module& module, bool even_stripped) {
  const symbols::Build build = symbols::find_build(module, FileAccess(debug_dirs_, module));
  const ElfFile* code = build.code ? &*build.code : nullptr;
  if (!build.debug.file && (code == nullptr || (!even_stripped && !code->section_of_type(SHT_SYMTAB))))
    return false;
  auto names = std::make_shared<const FileNames>(code, build.debug, module.name);
  const std::lock_guard lock(mutex_);
  files_[id].names = std::move(names);
  return true;
}

}  // namespace pmc::code
