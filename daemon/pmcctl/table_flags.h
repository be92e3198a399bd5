// SPDX-License-Identifier: GPL-2.0-or-later
// The flags of the commands that print tables.
#pragma once

#include <optional>

#include "present/format.h"
#include "query/request_parser.h"

namespace pmc::pmcctl {

/// It must outlive the parsing: let the command's action own it.
class TableFlags {
 public:
  query::RequestParser query;

  /// --format and --width.
  void declare(cli::Command& command, const std::vector<std::string>& formats);

  [[nodiscard]] const present::OutputFormat& format() const { return present::format_named(format_); }
  [[nodiscard]] query::Request request() const { return query.finish(format_ == "text"); }
  [[nodiscard]] std::size_t width() const;

 private:
  std::string format_ = "text";
  std::optional<std::size_t> width_;
};

}  // namespace pmc::pmcctl
