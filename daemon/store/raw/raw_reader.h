// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/model/window.h"

namespace pmc::raw {

/// Reads a raw stream back into runs and their windows. A run that merely stops short is read to its
/// last whole sample. Damage that more input follows is thrown as Error when it is reached.
class Reader : NonCopyable {
 public:
  /// "-" is standard input. Throws Error if it is no raw stream, or one of a later version.
  explicit Reader(const std::string& path);
  ~Reader();

  /// Of a file, reads all of it and starts again, so that damage is thrown before anything has been returned.
  void check_ahead();

  [[nodiscard]] const Run& run() const { return run_; }
  /// Nothing at the run's end. A window that is cut ends at its last whole sample.
  std::optional<Window> next();
  /// Where and why the run stops short; empty as long as it has not.
  [[nodiscard]] const std::string& cut() const { return cut_; }

  /// After a run's end: moves to the run that follows, if there is one.
  bool next_run();

 private:
  class Lines;

  void read_opening();
  [[noreturn]] void refuse(std::uint64_t line, const std::string& flaw) const;

  std::unique_ptr<Lines> lines_;
  Run run_;
  bool ended_ = false;
  std::string cut_;
};

}  // namespace pmc::raw
