// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include <memory>

#include "base/os/clock.h"
#include "pmcctl/table_flags.h"
#include "present/text/text_parts.h"
#include "query/compare/gate.h"

namespace pmc::pmcctl {
namespace {

/// With --fail-above, 0 and 1 are verdicts, and 2 is wrong usage.
constexpr int kRegression = 1;
constexpr int kNoVerdict = 3;

std::string rise_words(const query::Comparison& comparison, const query::Rise& rise) {
  std::string row = rise.row == nullptr ? " all" : "";
  if (rise.row != nullptr) {
    const std::span labels(rise.row->labels);
    for (const query::Label& label : comparison.tree ? labels.subspan(query::kModuleLabel, 2) : labels)
      row += " " + query::label_text(label);
  }
  return fmt::format("{} in{} ({})", rise.event->name, row, present::change_text(*rise.change));
}

/// Names the largest rise that fails the gate, and returns whether there is one. Throws Error if it cannot
/// tell.
bool fails_gate(const query::Comparison& comparison, double percent) {
  const std::vector<query::Rise> rises = query::regressions(comparison, percent);
  if (!rises.empty()) {
    cli::tell(fmt::format("a rise of more than {}%: {}{}", percent, rise_words(comparison, rises.front()),
                          rises.size() > 1 ? fmt::format(", and {} more", rises.size() - 1) : ""));
    return true;
  }
  if (const auto rise = query::unconfirmed_rise(comparison, percent)) {
    throw Error("cannot tell noise from a rise of " + rise_words(comparison, *rise),
                present::remedy_for_undecided(comparison, *rise->event));
  }
  return false;
}

int diff(query::Request request, const TableFlags& table) {
  const WallTime now = os::wall_now();
  query::Comparison comparison = query::make_diff(request, now);
  cli::print(table.format().diff(comparison, {table.width(), request.breakdown.limit}));
  if (!table.format().shows_warnings) std::ranges::for_each(comparison.warnings, cli::tell);
  if (!request.fail_above) return EXIT_SUCCESS;
  if (request.selection.filter.for_people && comparison.now.has_waits()) {
    // Text has other rows for waits, and the verdict must not depend on the format.
    request.set_for_people(false);
    comparison = query::make_diff(request, now);
  }
  query::leave_out_waits(comparison, request.selection.filter);
  if (!comparison.doubt.empty()) throw Error(comparison.doubt);
  return fails_gate(comparison, *request.fail_above) ? kRegression : EXIT_SUCCESS;
}

/// No failure of a gate may read as a regression.
int diff_as_gate(const query::Request& request, const TableFlags& table) {
  try {
    return diff(request, table);
  } catch (const UsageError&) {
    throw;
  } catch (const std::exception& error) {
    cli::tell(std::string("no verdict: ") + error.what());
    return kNoVerdict;
  }
}

}  // namespace

void add_diff_command(cli::Command& program) {
  const auto flags = std::make_shared<TableFlags>();
  cli::Command command = program.subcommand("diff", "Compare two ranges, runs or stores");
  flags->query.declare_diff(command);
  flags->declare(command, present::formats_with(&present::OutputFormat::diff));
  command.examples(
      "  pmcctl diff --since mark:deploy\n"
      "  pmcctl diff --since 03:10 --until 03:20 --base-since 02:00 --base-until 03:00\n"
      "  pmcctl diff --since mark:deploy --callers memcpy\n"
      "  pmcctl diff --dir new --base-dir old --fail-above 10");
  command.action([flags] {
    const query::Request request = flags->request();
    return request.fail_above ? diff_as_gate(request, *flags) : diff(request, *flags);
  });
}

}  // namespace pmc::pmcctl
