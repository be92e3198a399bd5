// SPDX-License-Identifier: GPL-2.0-or-later
// The names in files: the part of the Symbolizer that loads and keeps them.
#pragma once

#include <map>
#include <mutex>

#include "code/cfi/compile.h"
#include "code/symbolizer.h"
#include "code/symbols/file_names.h"
#include "code/worker/client.h"

namespace pmc::code {

/// Its members are the Symbolizer's of the same names.
class FileTables : NonCopyable {
 public:
  FileTables(WorkerClient& workers, std::vector<std::string> debug_dirs, bool unwind_tables)
      : workers_(workers), debug_dirs_(std::move(debug_dirs)), unwind_tables_(unwind_tables) {}

  Names name(TableId id, std::span<const Lookup> lookups);
  void forget(TableId id);
  LoadedFile load(TableId id, const ProgramFile& file, int root);
  LoadedFile load_vdso(TableId id);
  bool fetch(TableId id, const ProgramFile& file);
  std::vector<TableId> trim(std::vector<FileUse> files);
  /// Returns whether the symbols were found.
  bool open_symbols(TableId id, const Module& module, bool even_stripped);

 private:
  struct HeldFile {
    std::shared_ptr<const symbols::FileNames> names;
    std::string identity;
    std::size_t unwind_bytes = 0;  ///< The caller keeps the unwind table for as long as the names are held.

    [[nodiscard]] std::size_t memory() const { return names ? names->memory() + unwind_bytes : 0; }
  };

  /// A copy of the entry, so that it is used without the mutex. It is empty if there is none.
  HeldFile find(TableId id);
  void hold(TableId id, LoadedFile& result, symbols::FileNames names, const symbols::ElfFile& code,
            const symbols::ElfFile* debug, unwind::Origin origin);

  WorkerClient& workers_;
  const std::vector<std::string> debug_dirs_;
  const bool unwind_tables_;
  std::mutex mutex_;  ///< It is never held while a file is read.
  std::map<TableId, HeldFile> files_;
};

}  // namespace pmc::code
