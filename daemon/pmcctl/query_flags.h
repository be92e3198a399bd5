// SPDX-License-Identifier: GPL-2.0-or-later
// The flags that every command which reads a store takes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/cli/command.h"
#include "query/profile.h"
#include "query/selection.h"

namespace pmc::pmcctl {

/// It must outlive the parsing: let the command's action own it.
class QueryFlags {
 public:
  /// --dir, --since, --until, --run and the filters.
  void declare_selection(cli::Command& command);
  /// --by, --zoom, --bucket, --step and --limit.
  void declare_breakdown(cli::Command& command, const std::string& usual_key);
  /// --memory.
  void declare_loads(cli::Command& command);
  /// --by, --bucket and --limit, as they apply to whole stacks.
  void declare_stacks(cli::Command& command);
  /// --format and --width.
  void declare_tables(cli::Command& command, const std::vector<std::string>& formats);

  [[nodiscard]] query::Selection selection() const;
  /// Without --limit, text has a screenful of rows and every other format has all.
  [[nodiscard]] query::Breakdown breakdown() const;
  [[nodiscard]] const std::vector<std::string>& zoom() const { return zoom_; }
  [[nodiscard]] std::optional<std::size_t> limit() const { return limit_; }
  /// What --by named.
  [[nodiscard]] const std::vector<std::string>& keys() const { return breakdown_.by; }
  [[nodiscard]] bool wants_all() const { return limit_ == 0; }
  /// Empty unless declare_tables() was called.
  [[nodiscard]] const std::string& format() const { return format_; }
  [[nodiscard]] std::size_t width() const;

 private:
  void declare_filters(cli::Command& command);
  void declare_keys(cli::Command& command, const std::string& help);
  void declare_limit(cli::Command& command, const std::string& help);

  query::Selection selection_;
  query::Breakdown breakdown_{.by = {}};
  std::string usual_key_ = "module";
  std::vector<std::string> zoom_;
  std::optional<std::uint64_t> bucket_;
  std::optional<std::size_t> limit_;
  std::string format_;
  std::optional<std::size_t> width_;
};

/// For a flag that takes a time, or anything else that must not be empty, as an unset variable would make it.
cli::Command::Setter non_empty(std::string& value);

}  // namespace pmc::pmcctl
