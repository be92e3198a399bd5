// SPDX-License-Identifier: GPL-2.0-or-later
// The names in files: the part of the Symbolizer that has them read, and keeps them.
#pragma once

#include <map>
#include <mutex>

#include "code/symbolizer.h"
#include "code/table_requests.h"
#include "code/tables/demangler.h"
#include "code/tables/held_tables.h"
#include "code/worker/client.h"

namespace pmc::code {

/// Its members are the Symbolizer's of the same names.
class FileTables : NonCopyable {
 public:
  FileTables(WorkerClient& workers, std::vector<std::string> debug_dirs, bool unwind_tables);

  Names name(TableId id, std::span<const Lookup> lookups, Wait wait);
  void demangle(TableId id, std::uint32_t owner, Names& names, Wait wait);
  void forget(TableId id);
  LoadedFile load(TableId id, const ProgramFile& file, int root, Nanos deadline, const ReadKeptTable& kept);
  LoadedFile load_vdso(TableId id);
  bool fetch(TableId id, const ProgramFile& file);
  std::vector<TableId> trim(const std::vector<FileUse>& files);
  /// Returns whether the symbols were found.
  bool open_symbols(TableId id, const Module& module, bool even_stripped, Nanos deadline);

 private:
  struct Tables {
    LoadedFile file;
    std::shared_ptr<const symbols::NameTable> names;  ///< Null unless the file is `loaded`.
  };
  struct Stored {
    Module module;
    bool even_stripped = false;
    Nanos deadline = 0;
  };

  template <typename Request>
  Tables ask(const Request& request, CallOptions options, std::string module_name);
  LoadedFile hold(TableId id, Tables tables, std::uint32_t owner);
  bool load_stored(TableId id, const Stored& stored);
  std::optional<DemangleReply> call_demangler(const DemangleRequest& request, std::uint32_t owner);

  WorkerClient& workers_;
  const std::vector<std::string> debug_dirs_;
  const bool unwind_tables_;
  HeldTables held_;
  std::mutex stored_mutex_;
  std::map<TableId, Stored> stored_;  ///< How to read each again, should it be dropped for lack of room.
  Demangler demangler_;
};

}  // namespace pmc::code
