// SPDX-License-Identifier: GPL-2.0-or-later
#include <malloc.h>

#include <memory>

#include "base/cli/command.h"
#include "base/os/clock.h"
#include "base/os/heap.h"
#include "pmcctl/call_flags.h"
#include "pmcctl/query_flags.h"
#include "present/format.h"
#include "query/profile.h"

namespace pmc::pmcctl {
namespace {

constexpr std::size_t kMostReportedMarkers = 1000;

query::Profile reported_profile(const QueryFlags& flags, const std::optional<query::CallQuery>& tree,
                                query::Totals totals) {
  query::History history(flags.selection(), os::wall_now());
  query::Breakdown breakdown = flags.breakdown();
  breakdown.totals = totals;
  query::Profile profile =
      tree ? query::make_call_report(history, *tree) : query::make_profile(history, breakdown);
  const std::vector<std::string> unknown = history.unmatched_modules(flags.zoom());
  if (!unknown.empty() && profile.overview.windows > 0) throw Error(unknown.front());
  history.add_markers(profile.overview, flags.wants_all() ? SIZE_MAX : kMostReportedMarkers);
  return profile;
}

int report(const QueryFlags& flags, const CallFlags& call_flags) {
  os::keep_heap_small();
  const std::optional<query::CallQuery> tree = call_flags.query(flags);
  const query::Profile profile = reported_profile(flags, tree, call_flags.totals());
  malloc_trim(0);  // The output's few large buffers would not reuse what the scan has freed.
  present::OutputStyle style{flags.width(), flags.breakdown().limit};
  if (tree) style.tree = tree->view;
  const present::OutputFormat& format = present::format_named(flags.format());
  cli::print(format.report(profile, style));
  if (!format.shows_warnings) std::ranges::for_each(profile.overview.warnings, cli::tell);
  return 0;
}

}  // namespace

void add_report_command(cli::Command& program) {
  const auto flags = std::make_shared<QueryFlags>();
  cli::Command command = program.subcommand("report", "Show where the events went, and at what rates");
  flags->declare_selection(command);
  flags->declare_breakdown(command, "module");
  flags->declare_loads(command);
  const auto call_flags = std::make_shared<CallFlags>();
  call_flags->declare(command);
  flags->declare_tables(command, present::formats_with(&present::OutputFormat::report));
  command.examples(
      "  pmcctl report --since 15m\n"
      "  pmcctl report --since 03:10 --until 03:20 --by container,function\n"
      "  pmcctl report --zoom libc.so.6\n"
      "  pmcctl report --function memcpy --by address --bucket 4\n"
      "  pmcctl report --callers memcpy\n"
      "  pmcctl report --by branch                  after record --branches\n"
      "  pmcctl report --memory                     after record -e ibs-op, or -e mem-loads\n"
      "  pmcctl report --since yesterday --by time --step 1h --format csv");
  command.action([flags, call_flags] { return report(*flags, *call_flags); });
}

}  // namespace pmc::pmcctl
