// SPDX-License-Identifier: GPL-2.0-or-later
// The names of runtimes' code: the part of the Symbolizer that reads and keeps them.
#pragma once

#include <map>
#include <mutex>

#include "code/symbolizer.h"
#include "code/symbols/jit_follower.h"
#include "code/worker/client.h"

namespace pmc::code {

class JitTables : NonCopyable {
 public:
  explicit JitTables(WorkerClient& workers) : workers_(workers) {}

  void read(TableId id, const JitUpdate& update);
  /// Nothing unless the table is a runtime's.
  std::optional<Names> name(TableId id, std::span<const Lookup> lookups);
  void forget(TableId id);

 private:
  std::shared_ptr<symbols::JitNames> find(TableId id);

  WorkerClient& workers_;
  std::atomic<std::size_t> memory_ = 0;
  std::mutex mutex_;  ///< It is never held while a file is read.
  std::map<TableId, std::shared_ptr<symbols::JitNames>> runtimes_;
};

}  // namespace pmc::code
