// SPDX-License-Identifier: GPL-2.0-or-later
// Finds out what an interpreter runs, as soon as it has started.
#pragma once

#include <map>

#include "base/model/record.h"
#include "collect/naming/io_pool.h"
#include "collect/process/script.h"

namespace pmc::collect {

/// For the counting thread, which never waits for a process.
class ScriptNames {
 public:
  /// Starts to read that of a process, from `delay` on. Null unless the name is an interpreter's.
  std::shared_ptr<const process::Script> read(std::uint32_t pid, const std::string& name, Nanos delay = 0);
  /// For an exec, as soon as it is drained.
  void notice(const Rename& exec);
  /// For the same exec, in its turn. Null unless it is an interpreter's.
  std::shared_ptr<const process::Script> take(const Rename& exec);
  /// Call it a few times a second.
  void supervise(Nanos released);

 private:
  IoPool readers_;
  std::map<std::pair<Nanos, std::uint32_t>, std::shared_ptr<const process::Script>>
      noticed_;  ///< By time and pid.
};

}  // namespace pmc::collect
