// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/file_tables.h"

#include <algorithm>
#include <tuple>

#include "base/os/clock.h"
#include "code/worker/debuginfod.h"
#include "code/worker/file_access.h"

namespace pmc::code {
namespace {

using symbols::Bytes;

constexpr std::size_t kMostCallSiteBytes = 15 * kMebibyte;
/// Frame information of 32 MiB, a list of a million functions, a table of 16 MiB and its call sites.
constexpr std::size_t kMemoryWithUnwindTable = 120 * kMebibyte;

std::string file_name(const ProgramFile& file) {
  return file.path.substr(file.path.rfind('/') + 1);
}

std::optional<unwind::Table> checked_unwind_table(std::vector<std::uint32_t> words,
                                                  unwind::CallSites calls) try {
  if (words.empty()) return std::nullopt;
  unwind::Table table(std::move(words), std::move(calls));
  if (table.header()->machine != unwind::kThisMachine.elf_machine) return std::nullopt;
  return table;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

FileTables::FileTables(WorkerClient& workers, std::vector<std::string> debug_dirs, bool unwind_tables)
    : workers_(workers),
      debug_dirs_(std::move(debug_dirs)),
      unwind_tables_(unwind_tables),
      held_(unwind_tables),
      demangler_(std::bind_front(&FileTables::call_demangler, this)) {}

template <typename Request>
FileTables::Tables FileTables::ask(const Request& request, CallOptions options, std::string module_name) {
  // The table is read through our own descriptor: one from the worker could lead anywhere.
  std::optional<Descriptor> scratch;
  options.open = [&, open = std::move(options.open)](const FileRequest& wanted) {
    if (wanted.kind != FileRequest::Kind::scratch) return open ? open(wanted) : FileAnswer();
    if (!scratch) scratch = Descriptor(symbols::open_scratch_file());
    return FileAnswer{*scratch};
  };
  Tables tables;
  try {
    TablesReply reply = workers_.call(request, options);
    tables.file = {.not_elf = reply.not_elf,
                   .identity = std::move(reply.identity),
                   .holds_runtime = reply.holds_runtime};
    if (!reply.has_names()) throw symbols::BadFile(reply.damage.empty() ? "has no symbols" : reply.damage);
    const Bytes table = reply.names.empty() ? Bytes(scratch.value_or(Descriptor()).duplicate())
                                                  .slice(reply.scratch_offset, reply.scratch_size)
                                            : Bytes(reply.names, nullptr);
    tables.names = held_.copy_in(table, std::move(module_name));
    tables.file.loaded = true;
    if (unwind_tables_)
      tables.file.unwind_table = checked_unwind_table(std::move(reply.unwind_words), std::move(reply.calls));
  } catch (const WorkerError& error) {
    tables.file.problem = error.what();
    tables.file.try_again = error.temporary();
  } catch (const symbols::BadFile& damage) {
    tables.file.problem = symbols::explain_damage(damage.what());
  }
  // A worker that is slow to die must not keep the space.
  if (scratch && *scratch) std::ignore = ftruncate(scratch->get(), 0);
  return tables;
}

LoadedFile FileTables::hold(TableId id, Tables tables, std::uint32_t owner) {
  const auto& unwind_table = tables.file.unwind_table;
  if (tables.names)
    held_.hold(id, {tables.names, tables.file.identity, owner, unwind_table ? unwind_table->memory() : 0});
  return std::move(tables.file);
}

LoadedFile FileTables::load(TableId id, const ProgramFile& file, int root, Nanos deadline,
                            const ReadKeptTable& kept) {
  Limits limits = LoadRequest::kLimits;
  if (unwind_tables_) {
    limits.memory = kMemoryWithUnwindTable;
    limits.reply += PMCS_UNWIND_MAX_BYTES + kMostCallSiteBytes;
  }
  const Input input = Input::of_file(file.fd, file.path);
  FileAccess access(debug_dirs_, file.fd, file.path, root);
  std::uint64_t recipe = 0;
  std::optional<unwind::Table> kept_table;
  const auto open = [&](const FileRequest& wanted) {
    if (wanted.kind != FileRequest::Kind::kept_table) return access(wanted);
    if (!kept || recipe != 0) return FileAnswer();
    recipe = table_recipe(wanted.build_id);
    kept_table = unpack_table(kept(wanted.name), recipe);
    return FileAnswer{.place = kept_table ? 1U : 0U};
  };
  Tables tables = ask(LoadRequest{Descriptor::borrow(file.fd), file.size, unwind_tables_},
                      {input, open, limits, deadline}, file_name(file));
  if (tables.file.unwind_table) {
    tables.file.table_recipe = recipe;
  } else if (tables.file.loaded) {
    tables.file.unwind_table = std::move(kept_table);
  }
  tables.file.may_fetch = tables.names && tables.names->stripped() && debuginfod_configured();
  return hold(id, std::move(tables), input.owner);
}

LoadedFile FileTables::load_vdso(TableId id) {
  return hold(id, ask(VdsoRequest{unwind_tables_}, {}, "[vdso]"), 0);
}

bool FileTables::fetch(TableId id, const ProgramFile& file) {
  const std::string identity = held_.find(id).identity;
  if (!identity.starts_with(kBuildIdPrefix)) return false;
  const Descriptor debug(fetch_from_debuginfod(build_id_of({.identity = identity}), Artifact::debug_file));
  if (!debug) return false;
  Input input = Input::of_file(file.fd, file.path);
  input.key += " with debuginfod's";  // If that kills a worker, the file alone is still good.
  const Tables tables =
      ask(LoadRequest{Descriptor::borrow(file.fd), file.size, false, debug}, {input}, file_name(file));
  return tables.names && tables.file.identity == identity && held_.replace_names(id, tables.names);
}

bool FileTables::load_stored(TableId id, const Stored& stored) {
  const Module& module = stored.module;
  const FileAccess access(debug_dirs_, module);
  const Input& input = access.input();
  Tables tables = ask(StoredSymbolsRequest{module, stored.even_stripped},
                      {.input = input, .open = access, .deadline = stored.deadline}, module.name);
  tables.file.identity = module.identity;
  return hold(id, std::move(tables), input.owner).loaded;
}

bool FileTables::open_symbols(TableId id, const Module& module, bool even_stripped, Nanos deadline) {
  const Stored stored{module, even_stripped, deadline};
  if (!traits_of(module.kind).in_file || !load_stored(id, stored)) return false;
  const std::lock_guard lock(stored_mutex_);
  stored_[id] = stored;
  return true;
}

Names FileTables::name(TableId id, std::span<const Lookup> lookups, Wait wait) {
  HeldTable table = held_.find(id);
  std::unique_lock lock(stored_mutex_);
  if (const auto found = stored_.find(id); found != stored_.end()) {
    wait = Wait::until_done;
    if (!table.names) {
      const Stored stored = found->second;
      lock.unlock();
      if (!load_stored(id, stored)) forget(id);
      table = held_.find(id);
    }
  }
  if (lock) lock.unlock();
  if (!table.names) return {.indices = std::vector(lookups.size(), Names::kAbsent)};

  Names names{.unnamed_reason = table.names->unnamed_reason()};
  symbols::ReadBuffer ranges = table.names->ranges();
  for (const Lookup& lookup : lookups) {
    if (names.functions.empty() ||
        lookup.offset - names.functions.back().start >= names.functions.back().size)
      names.functions.push_back(table.names->function_at(lookup.offset, lookup.address, ranges));
    names.indices.push_back(names.functions.size() - 1);
  }
  demangle(id, table.owner, names, wait);
  return names;
}

void FileTables::demangle(TableId id, std::uint32_t owner, Names& names, Wait wait) {
  std::string nameless;
  std::vector<std::string*> texts;
  for (Function& function : names.functions) texts.push_back(function.named ? &function.name : &nameless);
  const std::vector<std::size_t> missing = demangler_.demangle({id, owner}, texts, wait == Wait::until_done);
  for (std::uint32_t& index : names.indices) {
    if (std::ranges::binary_search(missing, index)) index = Names::kAbsent;
  }
}

std::optional<DemangleReply> FileTables::call_demangler(const DemangleRequest& request,
                                                        std::uint32_t owner) try {
  return workers_.call(request, {.input = {.owner = owner}});
} catch (const WorkerError& error) {
  using enum WorkerError::Cause;
  if (error.cause == cancelled || error.cause == unavailable) return std::nullopt;
  return DemangleReply{.cpu_time =
                           error.cause == blocked || error.cause == cpu ? Demangler::kMostWaste / 2 : 0};
} catch (const std::exception&) {
  return std::nullopt;  // Nobody else on this thread would catch it.
}

void FileTables::forget(TableId id) {
  held_.forget(id);
  demangler_.forget(id);
  const std::lock_guard lock(stored_mutex_);
  stored_.erase(id);
}

std::vector<TableId> FileTables::trim(const std::vector<FileUse>& files) {
  std::vector<TableId> gone = held_.trim(files, os::monotonic_now());
  for (const TableId id : gone) demangler_.forget(id);
  return gone;
}

}  // namespace pmc::code
