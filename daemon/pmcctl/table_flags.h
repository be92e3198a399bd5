// SPDX-License-Identifier: GPL-2.0-or-later
// --format and --width, for the commands that print tables.
#pragma once

#include <optional>

#include "base/cli/command.h"

namespace pmc::pmcctl {

/// It must outlive the parsing: let the command's action own it.
class TableFlags {
 public:
  void declare(cli::Command& command, const std::vector<std::string>& formats);

  [[nodiscard]] const std::string& format() const { return format_; }
  [[nodiscard]] bool is_text() const { return format_ == "text"; }
  [[nodiscard]] std::size_t width() const;

 private:
  std::string format_ = "text";
  std::optional<std::size_t> width_;
};

}  // namespace pmc::pmcctl
