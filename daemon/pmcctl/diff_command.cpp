// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <memory>

#include "base/cli/command.h"
#include "base/os/clock.h"
#include "pmcctl/base_flags.h"
#include "present/format.h"
#include "present/text/text_diff.h"
#include "present/text/text_parts.h"
#include "query/compare/gate.h"

namespace pmc::pmcctl {
namespace {

/// With --fail-above, 0 and 1 are verdicts, and 2 is wrong usage.
constexpr int kRegression = 1;
constexpr int kNoVerdict = 3;

struct DiffFlags {
  QueryFlags query;
  BaseFlags base;
  std::string per;
  std::optional<double> fail_above;
};

double parse_percent(std::string_view text) {
  const std::string_view number = text.substr(0, text.find_last_not_of("% ") + 1);
  double percent = 0;
  const auto [stop, error] = std::from_chars(number.data(), number.data() + number.size(), percent);
  if (error != std::errc() || stop != number.data() + number.size() || !std::isfinite(percent) ||
      percent < 0) {
    throw UsageError(fmt::format("'{}' is not a percentage", text), "write one like 10 or 2.5%");
  }
  return percent;
}

query::Comparison compared(const DiffFlags& flags) {
  const WallTime time = os::wall_now();
  const auto [base, now] = flags.base.sides(flags.query.selection());
  query::History before(base, time);
  query::History after(now, time);
  std::optional<query::Per> per;
  if (!flags.per.empty()) per = flags.per == "run" ? query::Per::run : query::Per::second;
  return query::compare(before, after, flags.query.breakdown(), per);
}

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

int diff(const DiffFlags& flags) {
  const query::Comparison comparison = compared(flags);
  const present::OutputFormat& format = present::format_named(flags.query.format());
  cli::print(format.diff(comparison, {flags.query.width(), flags.query.breakdown().limit}));
  if (!format.shows_warnings) std::ranges::for_each(comparison.warnings, cli::tell);
  if (!flags.fail_above) return EXIT_SUCCESS;
  if (!comparison.doubt.empty()) throw Error(comparison.doubt);
  return fails_gate(comparison, *flags.fail_above) ? kRegression : EXIT_SUCCESS;
}

/// No failure of a gate may read as a regression.
int diff_as_gate(const DiffFlags& flags) {
  try {
    return diff(flags);
  } catch (const UsageError&) {
    throw;
  } catch (const std::exception& error) {
    cli::tell(std::string("no verdict: ") + error.what());
    return kNoVerdict;
  }
}

}  // namespace

void add_diff_command(cli::Command& program) {
  const auto flags = std::make_shared<DiffFlags>();
  cli::Command command = program.subcommand("diff", "Compare two ranges, runs or stores");
  flags->query.declare_selection(command);
  flags->base.declare(command);
  command.choice("--per", {"second", "run"},
                 "Compare rates, or totals (run for recorded commands, else second)", flags->per);
  command.option("--fail-above", "PERCENT",
                 "Exit with 1 for a significant rise of more than this, and 3 if it cannot tell",
                 [&gate = flags->fail_above](const std::string& text) { gate = parse_percent(text); });
  flags->query.declare_breakdown(command, "function");
  flags->query.declare_tables(command, present::formats_with(&present::OutputFormat::diff));
  command.examples(
      "  pmcctl diff --since mark:deploy\n"
      "  pmcctl diff --since 03:10 --until 03:20 --base-since 02:00 --base-until 03:00\n"
      "  pmcctl diff --dir new --base-dir old --fail-above 10");
  command.action([flags] { return flags->fail_above ? diff_as_gate(*flags) : diff(*flags); });
}

}  // namespace pmc::pmcctl
