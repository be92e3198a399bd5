// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "model/window.h"

namespace pmc::raw {

/// Reads a raw stream back into windows, as far as it is whole.
class Reader {
 public:
  /// "-" is standard input. Throws Error if it is no raw stream, or one of a later version.
  explicit Reader(const std::string& path);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  [[nodiscard]] const Run& run() const { return run_; }
  /// Nothing at the end. A window that is cut ends at its last whole sample.
  std::optional<Window> next();

  [[nodiscard]] std::uint64_t samples() const { return samples_; }
  /// Where and why reading ended early; empty if the stream was whole.
  [[nodiscard]] const std::string& damage() const { return damage_; }

 private:
  class Lines;

  std::unique_ptr<Lines> lines_;
  Run run_;
  bool ended_ = false;
  std::uint64_t samples_ = 0;
  std::string damage_;
};

}  // namespace pmc::raw
