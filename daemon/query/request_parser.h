// SPDX-License-Identifier: GPL-2.0-or-later
// The parameters of every query. Each is declared once, into the table of a cli::Command, from which its
// flag, its help, its manual entry, its completion and its URL parameter all follow.
#pragma once

#include "base/cli/command.h"
#include "query/request.h"

namespace pmc::query {

/// Declare the parameters, let the command line or cli::read_url_parameters() set them, and call finish().
/// It must stay in place meanwhile.
class RequestParser {
 public:
  /// A request that comes by URL names its parameters without dashes. It has source lines read only if it is
  /// for the `api`, whose queries each have a process.
  enum class Origin : std::uint8_t { flags, url, api };

  explicit RequestParser(Origin origin = Origin::flags) : origin_(origin) {}

  /// All of a report's question.
  void declare_report(cli::Command& command);
  /// All of a comparison's.
  void declare_diff(cli::Command& command);
  /// All of a search for changes.
  void declare_changes(cli::Command& command);
  /// All of an explanation's.
  void declare_explain(cli::Command& command);

  /// The stores, the range, and the filters of samples.
  void declare_selection(cli::Command& command);
  /// --by, --bucket and --limit, as they apply to whole stacks. `usual_key` may be empty.
  void declare_stacks(cli::Command& command, const std::string& usual_key);
  /// What the selection is compared with, if anything.
  void declare_base(cli::Command& command);
  /// For a question that has neither rows nor stacks, which declare it themselves.
  void declare_all_waits(cli::Command& command);

  /// Fills in the defaults, and checks that the parameters go together. Without --limit, text has a screenful
  /// of rows and every other format has all. Throws UsageError.
  [[nodiscard]] Request finish(bool for_text = false) const;

 private:
  void declare_filter(cli::Command& command, const Key& key);
  void declare_rows(cli::Command& command, const std::string& usual_key);
  void declare_calls(cli::Command& command);
  void declare_keys(cli::Command& command, const std::string& help);
  void declare_limit(cli::Command& command, const std::string& help);

  void finish_breakdown(Request& request, bool for_text) const;
  void finish_tree(Request& request, bool for_text) const;
  void finish_explain(Request& request, bool for_text) const;
  void finish_base(Request& request) const;
  [[nodiscard]] StackShape shape_of(const Request& request, const std::vector<std::string>& by) const;
  /// The parameter as the user writes it.
  [[nodiscard]] std::string spelt(std::string_view name) const;

  Origin origin_;
  Request typed_{.breakdown = {.by = {}}};
  Selection base_;
  std::string base_build_;
  std::string usual_key_;
  bool has_rows_ = false;
  bool of_stacks_ = false;
  bool needs_base_ = false;
  bool explains_ = false;
  std::optional<std::uint64_t> bucket_;
  std::optional<std::size_t> limit_;
  std::string sort_;
  bool tree_ = false;
  std::string callers_;
  std::string callees_;
  std::optional<std::size_t> depth_;
};

}  // namespace pmc::query
