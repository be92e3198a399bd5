// SPDX-License-Identifier: GPL-2.0-or-later
// Remembers the inputs that have killed a worker, so that each does so only once.
#pragma once

#include <sys/types.h>

#include <list>
#include <optional>
#include <string>

#include "base/model/basics.h"
#include "code/worker/worker_error.h"

namespace pmc::code {

/// What a call reads.
struct Input {
  uid_t owner = 0;   ///< Whose turn the call takes.
  std::string key;   ///< It changes when the input does. With none, the input is not remembered.
  std::string name;  ///< For `status`.
  /// Inputs that are secret even from their owner's other ones have workers of their own, by this name.
  std::string compartment;

  /// An open file, known by its inode, size and times. It may block on the filesystem.
  static Input of_file(int fd, std::string path);
};

class FatalInputs {
 public:
  static constexpr std::size_t kMost = 1024;
  /// How long a failure that is temporary is remembered.
  static constexpr Nanos kRetryAfter = 5 * kMinute;

  struct Entry {
    std::string operation;
    Input input;
    WorkerError error;
    Nanos time = 0;
  };

  /// When it is full, the owner with the most entries loses the oldest.
  void add(Entry entry);
  std::optional<WorkerError> find(std::string_view operation, const Input& input, Nanos now);
  /// Oldest first.
  [[nodiscard]] const std::list<Entry>& entries() const { return entries_; }

 private:
  std::list<Entry> entries_;
};

}  // namespace pmc::code
