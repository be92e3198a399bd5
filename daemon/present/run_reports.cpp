// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/run_reports.h"

#include <fmt/core.h>

#include "base/os/clock.h"
#include "present/json.h"
#include "present/text/text_parts.h"
#include "present/text/text_report.h"
#include "query/profile.h"
#include "query/waits.h"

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

query::Profile bounded_profile(const query::Selection& selection, const query::Breakdown& breakdown,
                               WallTime now) {
  query::History history(selection, now);
  history.set_bounds({.bytes = kRunReportBytes, .module_names = true});
  query::Profile profile = query::make_profile(history, breakdown);
  history.add_markers(profile.overview, kRunReportMarkers);
  return profile;
}

RunProfiles profiles_of(const std::string& dir, RunId run, const std::string& since) {
  const WallTime now = os::wall_now();
  query::Selection selection{.dirs = {dir}, .since = since, .run = std::to_string(run)};
  RunProfiles profiles{.all = bounded_profile(selection, {}, now)};
  // Text shows waits in its own way, and only that takes a second reading.
  selection.filter.for_people = true;
  profiles.largest =
      profiles.all.overview.has_waits()
          ? bounded_profile(selection,
                            {.limit = kRunReportStyle.limit, .waits_by = query::usual_keys_for_waits()}, now)
          : query::with_limit(profiles.all, kRunReportStyle.limit);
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
