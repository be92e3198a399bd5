// SPDX-License-Identifier: GPL-2.0-or-later
// A small store in memory that lasts as long as its owner, for looking at the last few seconds.
#pragma once

#include <optional>
#include <string>

#include "store/local/writer.h"

namespace pmc::store {

/// Only its owner can enter its folder. For one thread at a time.
class Scratch {
 public:
  /// Windows that are older than `keep` are dropped. Throws Error.
  explicit Scratch(Nanos keep);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::string& dir() const { return dir_; }

  /// Throws Error if there is no room.
  void append(const Run& run, const Window& window);

 private:
  void remove();

  std::string dir_;
  std::optional<Writer> writer_;
  std::optional<WallTime> run_started_;
};

}  // namespace pmc::store
