// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include <memory>

#include "base/os/clock.h"
#include "pmcctl/table_flags.h"
#include "present/text/text_parts.h"

namespace pmc::pmcctl {
namespace {

/// With --fail-above, 0 and 1 are verdicts, and 2 is wrong usage.
constexpr int kRegression = 1;
constexpr int kNoVerdict = 3;

/// Names the largest rise that fails the gate, and returns whether there is one.
bool fails_gate(const query::Comparison& comparison, double percent) {
  std::vector<std::string> rises;
  for (const query::EventComparison& event : comparison.events) {
    for (const query::Change* change : query::regressions(event, comparison.per, percent)) {
      std::string row = change->labels.empty() ? " all" : "";
      for (const query::Label& label : change->labels) row += " " + query::label_text(label);
      rises.push_back(fmt::format("{} in{} ({})", event.name, row, present::change_text(*change)));
    }
  }
  if (rises.empty()) return false;
  cli::tell(fmt::format("a rise of more than {}%: {}{}", percent, rises.front(),
                        rises.size() > 1 ? fmt::format(", and {} more", rises.size() - 1) : ""));
  return true;
}

int diff(const query::Request& request, const TableFlags& table) {
  const query::Comparison comparison = query::make_diff(request, os::wall_now());
  cli::print(table.format().diff(comparison, {table.width(), request.breakdown.limit}));
  if (!table.format().shows_warnings) std::ranges::for_each(comparison.warnings, cli::tell);
  if (!request.fail_above) return EXIT_SUCCESS;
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
      "  pmcctl diff --dir new --base-dir old --fail-above 10");
  command.action([flags] {
    const query::Request request = flags->request();
    return (request.fail_above ? diff_as_gate : diff)(request, *flags);
  });
}

}  // namespace pmc::pmcctl
