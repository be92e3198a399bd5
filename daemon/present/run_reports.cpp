// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/run_reports.h"

#include <fmt/core.h>

#include "base/os/clock.h"
#include "present/json.h"
#include "present/text/text_parts.h"
#include "present/text/text_report.h"
#include "query/profile.h"

namespace pmc::present {
namespace {

constexpr OutputStyle kRunReportStyle{kUsualWidth, 20};
constexpr std::size_t kRunReportMarkers = 100;
/// It leaves room for 1024 modules, each of which takes a KiB more for each event in the JSON.
constexpr std::size_t kRunReportBytes = 4U << 20U;

/// Text shows the largest rows, and JSON all.
struct RunProfiles {
  query::Profile largest;
  query::Profile all;
};

RunProfiles profiles_of(const std::string& dir, RunId run, const std::string& since) {
  query::History history({.dirs = {dir}, .since = since, .run = std::to_string(run)}, os::wall_now());
  history.set_bounds({.bytes = kRunReportBytes, .module_names = true});
  RunProfiles profiles{.all = query::make_profile(history, {})};
  history.add_markers(profiles.all.overview, kRunReportMarkers);
  profiles.largest = query::with_limit(profiles.all, kRunReportStyle.limit);
  return profiles;
}

}  // namespace

RunReports run_reports(const std::string& dir, RunId run, bool sampling) {
  const RunProfiles whole = profiles_of(dir, run, "");
  std::string text = text_report(whole.largest, kRunReportStyle);
  const StoredRun& stored = whole.all.overview.runs.at(0).stored;
  if (!sampling) return {stored, text, json_report(whole.all)};
  const RunProfiles recent = profiles_of(dir, run, "5m");
  text = "Still sampling. The last five minutes follow at the end.\n\n" + text +
         fmt::format("\n{:=<{}}\n", "The last five minutes ", kUsualWidth) +
         head_item("Range", describe_range(recent.all.overview), kUsualWidth) +
         text_tables(recent.largest, kRunReportStyle);
  return {stored, text, json_report(whole.all, &recent.all)};
}

}  // namespace pmc::present
