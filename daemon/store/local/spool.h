// SPDX-License-Identifier: GPL-2.0-or-later
// Windows that are set aside for one query, in constant memory.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "store/local/journal.h"
#include "store/scan.h"

namespace pmc::store {

/// A store in a temporary database. What its cache does not hold goes to a file that has no name, and that
/// only its owner can read. For one thread at a time. Every call may throw Error.
class Spool : NonCopyable {
 public:
  Spool();

  /// Takes what raw::pack_window() made, and needs next to no memory.
  void add(std::string_view packed);
  /// Whether it takes so much of the disk that no more should be added.
  [[nodiscard]] bool full() const;
  /// Stores the windows that add() has taken, which needs as much memory as storing any window.
  void store_added();
  /// All of its windows. Nothing else may be called after it.
  std::unique_ptr<Scan> finish();

 private:
  std::unique_ptr<Database> database_;
  Journal journal_;
  RunId last_run_ = kNoRun;
  std::optional<RunIdentity> run_;
  std::int64_t added_ = 0;
  std::int64_t stored_ = 0;
};

}  // namespace pmc::store
